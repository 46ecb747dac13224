package main

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
)

// The sharded pool has the design of ultrapool v2: a channel for every two cores, but at least
// two, of which each task picks one at random. A channel has workers of its own, and starts one more
// whenever a task has to queue. Tasks keep no order, and one can wait while another shard is idle.

func openSharded(s setup) (pool, error) {
	tasks := s.closures()
	p := newShardedPool(s, callEach)
	return pool{
		submit: func(id int) error {
			p.submit(tasks[id])
			return nil
		},
		close: infallible(p.close),
	}, nil
}

func openShardedTyped(s setup) (pool, error) {
	p := newShardedPool(s, s.runEach)
	return pool{
		submit: func(id int) error {
			p.submit(id)
			return nil
		},
		close: infallible(p.close),
	}, nil
}

type shardedPool[T any] struct {
	shards  []shard[T]
	work    func(<-chan T)
	workers sync.WaitGroup
}

type shard[T any] struct {
	queue     chan T
	unstarted atomic.Int64 // workers
	_         [112]byte    // keeps the shards on cache lines of their own
}

// newShardedPool shares out the limit and the queue.
func newShardedPool[T any](s setup, work func(<-chan T)) *shardedPool[T] {
	n := min(s.limit, max(2, runtime.GOMAXPROCS(0)/2))
	p := &shardedPool[T]{shards: make([]shard[T], n), work: work}
	for i := range p.shards {
		p.shards[i].queue = make(chan T, share(s.queue, n, i+1)-share(s.queue, n, i))
		p.shards[i].unstarted.Store(int64(share(s.limit, n, i+1) - share(s.limit, n, i)))
	}
	return p
}

func (p *shardedPool[T]) submit(task T) {
	s := &p.shards[rand.IntN(len(p.shards))]
	select {
	case s.queue <- task:
		if len(s.queue) > 0 {
			p.grow(s)
		}
	default:
		p.grow(s)
		s.queue <- task
	}
}

func (p *shardedPool[T]) grow(s *shard[T]) {
	if s.unstarted.Load() > 0 && s.unstarted.Add(-1) >= 0 {
		p.workers.Go(func() { p.work(s.queue) })
	}
}

func (p *shardedPool[T]) close() {
	for i := range p.shards {
		close(p.shards[i].queue)
	}
	p.workers.Wait()
}
