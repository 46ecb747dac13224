package engine

import (
	"context"

	"github.com/workpool/workpool/internal/sched"
)

// Prompt starts.
//
// A job whose context ends must leave at once, behind a backlog or a pause too. Watching the context
// for that costs a fifth of a call, and is for nothing while the root has a free permit: a worker
// reaches the job in a moment, and skips it. So the engine may promise prompt starts, and a job that
// is pushed into the queue meanwhile has nobody watch its context. When the root runs out of
// permits, the engine takes the promise back, and tells each job in the queue that it is delayed.
//
// The two sides meet as they do on needsWake. The submitter publishes its job and then loads the
// promise; the lock's holder withdraws the promise and then looks at the queue.

// The states of the promise. It is made only on request, so a pool that has no use for it does not
// look through its queue.
const (
	unpromised uint32 = iota
	requested
	promised
)

// startsPromptly reports whether a job that has just been pushed will start at once, or else be told.
func (e *engine[T]) startsPromptly() bool {
	state := e.promise.Load()
	if state == unpromised {
		e.promise.CompareAndSwap(unpromised, requested)
	}
	return state == promised
}

// reviewPromise follows the update of the root. The promise is made only while every task in the queue
// has a permit waiting, so those that are looked at later are paid for by as many starts.
func (e *engine[T]) reviewPromise() {
	r := e.root
	switch free := r.lane.Admits() == sched.Outside && r.throttle == nil; {
	case e.promise.Load() == requested:
		if free && e.queued() <= r.quota.FreePermits() {
			e.promise.Store(promised)
		}
	case !free:
		e.promise.Store(unpromised)
		e.freezeQueue()
		for s := range e.queue.Values(e.head, e.tail) {
			if s.isJob() {
				e.noteDelay(s.job)
			}
		}
	}
}

// A CallWork is the Work of a [Pool.Call].
type CallWork[T any] interface {
	Work[T]

	// Delayed says that the job may not start promptly, so its caller has to watch the context. It is
	// called under the lock, any number of times, and returns whom to wake.
	Delayed() Wakeups[T]
}

// noteDelay sees to it that someone watches the context of j, which has not started.
func (e *engine[T]) noteDelay(j *Job[T]) {
	if b := j.scope.batch; b != nil {
		if b.takeWatch() {
			go b.watchBase() // which runs users' code
		}
	} else if call, ok := j.work.(CallWork[T]); ok {
		e.signalAll(call.Delayed())
	}
}

// pushed follows the push of a job of b without the lock.
func (b *Batch[T]) pushed() {
	if b.engine.pushed(); b.unwatched.Load() && !b.engine.startsPromptly() {
		b.watchNow()
	}
}

// watchNow has b swept when its context ends, unless that has been seen to.
func (b *Batch[T]) watchNow() {
	if b.takeWatch() {
		b.watchBase()
	}
}

// takeWatch reports whether the caller is the one to call watchBase.
func (b *Batch[T]) takeWatch() bool { return b.unwatched.Load() && b.unwatched.Swap(false) }

func (b *Batch[T]) watchBase() {
	stop := context.AfterFunc(b.source.Base().Context, b.sweep)
	b.mu.Lock()
	closed := b.closed
	if !closed {
		b.stopAfter = stop
	}
	if b.mu.Unlock(); closed {
		stop()
	}
}
