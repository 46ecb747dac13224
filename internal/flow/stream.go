package flow

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/cancel"
	"github.com/workpool/workpool/internal/engine"
	"github.com/workpool/workpool/internal/quota"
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
	lender   *job // the task whose loop this is, or nil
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
	resized   time.Duration   // when it was last called,
	taken     int             // and the results taken since
	fed       bool            // the feeder will add no more,
	feedErr   error           // for this reason
	feedPanic error           // the input's, until the loop has yielded it
	alerts    int             // times that the batch has ended or the pool begun to close
	ended     bool

	feeder, looper waitList
}

type item[T, R any] struct {
	job      job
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
	if q.front, it.next = it.next, nil; q.front == nil {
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
	if it.out, err = s.fn(&it.job, it.in); err != nil && !it.failed && s.batch.Retries() {
		s.mu.Lock()
		it.failed = true
		s.failed++
		s.unlock()
	}
	return 0, err
}

func (it *item[T, R]) Failed(o engine.Outcome) {
	if it.stream.delivery == VerdictOnly {
		it.stream.fail(o)
	}
}

func (it *item[T, R]) Finish(o engine.Outcome) wakeups {
	s := it.stream
	var none T
	if it.in = none; o.Err != nil {
		if it.err, it.panicked = o.Err, o.Panicked(); s.delivery == VerdictOnly || !o.Echo {
			s.finish(o)
		}
	}
	ready := !s.batch.Over() && o.Result != quota.Skipped
	s.mu.Lock()
	if it.ready = ready; it.failed {
		s.failed--
	}
	switch s.delivery {
	case VerdictOnly:
		s.inFlight--
		s.taken++
	case FinishOrder:
		s.items.push(it)
	}
	wake := s.dueLocked()
	s.mu.Unlock()
	return wake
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

// dueLocked returns the feeder and the loop, if they are asleep and can go on.
func (s *stream[T, R]) dueLocked() (wake wakeups) {
	if !s.feeder.Empty() && !s.fullLocked() {
		s.feeder.Take(&wake)
	}
	if !s.looper.Empty() && (s.resultReadyLocked() || s.inFlight == 0 && (s.fed || s.alerts > 0)) {
		s.looper.Take(&wake)
	}
	return wake
}

// unlock gives up s.mu, and wakes whoever the holder has let go on.
func (s *stream[T, R]) unlock() {
	if s.feeder.Empty() && s.looper.Empty() {
		s.mu.Unlock()
		return
	}
	wake := s.dueLocked()
	s.mu.Unlock()
	s.batch.Wake(wake)
}

// alert wakes the feeder and the loop, to see that the batch has ended or the pool is closing.
func (s *stream[T, R]) alert() {
	var wake wakeups
	s.mu.Lock()
	s.alerts++
	s.feeder.Take(&wake)
	s.looper.Take(&wake)
	s.mu.Unlock()
	s.batch.Wake(wake)
}

// Stream runs fn on p for each value of in, and yields the results. It returns the error that cut
// the stream short.
func Stream[T, R any](ctx context.Context, p *pool, in iter.Seq2[T, error], fn func(context.Context, T) (R, error), d Delivery, yield func(R, error) bool) (err error) {
	s := &stream[T, R]{ctx: ctx, fn: fn, delivery: d}
	s.batch.Begin(ctx, p, engine.Options{OneCall: true, Notify: s.alert})
	s.lender = s.batch.Owner()
	s.inlet.owner, s.inlet.count = s.lender, &s.batch
	s.resize()

	if next := inletOf(yield); next != nil {
		if !next.attach(func() { s.batch.Cancel(nil) }) {
			return s.end(nil)
		}
		defer next.detach()
		if s.lender == next.owner { // this loop runs on a feeder, and only the last is the task's
			s.lender = nil
		}
	}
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
	for done := s.batch.BaseDone(); ; {
		clear(taken.items)
		if taken.items, taken.yielded = s.take(taken.items[:0]), 0; len(taken.items) == 0 {
			if over, err := s.awaitResult(); over {
				return err
			}
		}
		for _, it := range taken.items {
			if done != nil && cancel.IsClosed(done) {
				return s.batch.Err()
			}
			if taken.yielded++; !yield(it.result()) {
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
			over, err = true, engine.ErrClosed // without waiting for input that could only be refused
		case s.inFlight == 0 && checked != s.alerts:
			checked = s.alerts
			s.mu.Unlock()
			continue
		default:
			s.batch.Sleep(&s.looper, &s.mu, s.lender, nil)
		}
		s.mu.Unlock()
		return over, err
	}
}

// end cancels what is left and waits for it. Panics that the loop has not seen, among them those
// in rest, go to the error handler.
func (s *stream[T, R]) end(rest []*item[T, R]) error {
	s.batch.Cancel(nil)
	s.inlet.close()
	err := s.conclude(s.lender)

	s.mu.Lock()
	for it := s.items.front; it != nil; it = it.next {
		rest = append(rest, it)
	}
	feedPanic := s.feedPanic
	s.ended = true
	s.mu.Unlock()
	if feedPanic != nil {
		s.batch.Report(feedPanic)
	}
	for _, it := range rest {
		if it.panicked {
			s.batch.Report(it.err)
		}
	}
	return err
}
