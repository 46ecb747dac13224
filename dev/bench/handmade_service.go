package main

import (
	"context"
	"hash/maphash"

	"golang.org/x/time/rate"
)

// A chanSemaphore is a channel used as a semaphore.
type chanSemaphore chan struct{}

func (c chanSemaphore) acquire(ctx context.Context) error {
	select {
	case c <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c chanSemaphore) release() { <-c }

// serveSemaphoreGo runs each task on a new goroutine, and waits for it.
func serveSemaphoreGo(s serving) (handler, error) {
	jobs, sem := s.jobs(), make(chanSemaphore, s.limit)
	return handler{
		serve: func(ctx context.Context, id int) error {
			if err := sem.acquire(ctx); err != nil {
				return err
			}
			defer sem.release()
			result := make(chan error, 1)
			go func() { result <- jobs[id](ctx) }()
			return <-result
		},
		close: nothing,
	}, nil
}

// openHashedChannels keeps a key's tasks in order by sending them all to one
// worker. The row's queue is shared out among the channels that the keys can
// reach, so one key has all of it.
func openHashedChannels(s setup, keys int) (pool, error) {
	tasks, names, seed := s.closures(), keyNames(s, keys), maphash.MakeSeed()
	s.queue = s.queue * s.limit / min(keys, s.limit)
	queues, stop := startWorkers(s, s.limit, callEach)
	return pool{
		submit: func(id int) error {
			queues[maphash.String(seed, names[id])%uint64(len(queues))] <- tasks[id]
			return nil
		},
		close: stop,
	}, nil
}

func openChannelLimited(s setup, limiter *rate.Limiter) (pool, error) {
	ctx := context.Background()
	return openChannelWith(s, func(queue <-chan func()) {
		for task := range queue {
			if limiter.Wait(ctx) == nil { // the ledger reports a task that is skipped
				task()
			}
		}
	})
}
