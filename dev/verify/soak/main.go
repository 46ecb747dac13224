// Soak mixes every feature of the pool for a long time, and fails unless the heap and the
// goroutines stay flat and the totals add up.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"time"
)

const (
	rounds      = 20
	clients     = 16
	connections = 100

	// What a later round may exceed the first quarter's highest by.
	heapSlack      = 512 << 10
	goroutineSlack = 4
)

func main() {
	duration := flag.Duration("for", 10*time.Minute, "how long to run")
	flag.Parse()
	if err := soak(*duration); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func soak(duration time.Duration) error {
	if duration <= 0 {
		return fmt.Errorf("-for is %v, want more than 0", duration)
	}
	// One context outlives everything, as a server's does.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// So does one for each connection.
	contexts := []context.Context{ctx}
	for range connections {
		connection, hangUp := context.WithCancel(ctx)
		defer hangUp()
		contexts = append(contexts, connection)
	}
	m, err := newMix()
	if err != nil {
		return err
	}

	var early usage
	fmt.Printf("%5s %12s %10s %11s\n", "round", "tasks", "heap, kB", "goroutines")
	for round := range rounds {
		if err := m.round(contexts, round, duration/rounds); err != nil {
			return err
		}
		now := measure()
		fmt.Printf("%5d %12d %10d %11d\n", round+1, m.pool.Stats().Submitted+m.bare.Stats().Submitted, now.heap>>10, now.goroutines)
		if round < rounds/4 {
			early = usage{max(early.heap, now.heap), max(early.goroutines, now.goroutines)}
		} else if now.heap > early.heap+heapSlack || now.goroutines > early.goroutines+goroutineSlack {
			return fmt.Errorf("usage has grown from %+v to %+v", early, now)
		}
	}
	fmt.Println(m.pool.Stats())
	return m.close()
}

// round runs the clients for d, and then checks the pool at rest.
func (m *mix) round(contexts []context.Context, round int, d time.Duration) error {
	errs := make([]error, clients+1)
	deadline := time.Now().Add(d)
	var wg sync.WaitGroup
	wg.Go(func() {
		for errs[clients] == nil && time.Until(deadline) > deadlockTime {
			errs[clients] = deadlock(contexts[0])
		}
	})
	for i := range clients {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(round), uint64(i)))
			for errs[i] == nil && time.Now().Before(deadline) {
				errs[i] = m.step(contexts[rng.IntN(len(contexts))], rng)
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return m.audit(contexts[0])
}

type usage struct {
	heap       uint64
	goroutines int
}

func measure() usage {
	time.Sleep(50 * idleTimeout) // workers retire
	runtime.GC()
	runtime.GC() // a sync.Pool survives one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return usage{stats.HeapAlloc, runtime.NumGoroutine()}
}
