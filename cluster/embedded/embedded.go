// Package embedded runs a NATS server with JetStream inside the process, so that a
// durable queue needs nothing but a directory.
//
//	server, err := embedded.Start("data")
//	defer server.Close()
//	q, err := cluster.Open[Email](ctx, server.Conn(), "emails")
//
// It is a package of its own so that programs that connect to other servers do not
// link one.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const lockFile = "workpool.lock"

// ErrLocked is returned by [Start] when another server has the directory open.
var ErrLocked = errors.New("another server has it open")

// A Server is a running server and a connection to it. Its methods are safe for
// concurrent use.
type Server struct {
	lock    *flock.Flock
	options *server.Options
	log     *logger
	server  current
	conn    *nats.Conn
	url     string

	stopping   chan struct{} // closed to end the supervisor
	supervisor sync.WaitGroup

	closing  sync.Once
	closeErr error
}

// A current is the running server, which a restart replaces.
type current struct{ atomic.Pointer[server.Server] }

func (c *current) InProcessConn() (net.Conn, error) { return c.Load().InProcessConn() }

// Start starts a server that keeps its data in dir, which it creates if need be.
// By default the server opens no port, and syncs each write to the disk before it
// reports it stored. It installs no signal handler.
//
// If a write fails, as on a full disk, submits wait and then say why. The server
// restarts itself once the disk takes writes again, and its connection reconnects.
func Start(dir string, opts ...Option) (*Server, error) {
	s := new(Server)
	if err := s.start(dir, opts); err != nil {
		return nil, fmt.Errorf("embedded: directory %q: %w", dir, errors.Join(err, s.Close()))
	}
	return s, nil
}

func (s *Server) start(dir string, opts []Option) (err error) {
	c, err := newConfig(dir, opts)
	if err != nil {
		return err
	}
	if err := s.claim(dir, c.mustExist); err != nil {
		return err
	}
	s.options, s.log = &c.server, &logger{to: c.logger, writeErrors: make(chan string, 1)}
	if err := s.launch(); err != nil {
		return err
	}
	if address, ok := s.server.Load().Addr().(*net.TCPAddr); ok {
		s.url, s.options.Port = s.server.Load().ClientURL(), address.Port
	}
	s.conn, err = nats.Connect("", nats.InProcessServer(&s.server), nats.Timeout(connectTimeout),
		nats.UserInfo(c.server.Username, c.server.Password), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait))
	if err != nil {
		return err
	}
	s.stopping = make(chan struct{})
	s.supervisor.Go(s.supervise)
	return nil
}

func (s *Server) launch() error {
	next, err := server.NewServer(s.options.Clone())
	if err != nil {
		return err
	}
	next.SetLogger(s.log, false, false)
	next.Start() // which returns once the data is recovered and the port is open, or not
	s.server.Store(next)
	if err := s.log.fatal.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func (s *Server) shutDown() {
	if running := s.server.Load(); running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// claim locks dir. The server takes no lock, and two would ruin each other's files.
// The system drops this one when the process dies.
func (s *Server) claim(dir string, mustExist bool) error {
	path := filepath.Join(dir, lockFile)
	if mustExist {
		if _, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir)); err != nil {
			return fmt.Errorf("it holds no server's data: %w", err)
		}
	} else if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	switch ok, err := lock.TryLock(); {
	case err != nil:
		return err
	case !ok:
		return ErrLocked
	}
	s.lock = lock
	return nil
}

// Conn returns the connection, which is the same on every call and is closed by
// [Server.Close].
func (s *Server) Conn() *nats.Conn { return s.conn }

// URL returns where other processes can connect, or "" without [WithListen].
func (s *Server) URL() string { return s.url }

// Close stops the server and unlocks its directory. Let workers return first, or
// the tasks that they hold will wait out their leases and run again. It may be
// called more than once.
func (s *Server) Close() error {
	s.closing.Do(func() {
		if s.stopping != nil {
			close(s.stopping)
			s.supervisor.Wait()
		}
		if s.conn != nil {
			s.conn.Close()
		}
		s.shutDown()
		if s.lock != nil {
			s.closeErr = s.lock.Unlock()
		}
	})
	return s.closeErr
}
