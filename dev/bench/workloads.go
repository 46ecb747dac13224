package main

import (
	"errors"
	"sync"
)

// defaultQueue is the queue of every row that does not name one. It is
// workpool's default.
const defaultQueue = 1024

// A trial is one run of one contender, built and ready for the clock.
type trial struct {
	run    func() error // timed: from the first submit until the last task has finished
	finish func() error // not timed: releases what is left and checks the run

	delays func() []float64 // latency rows: each task's wait to start, in ns
}

// A poolWorkload is a way of putting n tasks through a pool.
type poolWorkload interface {
	prepare(d driver, n int) (trial, error)
}

// A flood submits its tasks as fast as the pool takes them.
//
// The clock stops when the pool has closed, workpool included. For most pools
// that is the only way to wait, and the alternative, a WaitGroup, would cost
// them on every task what this costs once.
type flood struct {
	work       work
	submitters int
	limit      int
	typed      bool
}

func (f flood) prepare(d driver, n int) (trial, error) { return crowd{f, defaultQueue}.prepare(d, n) }

// A crowd is a flood through a queue of another size.
type crowd struct {
	flood
	queue int
}

func (f crowd) prepare(d driver, n int) (trial, error) {
	newLedger := newRingLedger
	if f.typed {
		newLedger = newExactLedger
	}
	l := newLedger(n)
	task, done := f.work(l, n)
	p, err := d.start(setup{f.limit, f.queue, l.ids, task}, waitsByClosing)
	if err != nil {
		return trial{}, err
	}

	run := func() error {
		p.expect(n)
		if err := split(n, f.submitters, func(_, from, to int) error { return p.submitRange(from, to, l.mask) }); err != nil {
			return err
		}
		return errors.Join(p.close(), done())
	}
	return trial{run: run, finish: l.check}, nil
}

// split cuts n tasks into parts, gives each part to a goroutine, and waits for them.
func split(n, parts int, do func(part, from, to int) error) error {
	errs := make([]error, parts)
	var goroutines sync.WaitGroup
	for i := range parts {
		goroutines.Go(func() { errs[i] = do(i, share(n, parts, i), share(n, parts, i+1)) })
	}
	goroutines.Wait()
	return errors.Join(errs...)
}

// share returns where part i starts when n tasks are cut into near-equal parts.
func share(n, parts, i int) int {
	return n/parts*i + min(i, n%parts)
}

// submitRange submits the tasks numbered from up to, but not including, to.
func (p pool) submitRange(from, to, mask int) error {
	if p.submitAll != nil {
		return p.submitAll(from, to)
	}
	for i := from; i < to; i++ {
		if err := p.submit(i & mask); err != nil {
			return err
		}
	}
	return nil
}

// A burst submits size empty tasks, waits for them, and repeats.
type burst struct {
	size  int
	limit int
	queue int
}

func (b burst) prepare(d driver, n int) (trial, error) {
	l := newRingLedger(n)
	p, err := d.start(setup{b.limit, b.queue, l.ids, l.mark}, waitsWhileOpen)
	if err != nil {
		return trial{}, err
	}

	run := func() error {
		for from := 0; from < n; from += b.size {
			to := min(from+b.size, n)
			p.expect(to - from)
			if err := p.submitRange(from, to, l.mask); err != nil {
				return err
			}
			if err := p.wait(); err != nil {
				return err
			}
		}
		return nil
	}
	// Checking first catches a wait that returned early, which closing would hide.
	return trial{run: run, finish: func() error { return errors.Join(l.check(), p.close()) }}, nil
}
