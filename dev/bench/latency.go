package main

import (
	"errors"
	"runtime/debug"
	"time"
)

// A paced workload submits empty tasks from one goroutine at a set rate, and
// records how long each waits to start.
type paced struct {
	gap   time.Duration // between submits; 0 for as fast as the pool takes them
	limit int
}

// shortestSleep is the least that time.Sleep can be trusted to deliver.
const shortestSleep = time.Millisecond

func (w paced) prepare(d driver, n int) (trial, error) {
	l := newExactLedger(n)
	sent, started := make([]time.Duration, n), make([]time.Duration, n)
	clear(sent) // take the page faults before the clock starts
	clear(started)
	epoch := time.Now()
	p, err := d.start(setup{w.limit, defaultQueue, l.ids, func(id int) {
		started[id] = time.Since(epoch)
		l.mark(id)
	}}, waitsByClosing)
	if err != nil {
		return trial{}, err
	}

	run := func() error {
		p.expect(n)
		first := time.Since(epoch)
		for id := range n {
			sent[id] = w.await(epoch, first+time.Duration(id)*w.gap)
			if err := p.submit(id); err != nil {
				return err
			}
		}
		return p.close()
	}
	delays := func() []float64 {
		ns := make([]float64, n)
		for id := range ns {
			ns[id] = float64(started[id] - sent[id])
		}
		return ns
	}
	return trial{run: run, finish: l.check, delays: delays}, nil
}

// await waits for a task's turn and returns the time from which its delay
// counts. At a high rate that is when it was due, not when it was submitted:
// otherwise a pool that holds up the submitter would hide the delay of every
// task behind the one that was held.
func (w paced) await(epoch time.Time, due time.Duration) time.Duration {
	switch {
	case w.gap >= shortestSleep:
		time.Sleep(w.gap)
	case w.gap > 0:
		for time.Since(epoch) < due { //nolint:revive // the spin is the pacing
		}
		return due
	}
	return time.Since(epoch)
}

// An idling workload gives a pool tasks before the clock starts, and none after.
type idling struct {
	limit  int
	window time.Duration // shorter than any idle timeout, so the workers are still there
}

func (w idling) prepare(d driver, n int) (trial, error) {
	l := newRingLedger(n)
	task, _ := sleeping(time.Millisecond)(l, n) // slow enough to need every worker
	p, err := d.start(setup{w.limit, defaultQueue, l.ids, task}, waitsWhileOpen)
	if err != nil {
		return trial{}, err
	}
	p.expect(n)
	if err := p.submitRange(0, n, l.mask); err != nil {
		return trial{}, err
	}
	if err := p.wait(); err != nil {
		return trial{}, err
	}
	debug.FreeOSMemory() // or the runtime would do it inside the window

	return trial{
		run:    infallible(func() { time.Sleep(w.window) }),
		finish: func() error { return errors.Join(l.check(), p.close()) },
	}, nil
}
