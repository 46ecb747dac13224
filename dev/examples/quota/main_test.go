package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestEveryTextIsCountedOnLoopback(t *testing.T) {
	q := quota{requests: 1000, tokens: 100}
	server := httptest.NewServer(newAPI(q))
	defer server.Close()
	c := client{server.Client(), server.URL, q}
	r, err := c.sendAll(t.Context(), []string{"one", "two words", ""})
	if err != nil || r.jobs != 3 || r.tokens != 3 {
		t.Errorf("got %v, %v", r, err)
	}
	_, err = c.sendAll(t.Context(), []string{strings.Repeat("word ", 101)})
	if err == nil || !strings.Contains(err.Error(), "cost is 101") {
		t.Errorf("a text above the quota got %v", err)
	}
}

// pipes is a listener that works in virtual time.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func TestClientUsesTheScarcerQuotaAndIsNotRefused(t *testing.T) {
	for name, q := range map[string]quota{"tokens": {100, 5000}, "requests": {20, 50_000}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener, server := make(pipes), &http.Server{Handler: newAPI(q)}
				go func() { _ = server.Serve(listener) }() // until it is closed
				defer server.Close()
				transport := &http.Transport{DialContext: listener.dial, MaxIdleConnsPerHost: 64}
				defer transport.CloseIdleConnections()

				r, err := client{&http.Client{Transport: transport}, "http://api.test", q}.sendAll(t.Context(), samples(500))
				allowed := r.took.Seconds() + 1
				used := max(float64(r.tokens)/float64(q.tokens), float64(r.jobs)/float64(q.requests)) / allowed
				if err != nil || r.jobs != 500 || r.stats.Throttled > 0 || used < 0.95 {
					t.Errorf("%v; %.2f of the quota; error %v", r, used, err)
				}
			})
		})
	}
}
