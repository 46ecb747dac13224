package engine

import (
	"time"

	"github.com/workpool/workpool/internal/sched"
)

// attempt returns the number of the attempt that en is about to make.
func (en *entry[T]) attempt() int {
	if en.rare == nil {
		return 1
	}
	return en.rare.attempts + 1
}

// delayRetry has the task in hand tried again later. If it has been cancelled or stopped since
// it failed, that failure is final, and delayRetry gives up the lock to announce it.
func (w *worker[T]) delayRetry() bool {
	e, n, en := w.engine, w.node, w.entry
	if en == nil && w.isJob() {
		en = e.running(w.job)
	}
	if n.stopped() || w.isJob() && w.job.scope.source.Over() {
		e.unlock()
		w.announceFailure()
		e.lock()
		return false
	}
	if en == nil {
		en = e.agedEntry(n, w.slot, sched.Age{})
	}
	if w.entry == nil {
		en.item.Age = queueAge(w.reader.Position())
	}
	e.delay(en, w.outcome, w.delay)
	return true
}

// delay takes the permit of en, whose attempt has failed, and queues it again after d. Meanwhile
// it keeps its room, and its turn under a key.
func (e *engine[T]) delay(en *entry[T], o Outcome, d time.Duration) {
	r, n := en.more(), en.node
	e.leaveSeats(en)
	n.quota.Retry(o.Result)
	n.addDelayed(1)
	if r.attempts++; en.isJob() {
		en.job.more().retries.Add(1)
	}
	en.state, r.lastErr = delayed, o.Err
	en.joinBatch()
	n.more().aside.PushBack(&r.inAside, en)

	e.callAt(&r.timer, e.in(d), func() {
		if e.unschedule(en); e.sampled() {
			if en.sample == nil {
				en.sample = new(sample)
			}
			en.sample.weight, en.sample.accepted = 1, e.now()
		}
		e.rankRetry(en)
		e.schedule(en, false)
		e.update(n)
	})
	e.update(n)
}

// keysTurn is the depth at which a retry goes before the nested work that waits for its key.
const keysTurn = 1 << 20

// rankRetry nests en, which is about to be scheduled again, in the tasks that have begun to wait
// for it while it ran.
func (e *engine[T]) rankRetry(en *entry[T]) {
	for _, d := range en.rare.waiters {
		if waiter := e.waiterOf(d); waiter != nil {
			en.nestIn(waiter)
		}
	}
	if e.nestInWatchers(en); en.node.nearestKey() != nil {
		en.item.Class, en.item.Depth = sched.Nested, max(en.item.Depth, keysTurn)
	}
}

func (en *entry[T]) endDelay() {
	stopTimer(&en.rare.timer)
	en.node.addDelayed(-1)
}

func (n *node[T]) addDelayed(delta int) {
	for ; n != nil; n = n.parent {
		if n.delayed += delta; n.key != nil {
			n.quota.AddSeats(delta)
		}
	}
}
