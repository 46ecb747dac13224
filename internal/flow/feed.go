package flow

import (
	"errors"
	"iter"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

const (
	slabSize  = 15 // so that small items and their header fit in 2 kB
	maxWindow = 1 << 16

	minSlack  = 16
	maxSlack  = 512
	quickItem = 2 * time.Microsecond
)

// resize sets how many items s keeps in flight: twice the limit, so that one slow item does not
// idle the workers, and some slack. The slack grows while items prove quick, so that they move in
// batches and few of them pay for a wake-up.
func (s *stream[T, R]) resize() {
	v, now := s.batch.View(), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.resized) < time.Duration(s.taken)*quickItem {
		s.slack = min(2*s.slack, maxSlack)
	} else {
		s.slack = max(s.slack/2, minSlack)
	}
	s.resized, s.taken = now, 0
	s.window = min(2*min(v.Limit, maxWindow)+min(v.QueueSize, s.slack), maxWindow)
	if s.Window > 0 {
		s.window = s.Window
	}
	if v.Closed {
		s.alerts = max(s.alerts, 1)
	}
}

// feedAll is the feeder's goroutine.
func (s *stream[T, R]) feedAll(in iter.Seq2[T, error]) {
	s.batch.Home().Catch.Guard(func() {
		var err error
		read(&s.inlet, in, func(v T, inErr error) bool {
			if err == nil {
				err = s.feed(v, inErr)
			}
			if err != nil && s.inlet.isAttached() {
				s.awaitEnd(err)
			}
			return err == nil
		})
		s.endFeed(err, nil)
	}, func(pe error) { s.endFeed(pe, pe) })
}

// feed adds one input, and waits until the window has space for another.
func (s *stream[T, R]) feed(v T, inErr error) error {
	if inErr != nil && errors.Is(inErr, task.ErrClosed) && s.batch.View().Refuses {
		return inErr // one last error serves both stages
	}
	cost := admit.Cost{Amount: s.cost}
	if s.Cost != nil && inErr == nil {
		cost.Amount = s.Cost(v)
	}
	it := s.newItem(v)
	if cost.Amount != 0 && inErr == nil {
		inErr = s.batch.Home().CheckCost(cost.Amount)
	}
	if inErr != nil && !s.Delivery.yields() {
		s.fail(task.Refused(inErr))
		return inErr
	}
	if inErr != nil {
		it.err, it.ready = inErr, true
	} else if it.receipt != nil || s.account != nil {
		s.chargeFor(it, &cost)
	}

	s.mu.Lock()
	if s.leaving {
		s.mu.Unlock()
		it.receipt.settle()
		return task.ErrBatchClosed
	}
	s.inFlight++
	if inErr == nil {
		s.unfinished++
	}
	if s.Delivery == InputOrder || inErr != nil {
		s.items.push(it)
	}
	full := s.fullLocked()
	s.unlock()

	if inErr == nil {
		if err := s.batch.Add(&task.Request{Ctx: s.ctx, Cost: cost}, func(bool) (*task.Job, task.Work) { return &it.job, it }); err != nil {
			return s.retract(it, err)
		}
	}
	for full && !s.batch.Over() {
		full = s.awaitSpace()
	}
	if s.batch.Over() {
		return s.batch.Err()
	}
	return nil
}

// newItem returns an item for v, with the receipt that came with it.
func (s *stream[T, R]) newItem(v T) *item[T, R] {
	if s.used == len(s.slab) {
		s.slab, s.used = make([]item[T, R], slabSize), 0
	}
	it := &s.slab[s.used]
	s.used++
	it.stream, it.in = s, v
	if s.inlet.incoming != nil {
		it.receipt = s.inlet.receive()
	}
	return it
}

// chargeFor names the keeper of the cost of it. If it has no cost, that is one who keeps a cost for its sake.
func (s *stream[T, R]) chargeFor(it *item[T, R], cost *admit.Cost) {
	switch {
	case s.account != nil:
		it.receipt = it.receipt.or()
		it.receipt.due, cost.Keeper = cost.Amount, s.account.keeper
		s.awaitCost(cost.Amount)
	case cost.Amount == 0:
		cost.Keeper = it.receipt.keeperIn(s.batch.Node)
	}
}

// awaitCost returns when the items of s would fit in its budget with one more of that cost, or s has ended. Sooner,
// that item could only wait for the loop, and would hold back the pool's other tasks meanwhile: perhaps those that
// the loop waits for.
func (s *stream[T, R]) awaitCost(cost int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cost > s.spare {
		s.wanted = cost
		s.mu.Unlock()
		s.adjust(0, 0)
		s.mu.Lock()
	}
	for cost > s.spare && !s.leaving && !s.batch.Over() {
		s.feeder.sleepLocked()
	}
	s.wanted = 0
	s.spare -= cost
}

// adjust follows a change to the costs of s. If the feeder waits, and batches have them all, those must yield.
func (s *stream[T, R]) adjust(released, parked int64) {
	s.mu.Lock()
	s.spare += released
	s.parked += parked
	starved := s.wanted > s.spare && s.parked >= s.most-s.spare
	s.unlock()
	if starved {
		s.account.Wake()
	}
}

// retract takes back an item that the pool refused, which ends the input.
func (s *stream[T, R]) retract(it *item[T, R], err error) error {
	if err == task.ErrBatchClosed { //nolint:errorlint // it is never wrapped
		return err // nothing is owed for the item, or the stage before would have kept the batch open
	}
	defer s.batch.Leave()
	it.receipt.settle()
	s.mu.Lock()
	defer s.unlock()
	s.inFlight--
	s.unfinished--
	if s.items.back == it {
		s.items.dropBack()
	}
	s.fed, s.feedErr = true, err
	return err
}

// awaitSpace sleeps if the window is full, and reports whether it still is.
func (s *stream[T, R]) awaitSpace() (full bool) {
	s.resize()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fullLocked() && !s.batch.Over() && !s.leaving {
		s.feeder.sleepLocked()
	}
	return s.fullLocked() && !s.leaving
}

// awaitEnd ends the input with err, but does not yet leave the stage before. That would end the contexts of the
// results that s is still working on.
func (s *stream[T, R]) awaitEnd(err error) {
	s.endFeed(err, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.leaving && !s.batch.Over() {
		s.feeder.sleepLocked()
	}
}

// endFeed tells the loop that no more input will come. If the input panicked, pe says so.
func (s *stream[T, R]) endFeed(err, pe error) {
	s.mu.Lock()
	s.fed, s.feedErr, s.feedPanic = true, err, pe
	unheard := s.ended && pe != nil
	s.unlock()
	if unheard {
		s.batch.Home().Report(pe)
	}
}
