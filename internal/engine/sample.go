package engine

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/workpool/workpool/internal/quota"
)

// A Stopwatch takes the times of tasks. Its methods are called under the lock.
type Stopwatch interface {
	// Accepted is told when a task that will be timed was accepted.
	Accepted(at time.Duration)

	// Record takes the times of a task that stands for weight tasks, each of so many items.
	Record(accepted, started, ended time.Duration, weight, items uint64)

	// Stride returns n if one task in n is to be timed.
	Stride() int

	// Rest is called when the pool has gone idle.
	Rest()
}

// A sample goes with a task that is timed or logged. Such a task is accepted, started and ended
// under the lock, so the fast paths know nothing of clocks. Its worker reads the clock outside the
// lock, so that the run time is the task's alone.
type sample struct {
	weight                   uint64 // how many tasks it stands for; 0 if there is no sample
	serial                   uint64
	accepted, started, ended time.Duration
}

// sampling holds the samples of the tasks in the root's queue, whose cells are marked.
type sampling struct {
	queued []queuedSample
	upTo   uint64 // the position after the last of them
	due    uint64 // the position of the next
}

type queuedSample struct {
	position uint64
	sample
}

func (e *engine[T]) sampled() bool { return e.stopwatch != nil || e.debug.Load() }

// newSample returns the sample for a task that has just been counted as submitted.
func (e *engine[T]) newSample(weight uint64) sample {
	s := sample{weight: weight, serial: e.root.quota.Submitted(), accepted: e.now()}
	if e.stopwatch != nil {
		e.stopwatch.Accepted(s.accepted)
	}
	return s
}

// pushSampled is queue.Open for an engine that samples tasks. It samples this one if that is due,
// and allows no push past the next that is.
func (e *engine[T]) pushSampled(s slot[T], more int) {
	position, skip, q := e.tail, 0, &e.sampling
	if e.stopwatch != nil && !e.debug.Load() {
		if stride := e.stopwatch.Stride(); stride > 1 {
			if position < q.due {
				e.queue.Open(s, min(more, int(q.due-position-1)), false)
				return
			}
			skip = rand.IntN(2*stride - 1) // a fixed stride could fall in step with the tasks
			q.due = position + 1 + uint64(skip)
		}
	}
	e.queue.Open(s, min(more, skip), true)
	next := queuedSample{position, e.newSample(position + 1 - q.upTo)}
	next.serial++ // syncCounts has yet to count it
	q.queued, q.upTo = append(q.queued, next), position+1
}

// take returns the sample, if any, of the task that has just left the queue from position.
func (q *sampling) take(position uint64) (s sample) {
	if q.forgetBefore(position); len(q.queued) > 0 && q.queued[0].position == position {
		s, q.queued = q.queued[0].sample, q.queued[1:]
	}
	return s
}

func (q *sampling) forgetBefore(position uint64) {
	for len(q.queued) > 0 && q.queued[0].position < position {
		q.queued = q.queued[1:]
	}
}

// find returns the sample, if any, of a task that has been erased from position.
func (q *sampling) find(position uint64) (s sample) {
	byPosition := func(s queuedSample, position uint64) int { return cmp.Compare(s.position, position) }
	if i, ok := slices.BinarySearchFunc(q.queued, position, byPosition); ok {
		s = q.queued[i].sample
	}
	return s
}

// record passes on the sample of an attempt that has ended, and clears it.
func (e *engine[T]) record(s *sample, o Outcome) {
	if e.stopwatch != nil && o.Result != quota.Skipped {
		e.stopwatch.Record(s.accepted, s.started, s.ended, s.weight, uint64(o.Extra)+1)
	}
	s.weight = 0
}

// logDebug writes a line about w for the pool p. Whether the logger wants it is asked only when
// the pool is made and a worker starts, since asking for each task would cost more than the task.
func (w *worker[T]) logDebug(p *poolState[T], msg string, attrs ...slog.Attr) {
	if w.engine.debug.Load() {
		p.log.Debug(msg, append(attrs, slog.Int("worker", w.id))...)
	}
}

// noteStart and noteEnd time and log the task in hand, if it has a sample.
func (w *worker[T]) noteStart() {
	s := &w.sample
	if s.weight == 0 {
		return
	}
	if w.engine.debug.Load() {
		w.logDebug(w.pool, "workpool: task started",
			slog.Uint64("task", s.serial), slog.Duration("waited", w.engine.now()-s.accepted))
	}
	s.started = w.engine.now()
}

func (w *worker[T]) noteEnd() {
	s := &w.sample
	if s.weight == 0 {
		return
	}
	if s.ended = w.engine.now(); w.engine.debug.Load() {
		attrs := []slog.Attr{slog.Uint64("task", s.serial), slog.Duration("ran", s.ended-s.started)}
		if err := w.outcome.Err; err != nil {
			attrs = append(attrs, slog.Any("error", err))
		}
		w.logDebug(w.pool, "workpool: task ended", attrs...)
	}
}
