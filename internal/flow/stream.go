package flow

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/task"
)

// A Delivery is what a stream does with its results.
type Delivery uint8

// The deliveries.
const (
	InputOrder Delivery = iota
	FinishOrder
	VerdictOnly // no results; the first error cancels the rest
)

// A stream is one run of a loop over Map or its kin. A feeder goroutine submits the input
// (feed.go), and the loop's goroutine takes the results.
type stream[T, R any] struct {
	ctx      context.Context
	fn       func(context.Context, T) (R, error)
	delivery Delivery
	last     bool // its loop is the user's, and not the feeder of a later stage
	inlet    inlet
	trial

	slab []item[T, R] // the feeder's: items are allocated several at a time
	used int
	_    [64]byte

	mu        sync.Mutex
	items     itemQueue[T, R] // in the order of delivery
	inFlight  int             // read, and not yet taken by the loop
	window    int             // the bound on that
	failed    int             // of those, the ones that may be waiting for a retry
	slack     int             // see resize
	resized   time.Time       // when it was last called,
	taken     int             // and the results taken since
	fed       bool            // the feeder will add no more,
	feedErr   error           // for this reason
	feedPanic error           // the input's, until the loop has yielded it
	alerts    int             // times that the batch has ended or the pool begun to close
	ended     bool

	feeder, looper sleeper
}

// A sleeper is one goroutine that may wait for a change under a stream's mutex.
type sleeper struct {
	cond   sync.Cond
	asleep bool
}

func (s *sleeper) sleepLocked() {
	s.asleep = true
	s.cond.Wait()
}

type item[T, R any] struct {
	job      task.Job
	stream   *stream[T, R]
	next     *item[T, R] // in its stream's items
	in       T
	out      R
	err      error
	ready    bool // it ended before the stream did
	panicked bool
	failed   bool // an attempt has, in a pool that retries
}

// An itemQueue has one link for each item, since every pointer is work for the garbage collector.
type itemQueue[T, R any] struct{ front, back *item[T, R] }

func (q *itemQueue[T, R]) push(it *item[T, R]) {
	if q.front == nil {
		q.front = it
	} else {
		q.back.next = it
	}
	q.back = it
}

func (q *itemQueue[T, R]) pop() *item[T, R] {
	it := q.front
	q.front, it.next = it.next, nil
	if q.front == nil {
		q.back = nil
	}
	return it
}

// dropBack removes the last item, and takes a step for each.
func (q *itemQueue[T, R]) dropBack() {
	var rest itemQueue[T, R]
	for q.front != q.back {
		rest.push(q.pop())
	}
	*q = rest
}

func (it *item[T, R]) Run() (extra int, err error) {
	s := it.stream
	it.out, err = s.fn(&it.job, it.in)
	if err != nil && !it.failed && s.retries() {
		s.mu.Lock()
		it.failed = true
		s.failed++
		s.unlock()
	}
	return 0, err
}

func (it *item[T, R]) Failed(o task.Outcome) {
	if it.stream.delivery == VerdictOnly {
		it.stream.fail(o)
	}
}

func (it *item[T, R]) Finish(o task.Outcome) (endLoans bool) {
	s := it.stream
	var none T
	it.in = none
	if o.Err != nil {
		it.err, it.panicked = o.Err, o.Panicked()
		if s.delivery == VerdictOnly || !o.Echo {
			s.finish(o)
		}
	}
	ready := !s.batch.Over() && !o.Skipped()
	s.mu.Lock()
	it.ready = ready
	if it.failed {
		s.failed--
	}
	switch s.delivery {
	case VerdictOnly:
		s.inFlight--
		s.taken++
	case FinishOrder:
		s.items.push(it)
	}
	endLoans = s.last && s.batch.Owner() != nil && s.resultReadyLocked()
	s.unlock()
	return endLoans
}

// result returns the item's result and lets go of it: its slab may live on.
func (it *item[T, R]) result() (out R, err error) {
	out, it.out = it.out, out
	err, it.err = it.err, nil
	return out, err
}

func (s *stream[T, R]) resultReadyLocked() bool {
	front := s.items.front
	return front != nil && front.ready
}

// fullLocked reports whether the feeder must wait. An item that waits for a retry takes no place in
// the window. Results in order pile up behind it, so then only the largest window bounds them.
func (s *stream[T, R]) fullLocked() bool {
	if s.failed > 0 && s.delivery == InputOrder {
		return s.inFlight >= maxWindow
	}
	return s.inFlight >= min(s.window+s.failed, maxWindow)
}

// unlock gives up s.mu, and wakes whoever the holder has let go on.
func (s *stream[T, R]) unlock() {
	if !s.feeder.asleep && !s.looper.asleep {
		s.mu.Unlock()
		return
	}
	feed := s.feeder.asleep && !s.fullLocked()
	loop := s.looper.asleep && (s.resultReadyLocked() || s.inFlight == 0 && (s.fed || s.alerts > 0))
	s.unlockAndWake(feed, loop)
}

