package flow

import "github.com/workpool/workpool/internal/task"

// An item is a value on its way through one stream.
type item[T, R any] struct {
	job       task.Job
	stream    *stream[T, R]
	next      *item[T, R] // in its stream's items
	receipt   *receipt    // or nil
	in        T
	out       R
	err       error
	ready     bool // it ended before the stream did
	succeeded bool
	panicked  bool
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
	it.receipt.use()
	it.out, err = it.stream.Fn(&it.job, it.in)
	return 0, err
}

func (it *item[T, R]) Func() any { return it.stream.named() }

func (it *item[T, R]) Failed(o task.Outcome) {
	if !it.stream.Delivery.yields() {
		it.stream.fail(o)
	}
}

func (it *item[T, R]) Finish(o task.Outcome) (endLoans bool) {
	s := it.stream
	var none T
	it.in, it.succeeded = none, o.Err == nil
	if o.Err != nil {
		it.err, it.panicked = o.Err, o.Panicked()
		if !s.Delivery.yields() || !o.Alone && (!o.Echo || o.Retried) {
			s.finish(o)
		}
	}
	ready := !s.batch.Over() && (!o.Skipped() || o.Alone)
	s.mu.Lock()
	if s.account != nil && o.Skipped() { // the pool has refunded it
		s.spare += it.receipt.due
	} else if s.account != nil {
		it.receipt.keep(keptCost{s.account, it.receipt.due})
	}
	it.ready = ready
	s.unfinished--
	switch s.Delivery {
	case InputOrder:
	case FinishOrder:
		s.items.push(it)
	default:
		s.inFlight--
		s.taken++
	}
	endLoans = s.next == nil && s.batch.Owner() != nil && s.resultReadyLocked()
	s.unlock()
	return endLoans
}

// clear returns the item's result and lets go of it: its slab may live on.
func (it *item[T, R]) clear() (out R, err error) {
	out, it.out = it.out, out
	err, it.err = it.err, nil
	return out, err
}

// deliver yields the result of an item that has a receipt, or may need one.
func (it *item[T, R]) deliver(yield func(R, error) bool) bool {
	s, r := it.stream, it.receipt
	out, err := it.clear()
	it.receipt = nil
	r.discard() // its input, if it was refused
	if it.succeeded && s.Discard != nil && s.next != nil {
		r = r.or()
		r.discards = append(r.discards, func() { s.discarder.discard(out) })
	}
	return pass(s.next, r, out, err, yield)
}
