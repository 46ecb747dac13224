package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/workpool/workpool"
)

type config struct {
	workers, queue int
	idle, grace    time.Duration
}

// serve serves the clients of listener until ctx ends, and then drains them. It
// closes listener.
func serve(ctx context.Context, listener net.Listener, c config, log *slog.Logger) error {
	defer listener.Close()
	if c.idle <= 0 {
		return fmt.Errorf("-idle must be positive, got %v", c.idle)
	}
	if c.grace < 0 {
		return fmt.Errorf("-grace must not be negative, got %v", c.grace)
	}
	// NewFunc would do, but a Worker gets a context, which tells it of Stop.
	pool, err := workpool.NewWorkers(c.workers,
		func(int) (workpool.Worker[net.Conn], error) { return newShouter(c.idle), nil },
		workpool.WithQueue(c.queue), workpool.WithLogger(log))
	if err != nil {
		return err
	}

	log.Info("listening", "addr", listener.Addr())
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	accept(listener, pool, log)

	log.Info("draining", "grace", c.grace)
	err = drain(pool, c.grace)
	log.Info("stopped", "pool", pool.Stats())
	return err
}

// accept hands connections to pool until listener is closed.
func accept(listener net.Listener, pool *workpool.Of[net.Conn], log *slog.Logger) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of file descriptors, most likely, and that passes
			log.Warn("accept failed", "error", err)
			time.Sleep(100 * time.Millisecond)
		case pool.TrySubmit(conn) != nil:
			refuse(conn, "busy")
		}
	}
}

// drain lets the clients in pool finish, and cuts off those that outlast grace.
func drain(pool *workpool.Of[net.Conn], grace time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if pool.Shutdown(ctx) != nil {
		for _, conn := range pool.Stop() {
			refuse(conn, "shutting down")
		}
	}
	return pool.Close() // waits for the workers that Stop interrupted
}

// refuse does not block: so short a first write fits in the socket's buffer.
func refuse(conn net.Conn, why string) {
	fmt.Fprintln(conn, why)
	conn.Close()
}
