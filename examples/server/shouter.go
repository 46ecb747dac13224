package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"time"
)

const maxLine = 4096

// A shouter is a worker. It serves one client at a time, so they all share its buffer.
type shouter struct {
	idle time.Duration
	buf  []byte
}

func newShouter(idle time.Duration) *shouter {
	return &shouter{idle: idle, buf: make([]byte, maxLine)}
}

// Do serves conn until the client hangs up or ctx ends. The pool logs its error.
func (s *shouter) Do(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := s.converse(conn); err != nil && ctx.Err() == nil {
		return fmt.Errorf("client %v: %w", conn.RemoteAddr(), err)
	}
	return nil
}

func (s *shouter) converse(conn net.Conn) error {
	lines := bufio.NewScanner(conn)
	lines.Buffer(s.buf, maxLine)
	for reply := []byte("ready"); ; reply = bytes.ToUpper(lines.Bytes()) {
		if err := conn.SetDeadline(time.Now().Add(s.idle)); err != nil {
			return err
		}
		if _, err := fmt.Fprintf(conn, "%s\n", reply); err != nil {
			return err
		}
		if !lines.Scan() {
			return lines.Err()
		}
	}
}
