package main

import (
	"runtime"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	concpool "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"
)

// ants is set up as in its own benchmarks: a long expiry, and a multi-pool of
// ten shards taken in turn. It has no queue to size.
var antsExpiry = ants.WithExpiryDuration(10 * time.Second)

// antsShards returns the most shards, up to ten, that add up to exactly limit.
func antsShards(limit int) (shards, each int) {
	shards = 10
	for limit%shards != 0 {
		shards--
	}
	return shards, limit / shards
}

// An antsPool is any of ants's four kinds of pool.
type antsPool interface {
	ReleaseTimeout(time.Duration) error
	Running() int
}

// releaseAnts closes the pool and waits for its workers. ReleaseTimeout can do
// both, but it spins until the pool's background goroutines have been given a
// turn, which would add up to 100 ms to a multi-pool's time.
func releaseAnts(p antsPool) func() error {
	return func() error {
		_ = p.ReleaseTimeout(0) // closes, and then times out as asked
		awaitZero(p.Running)
		return nil
	}
}

// awaitZero polls a pool's count of workers. It overshoots by a millisecond at
// most, which costs a pool less than a WaitGroup in every task would.
func awaitZero[N int | int32](workers func() N) {
	runtime.Gosched()
	for workers() > 0 {
		time.Sleep(50 * time.Microsecond)
	}
}

// stopAntsDefaultPool ends the tickers that ants starts at import, which would
// otherwise be charged to whichever contender was running.
func stopAntsDefaultPool() { ants.Release() }

func openAnts(s setup) (pool, error) {
	tasks := s.closures()
	p, err := ants.NewPool(s.limit, antsExpiry)
	return pool{
		submit: func(id int) error { return p.Submit(tasks[id]) },
		close:  releaseAnts(p),
	}, err
}

func openAntsTyped(s setup) (pool, error) {
	p, err := ants.NewPoolWithFuncGeneric(s.limit, s.run, antsExpiry)
	return pool{submit: p.Invoke, close: releaseAnts(p)}, err
}

func openAntsMulti(s setup) (pool, error) {
	tasks := s.closures()
	shards, each := antsShards(s.limit)
	p, err := ants.NewMultiPool(shards, each, ants.RoundRobin, antsExpiry)
	return pool{
		submit: func(id int) error { return p.Submit(tasks[id]) },
		close:  releaseAnts(p),
	}, err
}

func openAntsMultiTyped(s setup) (pool, error) {
	shards, each := antsShards(s.limit)
	p, err := ants.NewMultiPoolWithFuncGeneric(shards, each, s.run, ants.RoundRobin, antsExpiry)
	return pool{submit: p.Invoke, close: releaseAnts(p)}, err
}

// pondOptions spares pond the cost of recovering from panics, since it offers
// that. workpool always pays it.
func pondOptions(s setup) []pond.Option {
	return []pond.Option{pond.WithQueueSize(s.queue), pond.WithoutPanicRecovery()}
}

// openPond submits with Go, which unlike Submit builds no future.
func openPond(s setup) (pool, error) {
	tasks := s.closures()
	p := pond.NewPool(s.limit, pondOptions(s)...)
	return pool{
		submit: func(id int) error { return p.Go(tasks[id]) },
		close:  infallible(p.StopAndWait),
	}, nil
}

func openGammazero(s setup) (pool, error) {
	tasks := s.closures()
	p := workerpool.New(s.limit)
	return pool{
		submit: func(id int) error { return p.Do(tasks[id]) },
		close:  infallible(p.StopWait),
	}, nil
}

func openConc(s setup) (pool, error) {
	tasks := s.closures()
	p := concpool.New().WithMaxGoroutines(s.limit)
	return pool{
		submit: func(id int) error {
			p.Go(tasks[id])
			return nil
		},
		close: infallible(p.Wait),
	}, nil
}

func openErrgroup(s setup) (pool, error) {
	tasks := s.errorClosures()
	var g errgroup.Group
	g.SetLimit(s.limit)
	return pool{
		submit: func(id int) error {
			g.Go(tasks[id])
			return nil
		},
		wait:  g.Wait,
		close: g.Wait,
	}, nil
}

// openGopool has no call that waits, but its last worker exits only when the
// queue is empty.
func openGopool(s setup) (pool, error) {
	tasks := s.closures()
	p := gopool.NewPool("bench", int32(s.limit), gopool.NewConfig())
	return pool{
		submit: func(id int) error {
			p.Go(tasks[id])
			return nil
		},
		close: infallible(func() { awaitZero(p.WorkerCount) }),
	}, nil
}
