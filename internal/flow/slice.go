package flow

import (
	"context"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/task"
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
	progressed sync.Cond
	allClaimed chan struct{} // ends the supplier's wait for room
}

// MapSlice runs a stage on p for each of items. Unless they have costs or the like, it runs many to a job.
func MapSlice[T, R any](ctx context.Context, p Pool, items []T, stage Stage[T, R]) ([]R, error) {
	if stage.HasOptions() || p.Cost() != 0 {
		return streamSlice(ctx, p, items, stage)
	}
	m := &sliceMap[T, R]{in: items, out: make([]R, len(items)), fn: stage.Fn, allClaimed: make(chan struct{})}
	m.indexes.end = len(items)
	m.progressed.L = &m.mu
	m.batch.Begin(ctx, p.Home(), task.Options{OneCall: true, Paced: true, Outlive: true})
	loans := m.batch.Lend()
	defer loans.End()
	refusal := m.supply(ctx)
	m.batch.Wait(false)
	if m.indexes.left() {
		m.record(task.Outcome{Err: refusal, Echo: true}, false)
	}
	out := m.out
	m.in, m.out, m.fn = nil, nil, nil // the context of an item may keep m
	if err := m.conclude(false); err != nil {
		m.batch.Cancel(nil)
		return nil, err
	}
	return out, nil
}

// streamSlice is MapSlice with a job for each item.
func streamSlice[T, R any](ctx context.Context, p Pool, items []T, stage Stage[T, R]) ([]R, error) {
	out, done := make([]R, len(items)), make([]bool, len(items))
	each := Stage[int, struct{}]{Delivery: InPlace, Window: stage.Window, Wraps: stage.Fn}
	each.Fn = func(ctx context.Context, i int) (_ struct{}, err error) {
		out[i], err = stage.Fn(ctx, items[i])
		done[i] = err == nil
		return struct{}{}, err
	}
	if stage.Cost != nil {
		each.Cost = func(i int) int64 { return stage.Cost(items[i]) }
	}
	read := make(chan struct{})
	indexes := func(yield func(int, error) bool) {
		defer close(read)
		for i := 0; i < len(items) && yield(i, nil); {
			i++
		}
	}
	err := Stream(ctx, p, indexes, each, func(struct{}, error) bool { return true })
	<-read
	items = nil // the context of an item may keep each
	if err == nil {
		return out, nil
	}
	d := discarder[R]{fn: stage.Discard, home: p.Home()}
	defer d.home.Release()
	for i := 0; d.fn != nil && i < len(out); i++ {
		if done[i] {
			d.discard(out[i])
		}
	}
	return nil, err
}

// supply keeps one shift queued for as long as there are items to claim. So the map spreads to
// every free place in the pool, and takes hardly any of its room.
func (m *sliceMap[T, R]) supply(ctx context.Context) (refusal error) {
	for m.indexes.left() {
		s := &shift[T, R]{m: m, failed: -1}
		err := m.batch.Add(&task.Request{Ctx: ctx, Until: m.allClaimed}, func(bool) (*task.Job, task.Work) { return &s.job, s })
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
		m.progressed.Wait()
	}
	return s.begun
}

// A shift is a job that runs items until its time is up.
type shift[T, R any] struct {
	job     task.Job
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
	view := m.batch.View()
	single := view.Restrained || m.retries()

	stop, done := view.Interrupt, view.Interrupt.Done()
	began, count := time.Now(), 0
	// The clock is read once per chunk, and chunks grow while they prove quick.
	for size := 1; count == 0 || !single && time.Since(began) < shiftLength; size = min(2*size, maxChunk) {
		c := m.indexes.chunk(size)
		if c == nil {
			break
		}
		for range size {
			if stop.Changed() && count > 0 || stop.Fired() || done != nil && task.IsClosed(done) {
				c.abandoned.Store(true)
				return max(count-1, 0), nil
			}
			i, ok := c.claim()
			if !ok {
				break
			}
			if count == 0 {
				s.progress() // not before the claim, or another shift might be supplied for this same item
			}
			m.out[i], err = m.fn(&s.job, m.in[i])
			if err != nil {
				s.failed = i
				return count, err
			}
			count++
		}
	}
	return max(count-1, 0), nil
}

// progress tells the supplier that s is no longer queued, and that there may be no items left.
func (s *shift[T, R]) progress() {
	m := s.m
	m.mu.Lock()
	defer m.mu.Unlock()
	s.begun = true
	if !m.indexes.left() && !task.IsClosed(m.allClaimed) {
		close(m.allClaimed)
	}
	m.progressed.Signal()
}

func (s *shift[T, R]) Func() any { return s.m.fn }

func (s *shift[T, R]) Failed(o task.Outcome) { s.m.fail(o) }

func (s *shift[T, R]) Finish(o task.Outcome) bool {
	if s.failed >= 0 {
		s.m.finish(o)
	} else if o.Skipped() { // it had no item, and supply reports any that are left
		s.dropped = o.Err
	}
	s.progress()
	return false
}
