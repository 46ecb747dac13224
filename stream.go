package workpool

import (
	"context"
	"errors"
	"iter"

	"github.com/workpool/workpool/internal/list"
)

// A stream keeps twice the limit in flight, so that one slow item does not idle
// the workers, and windowSlack more, so that quick items move in batches.
const (
	windowSlack = 64
	maxWindow   = 1 << 16
)

type delivery uint8

const (
	inputOrder delivery = iota
	finishOrder
	verdictOnly // no results; the first error cancels the rest
)

// A stream is one run of a loop over Map or its kin. A feeder goroutine submits
// the input, and the loop's goroutine takes the results.
type stream[T, R any] struct {
	batch
	fn       func(context.Context, T) (R, error)
	delivery delivery

	// Under the lock.
	items    list.List[item[T, R]] // in the order of delivery
	inFlight int                   // read, and not yet taken by the loop
	fed      bool                  // the feeder will add no more,
	feedErr  error                 // for this reason
	feeder   list.List[waiter[func()]]
	looper   list.List[waiter[func()]]
}

type item[T, R any] struct {
	call     call[func()]
	stream   *stream[T, R]
	node     list.Node[item[T, R]]
	in       T
	out      R
	err      error
	ready    bool // it ended before the stream did
	panicked bool
}

func (it *item[T, R]) run() outcome {
	var err error
	it.out, err = it.stream.fn(&it.call, it.in)
	return it.call.outcome(err)
}

func (it *item[T, R]) end(o outcome) {
	s := it.stream
	var none T
	it.in, it.err, it.panicked = none, o.err, o.kind == panicked
	switch s.delivery {
	case verdictOnly:
		s.record(o)
		s.inFlight--
		s.engine.signalAll(&s.feeder)
	case finishOrder:
		s.items.PushBack(&it.node, it)
		fallthrough
	case inputOrder:
		it.ready = !s.scope.ended()
	}
	s.release()
	if s.items.Front() == it || s.pending == 0 && (s.fed || s.lane.closed()) {
		s.engine.signalAll(&s.looper)
	}
}

// loop yields the results, and returns the error that cut the stream short.
func (s *stream[T, R]) loop(in iter.Seq2[T, error], yield func(R, error) bool) (err error) {
	if err := contextError(s.ctx); err != nil {
		return err
	}
	e := s.engine
	e.lock()
	s.begin()
	scope := s.scope
	scope.onClosing = func() {
		e.signalAll(&s.feeder)
		e.signalAll(&s.looper)
	}
	e.unlock()
	go s.feedAll(in)

	var taken, rest []*item[T, R]
	defer func() { // on a panic in the loop's body too
		if failure := s.finish(rest); failure != nil {
			err = failure
		}
	}()
	for {
		clear(taken)
		if taken, err = s.take(taken[:0]); len(taken) == 0 {
			return err
		}
		for rest = taken; len(rest) > 0; {
			if isClosed(scope.done) {
				return scope.err()
			}
			it := rest[0]
			rest = rest[1:]
			if !yield(it.out, it.err) {
				return nil
			}
		}
	}
}

// take waits for results, and appends all that are ready. It returns none when the
// stream is over.
func (s *stream[T, R]) take(taken []*item[T, R]) ([]*item[T, R], error) {
	e := s.engine
	e.lock()
	defer e.unlock()
	for {
		for it := s.items.Front(); it != nil && it.ready; it = s.items.Front() {
			s.items.Remove(&it.node)
			taken = append(taken, it)
		}
		switch {
		case len(taken) > 0:
			s.inFlight -= len(taken)
			e.signalAll(&s.feeder)
			return taken, nil
		case s.inFlight == 0 && s.fed:
			return nil, s.feedErr
		case s.scope.ended():
			return nil, s.scope.err()
		case s.inFlight == 0 && s.lane.refuses(s.owner.running()):
			return nil, ErrClosed // without waiting for input that could only be refused
		}
		e.await(&s.looper, s.owner, nil)
	}
}

// finish cancels what is left and waits for it. Panics that the loop has not seen,
// among them those in rest, go to the error handler.
func (s *stream[T, R]) finish(rest []*item[T, R]) error {
	e := s.engine
	e.lock()
	s.fed = true
	e.closeScope(s.scope, nil)
	for s.pending > 0 {
		e.await(&s.waiters, s.owner, nil)
	}
	for it := range s.items.All() {
		s.items.Remove(&it.node)
		rest = append(rest, it)
	}
	for _, it := range rest {
		if it.panicked {
			s.unheard = append(s.unheard, it.err)
		}
	}
	return s.wait()
}

// feedAll is the feeder's goroutine.
func (s *stream[T, R]) feedAll(in iter.Seq2[T, error]) {
	guard(func() {
		var err error
		for v, inErr := range in {
			if err = s.feed(v, inErr); err != nil {
				break
			}
		}
		s.endFeed(err)
	}, func(pe *PanicError) {
		if !s.endFeed(pe) {
			s.lane.pool.report(pe)
		}
	})
}

// feed adds one input, and waits until the window has space for another.
func (s *stream[T, R]) feed(v T, inErr error) error {
	it := &item[T, R]{stream: s, in: v, err: inErr, ready: inErr != nil}
	closedUpstream := inErr != nil && errors.Is(inErr, ErrClosed)
	e := s.engine
	e.lock()
	defer e.unlock()
	if err := s.feedable(); err != nil {
		return err
	}
	switch {
	case closedUpstream && s.lane.refuses(s.owner.running()):
		return inErr // one last error serves both stages
	case inErr != nil:
		e.signalAll(&s.looper)
	default:
		if err := s.submit(request[func()]{ctx: s.ctx}, it, &it.call); err != nil {
			return err
		}
	}
	if s.inFlight++; s.delivery == inputOrder {
		s.items.PushBack(&it.node, it)
	}
	for s.inFlight >= s.window() && s.feedable() == nil {
		e.await(&s.feeder, nil, nil)
	}
	return s.feedable()
}

func (s *stream[T, R]) feedable() error {
	switch {
	case s.fed:
		return context.Canceled // the loop has gone, and will not see this
	case s.scope.ended():
		return s.scope.err()
	}
	return nil
}

func (s *stream[T, R]) window() int {
	return min(2*min(s.lane.limit, maxWindow)+min(s.lane.queueSize, windowSlack), maxWindow)
}

// endFeed tells the loop that no more input will come, and reports whether the loop
// is still there to hear why.
func (s *stream[T, R]) endFeed(err error) bool {
	s.engine.lock()
	defer s.engine.unlock()
	heard := s.feedable() == nil
	s.fed, s.feedErr = true, err
	s.engine.signalAll(&s.looper)
	return heard
}
