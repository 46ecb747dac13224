package main

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
)

func openWorkpoolGroup(s setup) (pool, error) {
	tasks := perID(s, func(run func(int), id int) func(context.Context) error {
		return func(context.Context) error {
			run(id)
			return nil
		}
	})
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	if err != nil {
		return pool{}, err
	}
	ctx := context.Background()
	g := workpool.NewGroup(ctx, p)
	return pool{
		submit: func(id int) error {
			g.Go(ctx, tasks[id])
			return nil
		},
		close: func() error { return errors.Join(g.Wait(), p.Close()) },
	}, nil
}

func openWorkpoolFutures(s setup) (pool, error) {
	calls := perID(s, func(run func(int), id int) func(context.Context) (int, error) {
		return func(context.Context) (int, error) {
			run(id)
			return id, nil
		}
	})
	ctx := context.Background()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	return futurePool(
		func(id int) *workpool.Future[int] { return workpool.Go(ctx, p, calls[id]) },
		func(f *workpool.Future[int]) (int, error) { return f.Wait(ctx) },
		p.Close,
	), err
}

func openWorkpoolStream(m mapping) (trial, error) {
	fn := withContext(m.fn)
	p, err := workpool.New(m.limit, workpool.WithQueue(m.queue))
	run := func() error {
		for result, err := range workpool.Map(context.Background(), p, ringIDs(m.n), fn) {
			if err != nil {
				return err
			}
			m.emit(result)
		}
		return nil
	}
	return trial{run: run, finish: p.Close}, err
}

func openWorkpoolSlice(m mapping) (trial, error) {
	fn := withContext(m.fn)
	p, err := workpool.New(m.limit)
	run := func() error {
		out, err := workpool.MapSlice(context.Background(), p, m.items, fn)
		m.keep(out)
		return err
	}
	return trial{run: run, finish: p.Close}, err
}

// withContext gives fn the signature that Map and MapSlice take.
func withContext(fn func(int) int) func(context.Context, int) (int, error) {
	return func(_ context.Context, id int) (int, error) { return fn(id), nil }
}
