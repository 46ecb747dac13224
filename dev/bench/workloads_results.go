package main

import (
	"errors"
	"fmt"
	"iter"
	"time"
)

// futurePool makes futures fit the burst workload: submit keeps a future, and
// wait collects them in order. A task's result must be its id.
func futurePool[F any](start func(id int) F, await func(F) (int, error), closePool func() error) pool {
	type pending struct {
		future F
		id     int
	}
	kept := make([]pending, 0, defaultQueue)
	return pool{
		submit: func(id int) error {
			kept = append(kept, pending{start(id), id})
			return nil
		},
		wait: func() error {
			for _, p := range kept {
				got, err := await(p.future)
				if err != nil {
					return err
				}
				if got != p.id {
					return fmt.Errorf("the future of task %d holds %d", p.id, got)
				}
			}
			kept = kept[:0]
			return nil
		},
		close: closePool,
	}
}

// ringIDs yields the ids that n tasks carry under a ring ledger.
func ringIDs(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(i % ringSize) {
				return
			}
		}
	}
}

// trivial is the function that the mapping rows apply.
func trivial(id int) int { return 2*id + 1 }

// A mapWorkload is a way of putting n items through a mapper.
type mapWorkload interface {
	prepare(m mapper, n int) (trial, error)
}

// An orderedStream maps a sequence, and reads the results in input order.
type orderedStream struct{ limit, queue int }

func (o orderedStream) prepare(m mapper, n int) (trial, error) {
	l := newRingLedger(n)
	var results resultChecker
	t, err := m.open(mapping{
		limit: o.limit,
		queue: o.queue,
		n:     n,
		fn: func(id int) int {
			l.mark(id)
			return trivial(id)
		},
		emit: func(result int) { results.add(result, l.mask) },
	})
	release := t.finish
	t.finish = func() error { return errors.Join(l.check(), results.check(n), release()) }
	return t, err
}

// A sliceMap maps a slice of cheap items, of which a few may be slow.
type sliceMap struct {
	limit     int
	slow      int           // how many items sleep
	pause     time.Duration // for how long
	clustered bool          // side by side in the middle, or else evenly spread
}

// ideal is how long the slow items alone take if no worker is ever idle.
func (s sliceMap) ideal() time.Duration {
	return time.Duration((s.slow+s.limit-1)/s.limit) * s.pause
}

// items returns the ids of n items, with the slow ones' complemented: telling
// them apart then costs the cheap ones one well-predicted branch.
func (s sliceMap) items(n int) []int {
	items := make([]int, n)
	for id := range items {
		items[id] = id
	}
	slow := min(s.slow, n)
	for i := range slow {
		id := share(n, slow, i)
		if s.clustered {
			id = (n-slow)/2 + i
		}
		items[id] = ^id
	}
	return items
}

func (s sliceMap) prepare(m mapper, n int) (trial, error) {
	l := newExactLedger(n)
	var out []int
	t, err := m.open(mapping{
		limit: s.limit,
		n:     n,
		fn: func(id int) int {
			if id < 0 {
				id = ^id
				time.Sleep(s.pause)
			}
			l.mark(id)
			return trivial(id)
		},
		items: s.items(n),
		keep:  func(results []int) { out = results },
	})
	release := t.finish
	t.finish = func() error {
		var results resultChecker
		for _, result := range out {
			results.add(result, l.mask)
		}
		return errors.Join(l.check(), results.check(n), release())
	}
	return t, err
}

// A resultChecker checks that a mapper's results are right and in order.
type resultChecker struct{ seen, wrong int }

func (c *resultChecker) add(result, mask int) {
	if result != trivial(c.seen&mask) {
		c.wrong++
	}
	c.seen++
}

func (c *resultChecker) check(n int) error {
	if c.seen != n || c.wrong > 0 {
		return fmt.Errorf("got %d results, %d of them wrong or out of order; want %d", c.seen, c.wrong, n)
	}
	return nil
}
