package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/workpool/workpool"
)

// byteBudget is the budget of every row that has one. It holds about half of a limit's worth of items.
const byteBudget = 512 << 20

// sizeOf returns the cost of an item, from 1 kB to 128 MB.
func sizeOf(id int) int64 { return 1 << (10 + id*7%18) }

// serveWorkpoolCosting is serveWorkpoolDo with a cost that always fits.
func serveWorkpoolCosting(s serving) (handler, error) {
	jobs := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue), workpool.WithBudget(byteBudget))
	return handler{
		serve: func(ctx context.Context, id int) error { return workpool.Do(ctx, p.Costing(int64(1+id)), jobs[id]) },
		close: p.Close,
	}, err
}

// A budgeter is a contender's way for callers to work through ranges of items under one budget.
type budgeter struct {
	contender
	open func(s setup) (each func(from, to int) error, closeAll func() error, err error)
}

func openWorkpoolBudget(s setup) (each func(from, to int) error, closeAll func() error, err error) {
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue), workpool.WithBudget(byteBudget))
	return func(from, to int) error {
		ids := func(yield func(int) bool) {
			for i := from; i < to && yield(i%ringSize); {
				i++
			}
		}
		return workpool.ForEach(context.Background(), p, ids, func(_ context.Context, id int) error {
			s.run(id)
			return nil
		}, workpool.WithItemCost(sizeOf))
	}, p.Close, err
}

// openErrgroupBudget gives each caller the whole limit: errgroup has none that they could share.
func openErrgroupBudget(s setup) (each func(from, to int) error, closeAll func() error, err error) {
	budget := semaphore.NewWeighted(byteBudget)
	tasks := perID(s, func(run func(int), id int) func() error {
		return func() error {
			defer budget.Release(sizeOf(id))
			run(id)
			return nil
		}
	})
	return func(from, to int) (err error) {
		g, ctx := errgroup.WithContext(context.Background())
		g.SetLimit(s.limit)
		for i := from; i < to && err == nil; i++ {
			err = budget.Acquire(ctx, sizeOf(i%ringSize))
			if err == nil {
				g.Go(tasks[i%ringSize])
			}
		}
		return errors.Join(err, g.Wait())
	}, nothing, nil
}

func budgetEntrants(callers int) (entrants []entrant) {
	for _, b := range []budgeter{{subject, openWorkpoolBudget}, {errgroupLib, openErrgroupBudget}} {
		entrants = append(entrants, entrant{contender: b.contender, prepare: func(n int) (trial, error) {
			l := newRingLedger(n)
			each, closeAll, err := b.open(setup{serviceLimit, defaultQueue, l.ids, l.mark})
			return trial{
				run:    func() error { return split(n, callers, func(_, from, to int) error { return each(from, to) }) },
				finish: func() error { return errors.Join(l.check(), closeAll()) },
			}, err
		}})
	}
	return entrants
}
