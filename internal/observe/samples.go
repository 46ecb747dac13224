package observe

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/task"
)

// A Sample goes with a task that is timed or logged. Such a task is accepted, started and ended under the
// engine's lock, so the fast paths know nothing of clocks. Its goroutine reads the clock outside the lock,
// so that the run time is the task's alone.
type Sample struct {
	weight                   uint64 // how many tasks it stands for; 0 if there is no sample
	serial                   uint64
	accepted, started, ended time.Duration
}

// Taken reports whether s stands for any task.
func (s *Sample) Taken() bool { return s.weight > 0 }

// Sampling makes the samples of one engine. Its lock guards the methods, unless they say otherwise.
type Sampling struct {
	Stopwatch *Stopwatch // or nil
	Epoch     time.Time

	// Debug is whether the logger wants debug logs. It is asked only when the pool is made and a worker
	// starts, since asking for each task would cost more than the task.
	Debug atomic.Bool

	// Of the tasks in the root's queue, whose cells are marked.
	queued []queuedSample
	upTo   uint64 // the position after the last of them
	due    uint64 // the position of the next
}

type queuedSample struct {
	position uint64
	Sample
}

// On reports whether any task is sampled.
func (g *Sampling) On() bool { return g.Stopwatch != nil || g.Debug.Load() }

// New returns the sample for a task that has just been accepted, with that number.
func (g *Sampling) New(serial uint64) Sample {
	s := Sample{weight: 1, serial: serial, accepted: time.Since(g.Epoch)}
	if g.Stopwatch != nil {
		g.Stopwatch.accepted(s.accepted)
	}
	return s
}

// Again returns the sample for the next attempt of the task that had last.
func (g *Sampling) Again(last Sample) Sample { return g.New(last.serial) }

// Push takes a sample of the task that goes to that position in the queue, if one is due. It returns how
// many pushes may follow before the next is.
func (g *Sampling) Push(position, serial uint64) (sampled bool, more int) {
	if g.Stopwatch != nil && !g.Debug.Load() {
		if stride := g.Stopwatch.stride(); stride > 1 {
			if position < g.due {
				return false, int(g.due - position - 1)
			}
			more = rand.IntN(2*stride - 1) // a fixed stride could fall in step with the tasks
			g.due = position + 1 + uint64(more)
		}
	}
	s := g.New(serial)
	s.weight = position + 1 - g.upTo
	g.queued, g.upTo = append(g.queued, queuedSample{position, s}), position+1
	return true, more
}

// Take returns the sample, if any, of the task that has just left the head of the queue from position.
func (g *Sampling) Take(position uint64) (s Sample) {
	g.ForgetBefore(position)
	if len(g.queued) > 0 && g.queued[0].position == position {
		s, g.queued = g.queued[0].Sample, g.queued[1:]
	}
	return s
}

// ForgetBefore drops the samples of the tasks that have been erased before position.
func (g *Sampling) ForgetBefore(position uint64) {
	for len(g.queued) > 0 && g.queued[0].position < position {
		g.queued = g.queued[1:]
	}
}

// Find returns the sample, if any, of the task at position.
func (g *Sampling) Find(position uint64) (s Sample) {
	byPosition := func(s queuedSample, position uint64) int { return cmp.Compare(s.position, position) }
	if i, ok := slices.BinarySearchFunc(g.queued, position, byPosition); ok {
		s = g.queued[i].Sample
	}
	return s
}

// Start times and logs the start of the task of s. It needs no lock, and neither does End. The log is nil
// for a task that is not to be logged.
func (g *Sampling) Start(s *Sample, log *Log, attrs ...slog.Attr) {
	if log != nil && g.Debug.Load() {
		waited := time.Since(g.Epoch) - s.accepted
		log.Debug("workpool: task started", append([]slog.Attr{slog.Uint64("task", s.serial), slog.Duration("waited", waited)}, attrs...)...)
	}
	s.started = time.Since(g.Epoch)
}

// End times and logs the end of the task of s, with err.
func (g *Sampling) End(s *Sample, err error, log *Log, attrs ...slog.Attr) {
	s.ended = time.Since(g.Epoch)
	if log == nil || !g.Debug.Load() {
		return
	}
	all := []slog.Attr{slog.Uint64("task", s.serial), slog.Duration("ran", s.ended-s.started)}
	if err != nil {
		all = append(all, slog.Any("error", err))
	}
	log.Debug("workpool: task ended", append(all, attrs...)...)
}

// Record passes on the sample of an attempt that has ended, and clears it.
func (g *Sampling) Record(s *Sample, o task.Outcome) {
	if g.Stopwatch != nil && !o.Skipped() {
		g.Stopwatch.record(s, uint64(o.Extra)+1)
	}
	s.weight = 0
}

// Rest is called when the pool has gone idle.
func (g *Sampling) Rest() {
	if g.Stopwatch != nil {
		g.Stopwatch.streak = 0
	}
}
