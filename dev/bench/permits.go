package main

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/workpool/workpool"
)

// These servers take a permit, and run the task on the caller's goroutine.

func serveWorkpoolPermit(s serving) (handler, error) {
	jobs := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	return handler{
		serve: func(ctx context.Context, id int) error {
			done, err := p.Acquire(ctx)
			if err != nil {
				return err
			}
			err = jobs[id](ctx)
			done(err)
			return err
		},
		close: p.Close,
	}, err
}

func serveSemaphore(s serving) (handler, error) {
	jobs, sem := s.jobs(), make(chanSemaphore, s.limit)
	return handler{
		serve: func(ctx context.Context, id int) error {
			if err := sem.acquire(ctx); err != nil {
				return err
			}
			err := jobs[id](ctx)
			sem.release()
			return err
		},
		close: nothing,
	}, nil
}

func serveWeighted(s serving) (handler, error) {
	jobs, sem := s.jobs(), semaphore.NewWeighted(int64(s.limit))
	return handler{
		serve: func(ctx context.Context, id int) error {
			if err := sem.Acquire(ctx, 1); err != nil {
				return err
			}
			err := jobs[id](ctx)
			sem.Release(1)
			return err
		},
		close: nothing,
	}, nil
}
