package engine

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/observe"
)

// BenchmarkLook looks at a pool with 100,000 keys, of which 10,000 have a task running. It reports the longest of a
// look's turns of the lock. Each counts by its median over the looks, since the system may interrupt any one.
func BenchmarkLook(b *testing.B) {
	const keys, holders = 100_000, 10_000
	log := new(observe.Log)
	pool := New(&Config{Limit: holders, Queue: keys, Log: log}, &RootConfig[func()]{})
	pool.Watch()
	keyed, e := NewKeys[int](&pool, &Config{Limit: 1, Log: log}), pool.engine
	var started sync.WaitGroup
	started.Add(holders)
	release := make(chan struct{})
	for key := range keys {
		err := keyed.Submit(context.Background(), key, func() {
			started.Done()
			<-release
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	started.Wait()
	defer close(release)
	defer pool.Stop()

	var turns [][]time.Duration // by their order in a look
	for b.Loop() {
		i := 0
		look := e.look(e.root, func(f func()) {
			e.lock()
			began := time.Now()
			f()
			e.unlock()
			took := time.Since(began)
			if i == len(turns) {
				turns = append(turns, nil)
			}
			turns[i] = append(turns[i], took)
			i++
		})
		if seen := len(look.Tree.Below) + look.Tree.Others; seen != keys || len(look.Holders) != holders {
			b.Fatalf("it saw %d keys and %d holders", seen, len(look.Holders))
		}
	}
	var longest time.Duration
	for _, times := range turns {
		slices.Sort(times)
		longest = max(longest, times[len(times)/2])
	}
	all := slices.Sorted(slices.Values(slices.Concat(turns...)))
	b.ReportMetric(float64(longest.Microseconds()), "µs/longest-turn")
	b.ReportMetric(float64(all[len(all)*99/100].Microseconds()), "µs/p99-turn")
}
