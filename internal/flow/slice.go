package flow

import (
	"context"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/quota"
)

const (
	shiftLength = time.Millisecond // then the pool's other tasks have a turn
	maxChunk    = 256              // items between looks at the clock
)

type sliceMap[T, R any] struct {
	trial
	in      []T
	out     []R
	fn      func(context.Context, T) (R, error)
	indexes indexes

	mu         sync.Mutex
	supplier   waitList
	allClaimed chan struct{} // ends the supplier's wait for room
}

// MapSlice runs fn on p for each of items, many to a job.
func MapSlice[T, R any](ctx context.Context, p *pool, items []T, fn func(context.Context, T) (R, error)) ([]R, error) {
	m := &sliceMap[T, R]{in: items, out: make([]R, len(items)), fn: fn, allClaimed: make(chan struct{})}
	m.indexes.end = len(items)
	m.batch.Begin(ctx, p, engine.Options{OneCall: true})
	refusal := m.supply(ctx)
	if m.batch.Wait(m.batch.Owner()); m.indexes.left() {
		m.record(engine.Outcome{Err: refusal, Echo: true})
	}
	if err := m.conclude(nil); err != nil {
		return nil, err
	}
	return m.out, nil
}

// supply keeps one shift queued for as long as there are items to claim. So the map spreads to
// every free permit in the pool, and takes hardly any of its room.
func (m *sliceMap[T, R]) supply(ctx context.Context) (refusal error) {
	for m.indexes.left() {
		s := &shift[T, R]{m: m, failed: -1}
		err := m.batch.Add(&engine.Request{Ctx: ctx, Until: m.allClaimed}, func(bool) (*job, work) { return &s.job, s })
		if err != nil {
			m.batch.Leave()
			return err
		}
		if !m.awaitBegun(s) {
			s.job.Withdraw()
		} else if s.dropped != nil {
			return s.dropped
		}
	}
	return nil
}

// awaitBegun reports whether s has begun or been dropped while there were items to claim.
func (m *sliceMap[T, R]) awaitBegun(s *shift[T, R]) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for !s.begun && m.indexes.left() {
		m.batch.Sleep(&m.supplier, &m.mu, m.batch.Owner(), nil)
	}
	return s.begun
}

// A shift is a job that runs items until its time is up.
type shift[T, R any] struct {
	job     job
	m       *sliceMap[T, R]
	begun   bool  // under the map's mutex
	dropped error // why it never began, set before begun
	failed  int   // the item that a retry is for, or -1
}

func (s *shift[T, R]) Run() (extra int, err error) {
	m := s.m
	if s.failed >= 0 {
		m.out[s.failed], err = m.fn(&s.job, m.in[s.failed])
		return 0, err
	}
	m.batch.Wake(s.progress()) // for the next shift
	view := m.batch.View()
	single := view.Restrained || m.batch.Retries()

	stop, done := view.Interrupt, view.Interrupt.Done()
	began, count := time.Now(), 0
	// The clock is read once per chunk, and chunks grow while they prove quick.
	for size := 1; count == 0 || !single && time.Since(began) < shiftLength; size = min(2*size, maxChunk) {
		c := m.indexes.chunk(size)
		if c == nil {
			break
		}
		for range size {
			if stop.Changed() && count > 0 || stop.Fired() || done != nil && cancel.IsClosed(done) {
				c.abandoned.Store(true)
				return max(count-1, 0), nil
			}
			i, ok := c.claim()
			if !ok {
				break
			}
			if m.out[i], err = m.fn(&s.job, m.in[i]); err != nil {
				s.failed = i
				return count, err
			}
			count++
		}
	}
	return max(count-1, 0), nil
}

// progress tells the supplier that s is no longer queued, and that there may be no items left.
func (s *shift[T, R]) progress() (wake wakeups) {
	m := s.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.begun = true; !m.indexes.left() && !cancel.IsClosed(m.allClaimed) {
		close(m.allClaimed)
	}
	m.supplier.Take(&wake)
	return wake
}

func (s *shift[T, R]) Failed(o engine.Outcome) { s.m.fail(o) }

func (s *shift[T, R]) Finish(o engine.Outcome) wakeups {
	if s.failed >= 0 {
		s.m.finish(o)
	} else if o.Result == quota.Skipped { // it had no item, and supply reports any that are left
		s.dropped = o.Err
	}
	return s.progress()
}
