package main

import (
	"strings"
	"testing"

	"github.com/workpool/workpool/cluster/internal/rig"
)

func TestMain(m *testing.M) {
	rig.Main(map[string]rig.Role{"primes": run})
	m.Run()
}

func start(t *testing.T, onLine func(string), args ...string) *rig.Process {
	t.Helper()
	p, err := rig.Start("primes", onLine, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestWorkerProcessesCountThePrimes(t *testing.T) {
	lines := make(chan string, 2)
	producer := start(t, func(line string) { lines <- line },
		"-dir", t.TempDir(), "-address", "127.0.0.1:0", "-below", "100000", "produce")
	go func() {
		<-producer.Exited()
		close(lines)
	}()
	url, ok := strings.CutPrefix(<-lines, "waiting for workers at ")
	if !ok {
		t.Fatal("the producer did not start")
	}
	for range 2 {
		start(t, func(string) {}, "-address", url, "work")
	}
	if got, want := <-lines, "9592 primes below 100000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
