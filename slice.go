package workpool

import (
	"context"
	"time"
)

// MapSlice runs fn on pool for each of items, and returns the results in the same
// order. The first error cancels the other calls, and is returned when they have
// ended.
//
// Cheap items are run many to a task, so they cost a few nanoseconds each. They are
// still claimed one at a time: a slow item holds up no other, and a pause, a lower
// limit or a rate limit takes effect at the next item.
func MapSlice[T, R any](ctx context.Context, pool *Pool, items []T, fn func(context.Context, T) (R, error)) ([]R, error) {
	if err := checkWork(pool, "fn", fn == nil); err != nil {
		return nil, err
	}
	if err := contextError(ctx); err != nil {
		return nil, err
	}
	m := &sliceMap[T, R]{in: items, out: make([]R, len(items)), fn: fn}
	m.init(ctx, pool)
	m.indexes.end = len(items)

	m.engine.lock()
	m.supply()
	if err := m.wait(); err != nil {
		return nil, err
	}
	return m.out, nil
}

const (
	shiftLength = time.Millisecond // then the pool's other tasks have a turn
	maxChunk    = 256              // items between looks at the clock
)

type sliceMap[T, R any] struct {
	batch
	in      []T
	out     []R
	fn      func(context.Context, T) (R, error)
	indexes indexes
}

// supply keeps one shift queued for as long as there are items to claim. So the map
// spreads to every free place in the pool, and takes hardly any of its room.
func (m *sliceMap[T, R]) supply() {
	e := m.engine
	for m.indexes.left() {
		s := &shift[T, R]{m: m}
		if err := m.submit(request[func()]{ctx: m.ctx}, s, &s.call); err != nil {
			if m.indexes.left() {
				m.record(outcome{err: err, kind: skipped})
			}
			return
		}
		for s.queued() && m.indexes.left() {
			e.await(&m.waiters, m.owner, nil)
		}
		if s.queued() {
			e.withdraw(s.call.entry)
		}
	}
}

// A shift is a job that runs items until its time is up.
type shift[T, R any] struct {
	call call[func()]
	m    *sliceMap[T, R]
}

func (s *shift[T, R]) queued() bool { return s.call.entry != nil && s.call.entry.state == queued }

func (s *shift[T, R]) run() outcome {
	m, e := s.m, s.m.engine
	e.lock()
	e.signalAll(&m.waiters) // for the next shift
	interrupts, single := e.interrupts.Load(), m.lane.restrained()
	e.unlock()

	ctx, began, count := s.call.scope.ctx, time.Now(), 0
	// The clock is read once per chunk, and chunks grow while they prove quick.
	for size := 1; count == 0 || !single && time.Since(began) < shiftLength; size = min(2*size, maxChunk) {
		c := m.indexes.chunk(size)
		if c == nil {
			break
		}
		for range size {
			if e.interrupts.Load() != interrupts && count > 0 || ctx.Err() != nil {
				c.abandoned.Store(true)
				return outcome{extra: max(count-1, 0)}
			}
			i, ok := c.claim()
			if !ok {
				break
			}
			var err error
			if m.out[i], err = m.fn(&s.call, m.in[i]); err != nil {
				o := s.call.outcome(err)
				o.extra = count
				return o
			}
			count++
		}
	}
	return outcome{extra: max(count-1, 0)}
}

func (s *shift[T, R]) end(o outcome) {
	s.m.record(o)
	s.m.release()
	s.m.engine.signalAll(&s.m.waiters)
}
