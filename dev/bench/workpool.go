package main

import (
	"context"

	"github.com/workpool/workpool"
)

// workpool runs with its defaults, apart from the row's limit and queue.

// batchSize is how many tasks go to one call of SubmitAll.
const batchSize = 256

func openWorkpool(s setup) (pool, error)      { return openWorkpoolWith(s) }
func openWorkpoolTuned(s setup) (pool, error) { return openWorkpoolWith(s, workpool.WithAutoTune()) }
func openWorkpoolTimed(s setup) (pool, error) { return openWorkpoolWith(s, workpool.WithTiming()) }

func openWorkpoolWith(s setup, opts ...workpool.Option) (pool, error) {
	ctx, tasks := context.Background(), s.closures()
	p, err := workpool.New(s.limit, append(opts, workpool.WithQueue(s.queue))...)
	return pool{
		submit: func(id int) error { return p.Submit(ctx, tasks[id]) },
		wait:   func() error { return p.Wait(ctx) },
		close:  p.Close,
	}, err
}

func openWorkpoolTyped(s setup) (pool, error) {
	ctx := context.Background()
	p, err := workpool.NewFunc(s.limit, s.run, workpool.WithQueue(s.queue))
	return pool{
		submit: func(id int) error { return p.Submit(ctx, id) },
		wait:   func() error { return p.Wait(ctx) },
		close:  p.Close,
	}, err
}

func openWorkpoolBatch(s setup) (pool, error) {
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	tasks := s.closures()
	return batchPool(p, func(batch []func(), from int) {
		for i := range batch {
			batch[i] = tasks[(from+i)%ringSize]
		}
	}), err
}

func openWorkpoolBatchTyped(s setup) (pool, error) {
	p, err := workpool.NewFunc(s.limit, s.run, workpool.WithQueue(s.queue))
	return batchPool(p, func(batch []int, from int) {
		for i := range batch {
			batch[i] = from + i
		}
	}), err
}

// batchPool submits with SubmitAll. Filling the batches is on the clock, as it
// would be on a user's.
func batchPool[T any](p *workpool.Of[T], fill func(batch []T, from int)) pool {
	ctx := context.Background()
	return pool{
		submitAll: func(from, to int) error {
			buf := make([]T, batchSize)
			for ; from < to; from += batchSize {
				batch := buf[:min(batchSize, to-from)]
				fill(batch, from)
				if _, err := p.SubmitAll(ctx, batch); err != nil {
					return err
				}
			}
			return nil
		},
		wait:  func() error { return p.Wait(ctx) },
		close: p.Close,
	}
}
