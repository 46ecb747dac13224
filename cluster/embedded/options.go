package embedded

import (
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// connectTimeout is long because the server is known to be there.
	connectTimeout = time.Minute
	authTimeout    = 10 * time.Second
	reconnectWait  = 50 * time.Millisecond
)

// An Option configures [Start]. One that has a bad value makes Start fail.
type Option struct {
	apply func(*config) error
}

type config struct {
	server    server.Options
	logger    *slog.Logger
	mustExist bool
}

func newConfig(dir string, opts []Option) (*config, error) {
	if dir == "" {
		return nil, errors.New("the name is empty")
	}
	c := &config{
		server: server.Options{JetStream: true, StoreDir: dir, SyncAlways: true, DontListen: true, NoSigs: true},
		logger: slog.Default(),
	}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("an option is the zero Option")
		}
		if err := opt.apply(c); err != nil {
			return nil, err
		}
	}
	if !c.server.DontListen && c.server.Username == "" && !isLoopback(c.server.Host) {
		return nil, errors.New("the listen address is not loopback, so it needs WithCredentials")
	}
	return c, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// WithCredentials makes other processes give a user and a password, as [nats.UserInfo] or a
// URL such as nats://user:password@host:4222 does. There is no TLS, so they and the tasks
// cross the network in the clear.
func WithCredentials(user, password string) Option {
	return Option{func(c *config) error {
		if user == "" || password == "" {
			return errors.New("the user or the password is empty")
		}
		c.server.Username, c.server.Password = user, password
		c.server.AuthTimeout = authTimeout.Seconds()
		return nil
	}}
}

// WithListen lets other processes connect at an address such as "127.0.0.1:4222".
// Port 0 picks a free one; see [Server.URL]. Whoever connects can read and change every
// queue, so a host other than localhost or a loopback address needs [WithCredentials].
func WithListen(address string) Option {
	return Option{func(c *config) error {
		host, port, err := net.SplitHostPort(address)
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "@/") {
			// Not quoted, in case it is a URL with a password.
			return errors.New("the listen address is not a host and a port, such as 127.0.0.1:4222")
		}
		c.server.DontListen, c.server.Host, c.server.Port = false, host, int(number)
		if number == 0 {
			c.server.Port = server.RANDOM_PORT
		}
		return nil
	}}
}

// WithoutSync syncs to the disk every two minutes, and not on each write. It is
// much faster. A crash of the process still loses nothing, but a power cut can lose
// the tasks stored since the last sync.
func WithoutSync() Option {
	return Option{func(c *config) error {
		c.server.SyncAlways = false
		return nil
	}}
}

// WithoutCreate makes [Start] fail with [io/fs.ErrNotExist] unless a server has
// used the directory before.
func WithoutCreate() Option {
	return Option{func(c *config) error {
		c.mustExist = true
		return nil
	}}
}

// WithLogger sets where the server's warnings and errors go. The default is
// [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return Option{func(c *config) error {
		if logger == nil {
			return errors.New("logger is nil")
		}
		c.logger = logger
		return nil
	}}
}
