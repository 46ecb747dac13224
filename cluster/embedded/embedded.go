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
	"os"
	"path/filepath"
	"sync"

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
	lock   *flock.Flock
	server *server.Server
	conn   *nats.Conn
	url    string

	closing  sync.Once
	closeErr error
}

// Start starts a server that keeps its data in dir, which it creates if need be.
// By default the server opens no port, and syncs each write to the disk before it
// reports it stored. It installs no signal handler.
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
	if s.server, err = server.NewServer(&c.server); err != nil {
		return err
	}
	log := &logger{to: c.logger}
	s.server.SetLogger(log, false, false)
	s.server.Start() // which returns once the data is recovered and the port is open, or not
	if err := log.fatal.Load(); err != nil {
		return *err
	}
	if !c.server.DontListen {
		s.url = s.server.ClientURL()
	}
	s.conn, err = nats.Connect("", nats.InProcessServer(s.server), nats.Timeout(connectTimeout))
	return err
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
		if s.conn != nil {
			s.conn.Close()
		}
		if s.server != nil {
			s.server.Shutdown()
			s.server.WaitForShutdown()
		}
		if s.lock != nil {
			s.closeErr = s.lock.Unlock()
		}
	})
	return s.closeErr
}
