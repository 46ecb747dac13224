package workpool

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/list"
)

type delivery uint8

const (
	inputOrder delivery = iota
	finishOrder
	verdictOnly // no results; the first error cancels the rest
)

type loopPhase uint8

const (
	loopRunning loopPhase = iota
	loopEnding
	loopEnded
)

// A stream is one run of a loop over Map or its kin. A feeder goroutine submits
// the input, and the loop's goroutine takes the results. They need the engine's
// lock only to sleep and to wake each other.
type stream[T, R any] struct {
	batch
	fn       func(context.Context, T) (R, error)
	delivery delivery
	slab     []item[T, R] // the feeder's: items are allocated several at a time

	mu           sync.Mutex            // taken after the engine's lock
	items        list.List[item[T, R]] // in the order of delivery
	inFlight     int                   // read, and not yet taken by the loop
	window       int                   // the bound on that
	slack        int                   // see resize
	resized      time.Duration         // when it was last called,
	taken        int                   // and the results taken since
	fed          bool                  // the feeder will add no more,
	feedErr      error                 // for this reason
	feedPanic    *PanicError           // the input's, until the loop has yielded it
	closing      bool                  // the pool may refuse more
	earlier      *link                 // the stage before, if known
	phase        loopPhase
	feederAsleep bool
	loopAsleep   bool

	// Under the engine's lock.
	feeder, looper list.List[waiter[func()]]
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

func (it *item[T, R]) publish(o outcome) bool {
	s := it.stream
	var none T
	it.in, it.err, it.panicked = none, o.err, o.kind == panicked
	ready := !s.scope.ended()
	s.mu.Lock()
	it.ready = ready
	switch s.delivery {
	case verdictOnly:
		s.inFlight--
		s.taken++
	case finishOrder:
		s.items.PushBack(&it.node, it)
	}
	due := s.loopDue() || s.feederDue()
	s.mu.Unlock()
	return due
}

// result returns the item's result and lets go of it: its slab may live on.
func (it *item[T, R]) result() (out R, err error) {
	out, it.out = it.out, out
	err, it.err = it.err, nil
	return out, err
}

func (it *item[T, R]) announce(o outcome) {
	if it.stream.delivery == verdictOnly {
		it.stream.record(o)
	}
	it.stream.wakeDue()
}

func (s *stream[T, R]) feederDue() bool { return s.feederAsleep && s.inFlight < s.window }

func (s *stream[T, R]) loopDue() bool {
	return s.loopAsleep && (s.resultReady() || s.inFlight == 0 && (s.fed || s.closing))
}

func (s *stream[T, R]) resultReady() bool {
	front := s.items.Front()
	return front != nil && front.ready
}

// wakeDue wakes the feeder and the loop, if they can go on. It needs the engine's
// lock.
func (s *stream[T, R]) wakeDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feederDue() {
		s.feederAsleep = false
		s.engine.signalAll(&s.feeder)
	}
	if s.loopDue() {
		s.loopAsleep = false
		s.engine.signalAll(&s.looper)
	}
}

// unlock gives up s.mu, and wakes whoever the holder has let go on.
func (s *stream[T, R]) unlock() {
	due := s.loopDue() || s.feederDue()
	s.mu.Unlock()
	if due {
		s.engine.lock()
		s.wakeDue()
		s.engine.unlock()
	}
}

// loop yields the results, and returns the error that cut the stream short.
func (s *stream[T, R]) loop(ctx context.Context, pool *Pool, in iter.Seq2[T, error], yield func(R, error) bool) (err error) {
	e := pool.engine
	owner := e.caller(ctx)
	e.lock()
	s.begin(ctx, e, pool.lane, owner)
	s.resize() // nobody else has s yet
	s.scope.onClosing = func() {
		e.signalAll(&s.feeder)
		e.signalAll(&s.looper)
	}
	e.unlock()

	ended, wanted := s.offerLink(yield)
	defer ended()
	var taken, rest []*item[T, R]
	defer func() { // on a panic in the loop's body too
		if failure := s.finish(rest); failure != nil {
			err = failure // only ForEach has a verdict
		}
	}()
	if !wanted {
		return nil
	}
	go s.feedAll(in)
	for {
		clear(taken)
		if taken = s.take(taken[:0]); len(taken) == 0 {
			if over, err := s.awaitResult(); over {
				return err
			}
		}
		for rest = taken; len(rest) > 0; {
			if s.scope.done != nil && isClosed(s.scope.done) {
				return s.scope.err()
			}
			it := rest[0]
			rest = rest[1:]
			if !yield(it.result()) {
				return nil
			}
		}
	}
}

// take appends the results that are ready.
func (s *stream[T, R]) take(taken []*item[T, R]) []*item[T, R] {
	s.mu.Lock()
	defer s.unlock()
	s.loopAsleep = false
	for s.resultReady() {
		it := s.items.Front()
		s.items.Remove(&it.node)
		s.inFlight--
		s.taken++
		taken = append(taken, it)
	}
	return taken
}

// awaitResult returns when a result may be ready, or the stream is over.
func (s *stream[T, R]) awaitResult() (over bool, err error) {
	e := s.engine
	e.lock()
	s.mu.Lock()
	switch {
	case s.resultReady():
	case s.inFlight == 0 && s.fed:
		over, err, s.feedPanic = true, s.feedErr, nil
	case s.scope.ended():
		over, err = true, s.scope.err()
	case s.inFlight == 0 && s.lane.refuses(s.owner.running()):
		over, err = true, ErrClosed // without waiting for input that could only be refused
	default:
		s.loopAsleep, s.closing = true, s.lane.closed()
		s.mu.Unlock()
		e.await(&s.looper, s.lender, nil)
		return false, nil
	}
	s.mu.Unlock()
	e.unlock()
	return over, err
}

// finish cancels what is left and waits for it. Panics that the loop has not seen,
// among them those in rest, go to the error handler.
func (s *stream[T, R]) finish(rest []*item[T, R]) error {
	s.engine.lock()
	s.engine.closeScope(s.scope, nil)
	s.engine.unlock()
	s.cancelEarlier()

	s.engine.lock()
	s.awaitJobs()
	s.mu.Lock()
	for it := range s.items.All() {
		rest = append(rest, it)
	}
	if s.phase = loopEnded; s.feedPanic != nil {
		s.unheard = append(s.unheard, s.feedPanic)
	}
	s.mu.Unlock()
	for _, it := range rest {
		if it.panicked {
			s.unheard = append(s.unheard, it.err)
		}
	}
	return s.end()
}
