package engine

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/list"
)

// Slow tasks.
//
// One timer looks at every running task, ten times in the shortest time that counts as slow. A
// worker notes when each task starts, but between two looks it reads the clock only so often. After
// that it only numbers its tasks, and a task's age counts from the first look that saw it.

const (
	looksPerSlow   = 10
	clocksPerLook  = 256
	minLookSpacing = time.Millisecond
)

// A SlowWatch takes the tasks of a pool that run for long. Its methods are called without the lock.
type SlowWatch interface {
	After() time.Duration

	// Goroutine names the calling goroutine, for Report.
	Goroutine() uint64

	Report([]Slow)
}

// A Slow is a task that has run for long.
type Slow struct {
	Pool      string
	Age       time.Duration
	Labels    context.Context
	Goroutine uint64 // 0 for a permit
}

// A run is what the timer knows of a worker's task or of a permit.
type run[T any] struct {
	mark      atomic.Int64 // 1 more than when it started, or a negative number of its own; 0 for none
	labels    atomic.Pointer[Job[T]]
	clocks    atomic.Int32 // that have been read since the last look
	goroutine atomic.Uint64
	serial    int64 // the worker's own

	// Under the lock.
	node     *node[T]
	pool     *poolState[T]
	seen     int64 // the mark at the last look,
	started  time.Duration
	reported bool
	inRuns   list.Node[run[T]]
}

// slowState is an engine's part.
type slowState[T any] struct {
	runs    list.List[run[T]]
	spacing time.Duration // of the looks
	timer   *time.Timer
}

// beginRun has the timer look at r, which is in n, until endRun.
func (e *engine[T]) beginRun(r *run[T], n *node[T]) {
	s := &e.slow
	r.node, r.pool = n, n.pool
	s.runs.PushBack(&r.inRuns, r)
	if spacing := max(n.pool.slow.After()/looksPerSlow, minLookSpacing); s.timer == nil || spacing < s.spacing {
		stopTimer(&s.timer)
		s.spacing = spacing
		e.callAt(&s.timer, e.now()+spacing, e.look)
	}
}

func (e *engine[T]) endRun(r *run[T]) {
	e.slow.runs.Remove(&r.inRuns)
	r.node, r.pool, r.seen = nil, nil, 0
	if r.mark.Store(0); r.labels.Load() != nil {
		r.labels.Store(nil)
	}
	if e.workers.size == 0 {
		e.stopLooking()
	}
}

func (e *engine[T]) stopLooking() {
	if e.slow.runs.Len() == 0 {
		stopTimer(&e.slow.timer)
	}
}

// begin notes the start of a task, without the lock. The job may be nil.
func (r *run[T]) begin(e *engine[T], j *Job[T]) {
	if j != nil && j.work != nil {
		j = j.scope.pool.labelsOf(j)
	}
	if r.labels.Load() != j {
		r.mark.Store(0)
		r.labels.Store(j)
	}
	if r.clocks.Load() < clocksPerLook {
		r.clocks.Add(1)
		r.mark.Store(int64(e.now()) + 1)
		return
	}
	r.serial--
	r.mark.Store(r.serial)
}

// aged yields the runs that have a task, with its age.
func (e *engine[T]) aged() iter.Seq2[*run[T], time.Duration] {
	return func(yield func(*run[T], time.Duration) bool) {
		now := e.now()
		for r := range e.slow.runs.All() {
			mark := r.mark.Load()
			if mark != r.seen {
				if r.seen, r.started, r.reported = mark, now, false; mark > 0 {
					r.started = min(time.Duration(mark-1), now)
				}
			}
			if mark != 0 && !yield(r, now-r.started) {
				return
			}
		}
	}
}

func (e *engine[T]) look() {
	s := &e.slow
	next, found := s.spacing, map[SlowWatch][]Slow{}
	for r, age := range e.aged() {
		r.clocks.Store(0)
		watch, labels := r.pool.slow, r.pool.labels
		if j := r.labels.Load(); j != nil {
			labels = j.values
		}
		switch {
		case age < watch.After():
			next = min(next, watch.After()-age)
		case !r.reported && r.mark.Load() == r.seen:
			r.reported = true
			found[watch] = append(found[watch], Slow{r.pool.name, age, labels, r.goroutine.Load()})
		}
	}
	for watch, slow := range found {
		go watch.Report(slow) // it may block, and must hold up nothing
	}
	if s.timer = nil; s.runs.Len() > 0 {
		e.callAt(&s.timer, e.now()+max(next, min(s.spacing, minLookSpacing)), e.look)
	}
}

// oldest returns the age of the oldest task of n that is watched.
func (e *engine[T]) oldest(n *node[T]) (oldest time.Duration) {
	if n.pool.slow == nil {
		return 0
	}
	for r, age := range e.aged() {
		if r.node.within(n) {
			oldest = max(oldest, age)
		}
	}
	return oldest
}
