package workpool

import (
	"errors"
	"iter"
	"time"
)

const (
	slabSize  = 16
	maxWindow = 1 << 16

	minSlack  = 16
	maxSlack  = 512
	quickItem = 2 * time.Microsecond
)

// resize sets how many items s keeps in flight: twice the limit, so that one slow item
// does not idle the workers, and some slack. The slack grows while items prove quick, so
// that they move in batches and few of them pay for a wake-up. It needs both locks.
func (s *stream[T, R]) resize() {
	now := s.engine.now()
	if now-s.resized < time.Duration(s.taken)*quickItem {
		s.slack = min(2*s.slack, maxSlack)
	} else {
		s.slack = max(s.slack/2, minSlack)
	}
	s.resized, s.taken = now, 0
	s.window = min(2*min(s.lane.limit, maxWindow)+min(s.lane.queueSize, s.slack), maxWindow)
}

// feedAll is the feeder's goroutine.
func (s *stream[T, R]) feedAll(in iter.Seq2[T, error]) {
	guard(func() {
		var err error
		in(inlet(func(v T, inErr error) bool {
			if l, ok := inErr.(*link); ok { //nolint:errorlint // it is never wrapped
				return s.acceptLink(l)
			}
			if err == nil {
				err = s.feed(v, inErr)
			}
			return err == nil
		}))
		s.endFeed(err, nil)
	}, func(pe *PanicError) { s.endFeed(pe, pe) })
}

// feed adds one input, and waits until the window has space for another.
func (s *stream[T, R]) feed(v T, inErr error) error {
	if s.scope.ended() {
		return s.scope.err()
	}
	if inErr != nil && errors.Is(inErr, ErrClosed) && s.refused() {
		return inErr // one last error serves both stages
	}
	if len(s.slab) == 0 {
		s.slab = make([]item[T, R], slabSize)
	}
	it := &s.slab[0]
	s.slab = s.slab[1:]
	it.stream, it.in, it.err, it.ready = s, v, inErr, inErr != nil

	s.mu.Lock()
	if s.inFlight++; s.delivery == inputOrder {
		s.items.PushBack(&it.node, it)
	}
	full := s.inFlight >= s.window
	s.unlock()

	if inErr == nil {
		it.call.init(s.scope.parent, s.scope, it)
		s.scope.added.Add(1)
		if err := s.submit(&request[func()]{ctx: s.scope.parent}, &it.call); err != nil {
			s.retract(it, err)
			return err
		}
	}
	for full && !s.scope.ended() {
		full = s.awaitSpace()
	}
	if s.scope.ended() {
		return s.scope.err()
	}
	return nil
}

func (s *stream[T, R]) refused() bool {
	s.engine.lock()
	defer s.engine.unlock()
	return s.lane.refuses(s.owner.running())
}

// retract takes back an item that the pool refused, which ends the input.
func (s *stream[T, R]) retract(it *item[T, R], err error) {
	s.engine.lock()
	defer s.engine.unlock()
	s.engine.release(s.scope)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight--; it.node.Linked() {
		s.items.Remove(&it.node)
	}
	s.fed, s.feedErr = true, err
	s.engine.signalAll(&s.looper)
}

// awaitSpace sleeps if the window is full, and reports whether it still is.
func (s *stream[T, R]) awaitSpace() (full bool) {
	e := s.engine
	e.lock()
	s.mu.Lock()
	s.resize()
	s.feederAsleep = s.inFlight >= s.window && !s.scope.ended()
	if !s.feederAsleep {
		s.mu.Unlock()
		e.unlock()
		return false
	}
	s.mu.Unlock()
	e.await(&s.feeder, nil, nil)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.feederAsleep = false
	return s.inFlight >= s.window
}

// endFeed tells the loop that no more input will come.
func (s *stream[T, R]) endFeed(err error, pe *PanicError) {
	s.mu.Lock()
	s.fed, s.feedErr, s.feedPanic = true, err, pe
	unheard := s.phase == loopEnded && pe != nil
	s.unlock()
	if unheard {
		s.lane.pool.report(pe)
	}
}
