package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

type testServer struct {
	t         *testing.T
	addr      string
	logs      logLines
	interrupt func()
	wait      func() error
}

type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func start(t *testing.T, c config) *testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	logs, done := make(logLines, 100), make(chan error, 1)
	go func() { done <- serve(ctx, listener, c, slog.New(slog.NewTextHandler(logs, nil))) }()
	wait := sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { _ = wait() }) // the tests that care have looked
	return &testServer{t, listener.Addr().String(), logs, cancel, wait}
}

func (s *testServer) expectLog(want string) {
	s.t.Helper()
	for {
		select {
		case line := <-s.logs:
			if strings.Contains(line, want) {
				return
			}
		case <-time.After(time.Minute):
			s.t.Fatalf("%q was not logged", want)
		}
	}
}

type client struct {
	net.Conn
	t     *testing.T
	lines *bufio.Reader
}

func (s *testServer) dial() client {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		s.t.Fatal(err)
	}
	return client{conn, s.t, bufio.NewReader(conn)}
}

func (c client) expect(want string) {
	c.t.Helper()
	if got, err := c.lines.ReadString('\n'); got != want+"\n" {
		c.t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (c client) expectHangUp() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.lines); len(rest) > 0 || err != nil {
		c.t.Fatalf("read %q, %v; want the end", rest, err)
	}
}

// fill takes the one worker and the one place in the queue, and sees a third client shed.
func (s *testServer) fill() (served, queued client) {
	s.t.Helper()
	served = s.dial()
	served.expect("ready")
	queued = s.dial()
	shed := s.dial()
	shed.expect("busy")
	shed.expectHangUp()
	return served, queued
}

func TestClientsAreServedSideBySide(t *testing.T) {
	s := start(t, config{workers: 3, idle: time.Hour})
	clients := []client{s.dial(), s.dial(), s.dial()}
	for i, c := range clients {
		c.expect("ready")
		fmt.Fprintf(c, "hello %d\r\nagain\n", i)
		c.expect(fmt.Sprint("HELLO ", i))
		c.expect("AGAIN")
	}
}

func TestDrainFinishesServedAndQueuedClients(t *testing.T) {
	s := start(t, config{workers: 1, queue: 1, idle: time.Hour, grace: time.Hour})
	served, queued := s.fill()
	s.interrupt()
	s.expectLog("draining")

	fmt.Fprintln(served, "still here")
	served.expect("STILL HERE")
	served.Close()
	queued.expect("ready")
	queued.Close()
	s.expectLog("completed=2 pool.failed=0 pool.panicked=0 pool.rejected=1 pool.dropped=0")
	if err := s.wait(); err != nil {
		t.Error(err)
	}
}

func TestClientsThatOutlastTheGraceAreCutOff(t *testing.T) {
	s := start(t, config{workers: 1, queue: 1, idle: time.Hour, grace: time.Millisecond})
	served, queued := s.fill()
	s.interrupt()
	served.expectHangUp()
	queued.expect("shutting down")
	queued.expectHangUp()
	if err := s.wait(); err != nil {
		t.Error(err)
	}
}

func TestSilentClientIsDropped(t *testing.T) {
	s := start(t, config{workers: 1, idle: time.Millisecond})
	c := s.dial()
	s.expectLog("timeout")
	if _, err := io.ReadAll(c); err != nil {
		t.Errorf("got %v, want a hang-up", err)
	}
}

func TestOverlongLineCostsOnlyItsClient(t *testing.T) {
	s := start(t, config{workers: 1, queue: 1, idle: time.Hour})
	served, queued := s.fill()
	fmt.Fprint(served, strings.Repeat("x", maxLine))
	s.expectLog("too long")
	queued.expect("ready")
	fmt.Fprintln(queued, "short")
	queued.expect("SHORT")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, c := range map[string]config{
		"limit":  {workers: 0, idle: 1},
		"queue":  {workers: 1, idle: 1, queue: -1},
		"-idle":  {workers: 1},
		"-grace": {workers: 1, idle: 1, grace: -1},
	} {
		if err := start(t, c).wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error about %s", c, err, want)
		}
	}
}
