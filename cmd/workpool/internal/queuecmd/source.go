package queuecmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
)

const connectTimeout = 10 * time.Second

// A source says where the queues are.
type source struct {
	url, dir             string
	creds, ca, cert, key string
	domain, apiPrefix    string
}

func (s *source) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&s.url, "url", "", "the servers' `URLs`, separated by commas (default: $NATS_URL)")
	flags.StringVar(&s.dir, "dir", "", "the `directory` of an embedded server that is not running")
	flags.StringVar(&s.creds, "creds", "", "a NATS credentials `file`")
	flags.StringVar(&s.ca, "tls-ca", "", "a `file` of certificates to trust")
	flags.StringVar(&s.cert, "tls-cert", "", "a `file` with the client's certificate")
	flags.StringVar(&s.key, "tls-key", "", "a `file` with the client's key")
	flags.StringVar(&s.domain, "domain", "", "the `name` of the JetStream domain that has the queues")
	flags.StringVar(&s.apiPrefix, "api-prefix", "", "the `prefix` under which another account's JetStream API was imported")
}

func (s *source) api() cluster.Option {
	if s.domain != "" {
		return cluster.WithAPIPrefix("$JS." + s.domain + ".API")
	}
	return cluster.WithAPIPrefix(cmp.Or(s.apiPrefix, "$JS.API"))
}

// check refuses flags that would be ignored.
func (s *source) check() error {
	if (s.cert == "") != (s.key == "") {
		return errors.New("give --tls-cert and --tls-key together")
	}
	if s.domain != "" && s.apiPrefix != "" {
		return errors.New("give --domain or --api-prefix, not both")
	}
	for _, flag := range []struct{ name, value string }{
		{"url", s.url}, {"creds", s.creds}, {"tls-ca", s.ca}, {"tls-cert", s.cert}, {"domain", s.domain}, {"api-prefix", s.apiPrefix},
	} {
		if s.dir != "" && flag.value != "" {
			return fmt.Errorf("give --dir or --%s, not both", flag.name)
		}
	}
	return nil
}

// connect calls use with a connection, and closes it.
func (s *source) connect(use func(*nats.Conn) error) error {
	if err := s.check(); err != nil {
		return err
	}
	if s.dir != "" {
		return hideCredentials(s.embed(use))
	}
	urls := cmp.Or(s.url, os.Getenv("NATS_URL"))
	if urls == "" {
		return errors.New("say where the queues are, with --url or --dir")
	}
	hosts, err := hostsOf(urls)
	if err != nil {
		return err // it has none of the user's text, and its hint would be masked
	}
	return hideCredentials(s.dial(urls, hosts, use))
}

func (s *source) embed(use func(*nats.Conn) error) error {
	server, err := embedded.Start(s.dir, embedded.WithoutCreate())
	if errors.Is(err, embedded.ErrLocked) {
		return fmt.Errorf("%w; stop it, or have it listen and use --url", err)
	}
	if err != nil {
		return err
	}
	return errors.Join(use(server.Conn()), server.Close())
}

func (s *source) dial(urls string, hosts []string, use func(*nats.Conn) error) error {
	opts := []nats.Option{nats.Name("workpool queue"), nats.Timeout(connectTimeout)}
	if s.creds != "" {
		opts = append(opts, nats.UserCredentials(s.creds))
	}
	if s.ca != "" {
		opts = append(opts, nats.RootCAs(s.ca))
	}
	if s.cert != "" {
		opts = append(opts, nats.ClientCert(s.cert, s.key))
	}
	conn, err := nats.Connect(urls, opts...)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", strings.Join(hosts, ", "), err)
	}
	defer conn.Close()
	return use(conn)
}

// hostsOf refuses, without quoting them, URLs in which a part of a password could
// be taken for a host or a port, and so be dialled and printed.
func hostsOf(urls string) (hosts []string, err error) {
	list := strings.Split(urls, ",")
	for _, text := range list {
		text = strings.TrimSpace(text)
		hasScheme := strings.Contains(text, "://")
		if !hasScheme {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		splitPassword := !hasScheme && len(list) > 1 && strings.Contains(urls, "@")
		if err != nil || splitPassword || u.Host == "" || len(u.Path) > 1 && strings.Contains(u.Path, "@") || u.RawQuery+u.Fragment != "" {
			return nil, errors.New("a server's URL is malformed, want nats://[user:password@]host[:port] with any punctuation in the password percent-encoded")
		}
		hosts = append(hosts, u.Host)
	}
	return hosts, nil
}

var credentials = regexp.MustCompile(`(:/+)\S*@`)

// hideCredentials masks all that is before a URL's host: in NATS a lone user name is
// a token.
func hideCredentials(err error) error {
	if err == nil || !credentials.MatchString(err.Error()) {
		return err
	}
	return errors.New(credentials.ReplaceAllString(err.Error(), "${1}xxxxx@"))
}
