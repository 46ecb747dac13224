package workpool

import "reflect"

// Chained stages.
//
// A stage sees the one before it only as an iterator, which gives it no way to cancel
// that stage or wait for it. So a stage that finds itself yielding straight into another
// first yields a link to itself, which that stage keeps and never passes on. If other
// code stands between the two there is no link, and each behaves as a stream alone.

// A link is an earlier stage, as the next one holds it.
type link struct {
	*batch
	ended func() // set by the next stage, and called when this one has finished
}

func (*link) Error() string { return "workpool: link between stages" }

// inlet returns the yield function that a stage gives to its input. Every such function
// has the same code, by which it is recognised.
//
//go:noinline
func inlet[T any](put func(T, error) bool) func(T, error) bool {
	return func(v T, err error) bool { return put(v, err) }
}

// offerLink links s to the stage behind yield, if there is one. It returns false if that
// stage has already ended.
func (s *stream[T, R]) offerLink(yield func(R, error) bool) (ended func(), ok bool) {
	l := &link{batch: &s.batch, ended: func() {}}
	if reflect.ValueOf(yield).Pointer() != reflect.ValueOf(inlet[R](nil)).Pointer() {
		return l.ended, true
	}
	var none R
	ok = yield(none, l)
	return l.ended, ok
}

// acceptLink makes the earlier stage one of the jobs that s waits for.
func (s *stream[T, R]) acceptLink(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase != loopRunning {
		return false
	}
	s.earlier = l
	s.scope.added.Add(1)
	l.ended = func() {
		s.engine.lock()
		defer s.engine.unlock()
		s.engine.release(s.scope)
	}
	// Its loop runs on the feeder. Only the last stage's loop is the task waiting.
	if l.lender == s.owner {
		l.lender = nil
	}
	return true
}

// cancelEarlier cancels the stage before s, if they are linked.
func (s *stream[T, R]) cancelEarlier() {
	s.mu.Lock()
	l := s.earlier
	s.phase = loopEnding
	s.mu.Unlock()
	if l != nil {
		l.engine.lock()
		defer l.engine.unlock()
		l.engine.closeScope(l.scope, nil)
	}
}
