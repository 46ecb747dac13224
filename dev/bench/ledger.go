package main

import (
	"fmt"
	"math"
	"sync/atomic"
)

// A ledger proves that every task of a run ran once.
//
// An empty task costs the fastest pools a few nanoseconds, so the ledger must
// cost less still. That rules out one shared counter, which would also let a
// lost task and a doubled one cancel out.
type ledger struct {
	ids   int          // tasks carry ids from 0 to ids-1
	mask  int          // task i carries the id i&mask
	mark  func(id int) // called by the task
	check func() error // called once all tasks have finished
}

// ringSize is how many closures a run builds and then reuses: more than a
// bounded pool holds at once, and few enough to stay in the L2 cache.
const ringSize = 1 << 12

// newRingLedger returns a ledger for n tasks that share ringSize ids, so that
// closures can be built before the clock starts. Two tasks with one id may run
// at the same time, hence the atomic add. The one fault that it can miss is a
// lost task and a doubled one with the same id.
//
// Inlining it would copy mark into the caller, and the compiler leaves the add
// in such a copy as a function call.
//
//go:noinline
func newRingLedger(n int) ledger {
	runs := new([ringSize]atomic.Uint32)
	return ledger{
		ids:  ringSize,
		mask: ringSize - 1,
		mark: func(id int) { runs[id].Add(1) },
		check: func() error {
			for id := range runs {
				want := n / ringSize
				if id < n%ringSize {
					want++
				}
				if got := runs[id].Load(); got != uint32(want) {
					return fmt.Errorf("tasks with id %d ran %d times, want %d", id, got, want)
				}
			}
			return nil
		},
	}
}

// newExactLedger returns a ledger with an id for each of n tasks. It takes a
// byte per task and no atomic operation, and suits tasks that are values.
func newExactLedger(n int) ledger {
	runs := make([]uint8, n)
	clear(runs) // take the page faults before the clock starts
	return ledger{
		ids:  n,
		mask: math.MaxInt,
		mark: func(id int) { runs[id]++ },
		check: func() error {
			for id, got := range runs {
				if got != 1 {
					return fmt.Errorf("task %d ran %d times, want 1", id, got)
				}
			}
			return nil
		},
	}
}