func (s *stream[T, R]) unlockAndWake(feed, loop bool) {
	s.feeder.asleep = s.feeder.asleep && !feed
	s.looper.asleep = s.looper.asleep && !loop
	s.mu.Unlock()
	if feed {
		s.feeder.cond.Signal()
	}
	if loop {
		s.looper.cond.Signal()
	}
}

// alert wakes the feeder and the loop, to see that the batch has ended or the pool is closing.
func (s *stream[T, R]) alert() {
	s.mu.Lock()
	s.alerts++
	s.unlockAndWake(true, true)
}

// wakeLoop has the loop look again, since there is another stage to lend to.
func (s *stream[T, R]) wakeLoop() {
	s.mu.Lock()
	s.unlockAndWake(false, true)
}

// Stream runs fn on p for each value of in, and yields the results. It returns the error that cut
// the stream short.
func Stream[T, R any](ctx context.Context, p Pool, in iter.Seq2[T, error], fn func(context.Context, T) (R, error), d Delivery, yield func(R, error) bool) (err error) {
	next := inletOf(yield)
	s := &stream[T, R]{ctx: ctx, fn: fn, delivery: d, last: next == nil}
	s.feeder.cond.L, s.looper.cond.L = &s.mu, &s.mu
	s.batch.Begin(ctx, p.Home(), task.Options{OneCall: true, Paced: true, Notify: s.alert})
	s.inlet.count, s.inlet.chain = &s.batch, &chain{grown: s.wakeLoop}
	s.resize()

	if next != nil {
		if !next.attach(func() { s.batch.Cancel(nil) }) {
			return s.end(nil)
		}
		defer next.detach()
		s.inlet.chain = next.chain
	}
	s.inlet.add(&s.batch)
	defer s.inlet.remove(&s.batch)
	var taken results[T, R]
	defer func() { // on a panic in the loop's body too
		if failure := s.end(taken.items[taken.yielded:]); failure != nil && d == VerdictOnly {
			err = failure
		}
	}()
	go s.feedAll(in)
	return s.loop(&taken, yield)
}

// results are the items that the loop has taken.
type results[T, R any] struct {
	items   []*item[T, R]
	yielded int
}

func (s *stream[T, R]) loop(taken *results[T, R], yield func(R, error) bool) error {
	for done := s.batch.Base().Done(); ; {
		clear(taken.items)
		taken.items, taken.yielded = s.take(taken.items[:0]), 0
		if len(taken.items) == 0 {
			if over, err := s.awaitResult(); over {
				return err
			}
		}
		for _, it := range taken.items {
			if done != nil && task.IsClosed(done) {
				return s.batch.Err()
			}
			taken.yielded++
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
	for s.resultReadyLocked() {
		s.inFlight--
		s.taken++
		taken = append(taken, s.items.pop())
	}
	return taken
}

// awaitResult returns when a result may be ready, or the stream is over.
func (s *stream[T, R]) awaitResult() (over bool, err error) {
	for checked, refused := 0, false; ; refused = s.batch.View().Refuses {
		s.mu.Lock()
		switch {
		case s.resultReadyLocked():
		case s.inFlight == 0 && s.fed:
			over, err, s.feedPanic = true, s.feedErr, nil
		case s.batch.Over():
			s.mu.Unlock()
			return true, s.batch.Err()
		case s.inFlight == 0 && refused:
			over, err = true, task.ErrClosed // without waiting for input that could only be refused
		case s.inFlight == 0 && checked != s.alerts:
			checked = s.alerts
			s.mu.Unlock()
			continue
		default:
			s.sleepLocked()
		}
		s.mu.Unlock()
		return over, err
	}
}

// sleepLocked is the loop's wait. If the loop is a task's, that lends its places to every stage meanwhile.
func (s *stream[T, R]) sleepLocked() {
	if !s.last || !s.inlet.nested() {
		s.looper.sleepLocked()
		return
	}
	s.looper.asleep = true
	s.mu.Unlock()
	endLoans := s.lend()
	s.mu.Lock()
	if s.looper.asleep {
		s.looper.sleepLocked()
	}
	s.mu.Unlock()
	endLoans()
	s.mu.Lock()
}

func (s *stream[T, R]) lend() (end func()) {
	if !s.last {
		return func() {}
	}
	return s.inlet.lend()
}

// end cancels what is left and waits for it. Panics that the loop has not seen, among them those
// in rest, go to the error handler.
func (s *stream[T, R]) end(rest []*item[T, R]) error {
	s.batch.Cancel(nil)
	s.inlet.close()
	endLoans := s.lend()
	err := s.conclude(false)
	endLoans()

	s.mu.Lock()
	for it := s.items.front; it != nil; it = it.next {
		rest = append(rest, it)
	}
	feedPanic := s.feedPanic
	s.ended = true
	s.mu.Unlock()
	if feedPanic != nil {
		s.batch.Home().Report(feedPanic)
	}
	for _, it := range rest {
		if it.panicked {
			s.batch.Home().Report(it.err)
		}
	}
	return err
}
