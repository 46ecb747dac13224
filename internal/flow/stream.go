package flow

import (
	"context"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A stream is one run of a loop over Map or its kin. A feeder goroutine submits the input
// (feed.go), and the loop's goroutine takes the results.
type stream[T, R any] struct {
	Stage[T, R]
	ctx       context.Context
	cost      int64       // of each job, if its items have none
	most      int64       // its least budget
	top       *admit.Node // its highest budget, or nil
	account   *account    // or nil
	next      *inlet      // of the stage that it feeds, or nil if its loop is the user's
	inlet     inlet
	discarder discarder[R]
	drained   bool // the loop has had every item
	trial

	slab []item[T, R] // the feeder's: items are allocated several at a time
	used int
	_    [64]byte

	mu             sync.Mutex
	items          itemQueue[T, R] // in the order of delivery
	inFlight       int             // read, and not yet taken by the loop
	window         int             // the bound on that
	unfinished     int             // of those, the ones whose job has not ended
	taken          int             // results, since resize was last called,
	resized        time.Time       // which was then
	slack          int             // see resize
	spare          int64           // of most, what its items have not asked for; see awaitCost
	wanted, parked int64           // by the feeder's next item; in batches
	fed            bool            // the feeder will add no more,
	feedErr        error           // for this reason
	feedPanic      error           // the input's, until the loop has yielded it
	alerts         int             // times that the batch has ended or the pool begun to close
	leaving        bool            // the loop has ended,
	ended          bool            // and so have the jobs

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

func (s *stream[T, R]) resultReadyLocked() bool {
	front := s.items.front
	return front != nil && front.ready
}

// fullLocked reports whether the feeder must wait.
func (s *stream[T, R]) fullLocked() bool { return s.inFlight >= s.window || s.wanted > s.spare }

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
			if it.receipt == nil && s.Discard == nil {
				if !yield(it.clear()) {
					return nil
				}
			} else if !it.deliver(yield) {
				return nil
			}
			if s.Window > 0 {
				s.mu.Lock()
				s.inFlight--
				s.unlock()
			}
		}
	}
}

// take adds to taken, which is empty, the results that are ready. They leave the window now, unless that is the user's.
func (s *stream[T, R]) take(taken []*item[T, R]) []*item[T, R] {
	s.mu.Lock()
	defer s.unlock()
	for s.resultReadyLocked() {
		taken = append(taken, s.items.pop())
	}
	if s.Window == 0 {
		s.inFlight -= len(taken)
		s.taken += len(taken)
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
			over, err, s.feedPanic, s.drained = true, s.feedErr, nil, true
		case s.batch.Over():
			s.mu.Unlock()
			return true, s.batch.Err()
		case s.inFlight == 0 && refused:
			over, err, s.drained = true, task.ErrClosed, true // without waiting for input that could only be refused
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
	if s.next != nil || !s.inlet.nested() {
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
	if s.next != nil {
		return func() {}
	}
	return s.inlet.lend()
}
