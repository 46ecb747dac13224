package engine

import "github.com/workpool/workpool/internal/sched"

// lendFor lends the permit of w's lender until w is signalled, if that task is running.
func (e *engine[T]) lendFor(w *waiter[T]) {
	if w.lender == nil || w.signalled {
		return
	}
	en := e.running(w.lender)
	if en == nil {
		return
	}
	r := en.more()
	w.lent, w.attempt = true, w.lender.retries()
	if r.waits++; en.state == running {
		en.state = lending
		en.node.quota.Lend()
		en.updateSeats()
		e.update(en.node)
	}
}

// currentWait returns a Wait that lasts until en, which is lending, can go on.
func (en *entry[T]) currentWait() *Wait {
	if en.rare.wait == nil {
		en.rare.wait = new(Wait)
	}
	return en.rare.wait
}

func (en *entry[T]) endWait() {
	if r := en.rare; r.wait != nil {
		r.wait.End()
		r.wait = nil
	}
}

// reacquireFor wakes w, whose wait is over, once its lender has its permit back. While other
// goroutines still wait through the same context the permit stays lent, since their work may
// need it, and w goes on at once.
func (e *engine[T]) reacquireFor(w *waiter[T]) {
	en := e.running(w.lender)
	switch {
	case en == nil || w.attempt != w.lender.retries():
		e.wake(w)
	case en.rare.waits > 1:
		en.endWait()
		en.rare.waits--
		e.wake(w)
	default:
		en.endWait()
		en.state, en.rare.resumer, en.item.Class = resuming, w, sched.Resuming
		en.updateSeats()
		en.node.lane.Push(&en.item)
	}
}

// resume ends the wait of en's resumer, now that there is a permit for it.
func (e *engine[T]) resume(en *entry[T]) {
	e.wakeResumer(en)
	if en.rare.waits--; en.rare.waits == 0 {
		en.state = running
		en.node.quota.Reacquire()
	}
	en.updateSeats()
	e.update(en.node)
}

func (e *engine[T]) wakeResumer(en *entry[T]) {
	en.node.lane.Remove(&en.item)
	e.wake(en.rare.resumer)
	en.state, en.rare.resumer, en.item.Class = lending, nil, sched.Nested
	if en.item.Depth == 0 {
		en.item.Class = sched.Outside
	}
}

// stopLending counts en as running, since its attempt has ended. Goroutines that it has left
// waiting go on without it.
func (e *engine[T]) stopLending(en *entry[T]) {
	if en.endWait(); en.state == resuming {
		e.wakeResumer(en)
	}
	if en.state == lending {
		en.state, en.rare.waits = running, 0
		en.node.quota.Reacquire()
	}
}
