package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const serverRole = "server"

// Binary is the nats-server program that servers are run by. If it is empty they are
// the version that this module requires.
var Binary = os.Getenv("WORKPOOL_NATS_SERVER")

// Servers is one server, or a cluster. They are numbered from 0, and named by their
// numbers.
type Servers struct {
	configs, urls []string
	running       []*Process
}

// StartServers starts n servers that keep their data under dir.
func StartServers(dir string, n int, syncAlways bool) (s *Servers, err error) {
	// Another program may have a port, and a new cluster of NATS 2.10 sometimes never admits its last server.
	for try := range 5 {
		s, err = startServers(filepath.Join(dir, strconv.Itoa(try)), n, syncAlways)
		if err != nil {
			continue
		}
		if n == 1 || Binary == "" {
			break
		}
		if err = s.probe(); err == nil {
			break
		}
		s.KillAll()
	}
	return s, err
}

// probe creates a stream on every server, and deletes it.
func (s *Servers) probe() error {
	conn, err := Connect(s.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	if err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		_, err := js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "probe", Replicas: len(s.urls)})
		if err == nil {
			err = js.DeleteStream(context.Background(), "probe")
		}
		if err == nil || time.Since(start) > 15*time.Second {
			return err
		}
	}
}

func startServers(dir string, n int, syncAlways bool) (*Servers, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	addresses, err := reserveAddresses(2 * n)
	if err != nil {
		return nil, err
	}
	clients, routes := addresses[:n], addresses[n:]
	interval := "" // 2 minutes
	if syncAlways {
		interval = ", sync_interval: always"
	}
	s := &Servers{running: make([]*Process, n)}
	for i := range n {
		name := strconv.Itoa(i)
		config := fmt.Sprintf("server_name: %q\nlisten: %q\njetstream {store_dir: %q%s}\n",
			name, clients[i], filepath.Join(dir, name), interval)
		if n > 1 {
			config += fmt.Sprintf(`cluster {name: rig, listen: %q, routes: ["nats://%s"]}`, routes[i], strings.Join(routes, `", "nats://`))
		}
		s.configs = append(s.configs, filepath.Join(dir, name+".conf"))
		s.urls = append(s.urls, "nats://"+clients[i])
		if err := os.WriteFile(s.configs[i], []byte(config), 0o600); err != nil {
			return nil, err
		}
	}
	if err := s.Revive(); err != nil {
		s.KillAll()
		return nil, err
	}
	return s, nil
}

// reservations keeps the sockets of reserveAddresses open until the process ends.
var reservations sync.Map

// reserveAddresses picks ports below the range that systems hand out, so that none is taken while its
// server is down. It binds each for UDP, which keeps other tests off it, in this process or another, and
// leaves it free for the server.
func reserveAddresses(n int) (addresses []string, err error) {
	for tries := 0; len(addresses) < n; tries++ {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.N(10000))
		socket, err := net.ListenPacket("udp", address)
		if err == nil {
			reservations.Store(address, socket)
			addresses = append(addresses, address)
		} else if tries > 100 {
			return nil, err
		}
	}
	return addresses, nil
}

// URL lists every server.
func (s *Servers) URL() string { return strings.Join(s.urls, ",") }

// Revive starts the servers that are not running, and waits until they listen.
func (s *Servers) Revive() (err error) {
	for i, config := range s.configs {
		if s.running[i] != nil {
			continue
		}
		listening := make(chan struct{})
		if s.running[i], err = startServer(config, sync.OnceFunc(func() { close(listening) })); err != nil {
			return err
		}
		select {
		case <-listening:
		case <-s.running[i].Exited():
			return fmt.Errorf("server %d did not start", i)
		}
	}
	return nil
}

func startServer(config string, listening func()) (*Process, error) {
	if Binary == "" {
		return Start(serverRole, func(string) { listening() }, config)
	}
	cmd := exec.Command(Binary, "--config", config, "--log", "/dev/stdout")
	dieWithParent(cmd)
	return start(cmd, func(line string) {
		if strings.HasSuffix(line, "Server is ready") {
			listening()
		}
	})
}

// Kill ends server i with SIGKILL.
func (s *Servers) Kill(i int) {
	if s.running[i] != nil {
		s.running[i].Kill()
		s.running[i] = nil
	}
}

// Freeze is [Process.Freeze] for server i.
func (s *Servers) Freeze(i int) (thaw func() error, err error) { return s.running[i].Freeze() }

// KillAll ends every server with SIGKILL.
func (s *Servers) KillAll() {
	for i := range s.running {
		s.Kill(i)
	}
}

func serve(ctx context.Context, args []string) error {
	opts, err := server.ProcessConfigFile(args[0])
	if err != nil {
		return err
	}
	opts.NoSigs = true
	s, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	s.Start()
	defer s.Shutdown()
	if s.Addr() == nil {
		return errors.New("it is not listening")
	}
	fmt.Println("listening")
	<-ctx.Done()
	return nil
}

// Connect returns a connection that outlasts any outage.
func Connect(url string) (*nats.Conn, error) {
	return nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond),
		nats.Timeout(30*time.Second), nats.RetryOnFailedConnect(true),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}
