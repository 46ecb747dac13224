package workpool

import (
	"context"
	"time"

	"github.com/workpool/workpool/internal/list"
)

// MapSlice runs fn on pool for each of items, and returns the results in the same
// order. The first error cancels the other calls, and is returned when they have
// ended.
//
// Cheap items are run many to a task, so they cost a few nanoseconds each. They are
// still claimed one at a time: a slow item holds up no other, and a pause, a lower
// limit or a rate limit takes effect at the next item. [Stats] counts each item, and may
// count a few tasks more that found none left.
func MapSlice[T, R any](ctx context.Context, pool *Pool, items []T, fn func(context.Context, T) (R, error)) ([]R, error) {
	if err := checkWork(pool, "fn", fn == nil); err != nil {
		return nil, err
	}
	if err := contextError(ctx); err != nil {
		return nil, err
	}
	m := &sliceMap[T, R]{in: items, out: make([]R, len(items)), fn: fn}
	m.indexes.end = len(items)

	e := pool.engine
	owner := e.caller(ctx)
	e.lock()
	m.begin(ctx, e, pool.lane, owner)
	refusal := m.supply(ctx)
	if m.awaitJobs(); m.indexes.left() {
		m.record(outcome{err: refusal, kind: skipped})
	}
	if err := m.end(); err != nil {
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
	in         []T
	out        []R
	fn         func(context.Context, T) (R, error)
	indexes    indexes
	allClaimed context.CancelFunc // ends the supplier's wait for room
	supplier   list.List[waiter[func()]]
}

// supply keeps one shift queued for as long as there are items to claim. So the map
// spreads to every free place in the pool, and takes hardly any of its room.
func (m *sliceMap[T, R]) supply(ctx context.Context) (refusal error) {
	e := m.engine
	var wanted context.Context
	wanted, m.allClaimed = context.WithCancel(context.Background())
	defer m.allClaimed()
	for m.indexes.left() {
		parent, err := m.admit(&request[func()]{ctx: wanted})
		if err != nil {
			return err
		}
		s := &shift[T, R]{m: m}
		s.call.init(ctx, m.scope, s)
		m.scope.added.Add(1)
		e.enqueue(e.newEntry(m.lane, parent, slot[func()]{call: &s.call}))
		for s.call.queued() != nil && m.indexes.left() {
			e.await(&m.supplier, m.owner, nil)
			e.lock()
		}
		if en := s.call.queued(); en != nil {
			e.withdraw(en)
		}
	}
	return nil
}

// A shift is a job that runs items until its time is up.
type shift[T, R any] struct {
	call call[func()]
	m    *sliceMap[T, R]
}

func (s *shift[T, R]) run() outcome {
	m, e := s.m, s.m.engine
	e.lock()
	e.signalAll(&m.supplier) // for the next shift
	interrupts, single := e.interrupts.Load(), m.lane.restrained()
	e.unlock()

	began, count := time.Now(), 0
	// The clock is read once per chunk, and chunks grow while they prove quick.
	for size := 1; count == 0 || !single && time.Since(began) < shiftLength; size = min(2*size, maxChunk) {
		c := m.indexes.chunk(size)
		if c == nil {
			break
		}
		for range size {
			if e.interrupts.Load() != interrupts && count > 0 || m.scope.ended() {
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

func (s *shift[T, R]) publish(outcome) bool { return true }

func (s *shift[T, R]) announce(o outcome) {
	if s.m.record(o); !s.m.indexes.left() {
		s.m.allClaimed()
	}
	s.m.engine.signalAll(&s.m.supplier)
}
