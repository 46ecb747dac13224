package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// An intake holds the tasks that one worker has fetched, from their arrival until
// the servers are told how they ended, and keeps up their leases.
//
// The pool is given turns rather than tasks: a turn runs whichever task has waited
// longest. A task can thus be given back at any time, though nothing can be taken
// out of a pool's queue.
type intake struct {
	store  *store
	fail   func(error)
	sub    *nats.Subscription
	demand chan struct{} // more tasks wait than the pool has turns
	active sync.WaitGroup

	mu      sync.Mutex
	held    map[uint64]*delivery // waiting or running, by sequence number
	waiting []*delivery
	running int
	turns   int // in the pool, and not started
	limit   int // the pool's
	window  window
	puller  puller

	closed   bool
	isolated bool          // a suspect is running, or about to
	alone    chan struct{} // closed when it is the last one running

	ticks    int
	silence  int // ticks since the servers' last good answer
	renewed  time.Time
	anyReply string // a subject that reaches the servers' queue of answers
}

// startIntake starts to fetch. It calls fail if the queue goes away.
func startIntake(s *store, limit int, fail func(error)) (_ *intake, err error) {
	in := &intake{
		store: s, fail: fail, limit: limit,
		demand: make(chan struct{}, 1),
		held:   make(map[uint64]*delivery),
		window: window{reach: 1},
		puller: newPuller(s),
	}
	if in.sub, err = s.conn.Subscribe(in.puller.inbox+"*", in.receive); err != nil {
		return nil, err
	}
	// The window is the bound. The connection's own would drop large tasks.
	if err := in.sub.SetPendingLimits(-1, -1); err != nil {
		return nil, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.refill()
	return in, nil
}

// refill, like every method that does not take the lock, needs it held.
func (in *intake) refill() {
	if in.closed || in.isolated {
		return
	}
	now := time.Now()
	if n := in.window.shortfall(now, max(in.limit-in.running, 0), len(in.waiting)+in.puller.owed); n > 0 {
		in.puller.request(now, n)
	}
}

func (in *intake) receive(msg *nats.Msg) {
	d, err := newDelivery(msg)
	in.mu.Lock()
	defer in.mu.Unlock()
	if err != nil {
		in.status(msg)
		return
	}
	in.silence, in.anyReply = 0, msg.Reply
	in.puller.received()
	// A task that is held already had its lease run out in an outage. The first
	// delivery's answer will do for both.
	if in.held[d.seq] == nil {
		d.arrived = in.ticks
		in.held[d.seq] = d
		in.waiting = append(in.waiting, d)
	}
	switch {
	case in.closed: // close gives it back
	case in.isolated:
		in.releaseWaiting(len(in.waiting))
	case len(in.waiting) > in.turns:
		select {
		case in.demand <- struct{}{}:
		default:
		}
	}
	in.refill()
}

// status deals with the end of a pull request. Unless that was in good order, the
// next is left to a tick, so that a server in trouble is not flooded.
func (in *intake) status(msg *nats.Msg) {
	switch {
	case msg.Header.Get("Description") == "Consumer Deleted":
		in.fail(errDeleted)
	case in.puller.ended(msg):
		in.silence = 0
		in.refill()
	}
}

// needTurn reports whether the pool needs another turn, and counts it as given.
func (in *intake) needTurn() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed || len(in.waiting) <= in.turns {
		return false
	}
	in.turns++
	return true
}

// start uses up a turn, and returns the task to run, if one waits. The caller must
// then call end.
func (in *intake) start() *delivery {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.turns--
	if in.closed || len(in.waiting) == 0 {
		return nil
	}
	d := in.pop()
	in.running++
	in.active.Add(1)
	in.window.started(len(in.waiting))
	in.refill()
	return d
}

func (in *intake) pop() *delivery {
	d := in.waiting[0]
	in.waiting[0] = nil
	in.waiting = in.waiting[1:]
	return d
}

// drop stops renewing a lease. It comes before the last word on a task, since a
// renewal after that would replace a back-off with the lease.
func (in *intake) drop(d *delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.held, d.seq)
}

// acknowledge is drop for a task that is done, when nothing hangs on the answer.
func (in *intake) acknowledge(d *delivery) {
	in.store.say(d.msg.Reply, sayDone)
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.held, d.seq)
	in.puller.behind = d.msg.Reply
}

func (in *intake) end() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.running--
	in.active.Done()
	in.signalAlone()
	in.refill()
}

// releaseWaiting gives back the n tasks that have waited longest.
func (in *intake) releaseWaiting(n int) {
	for range n {
		d := in.pop()
		delete(in.held, d.seq)
		in.store.say(d.msg.Reply, sayReleased)
	}
}

// close stops fetching, gives back the tasks that wait, and returns when the
// running ones have ended and the servers know of it all.
func (in *intake) close() error {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()

	// Unsubscribe first, or the tasks would come straight back here.
	in.unsubscribe()
	in.mu.Lock()
	in.releaseWaiting(len(in.waiting))
	reply := in.anyReply
	in.mu.Unlock()

	in.active.Wait()
	if reply == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return in.store.confirm(ctx, reply, sayNothing)
}

// unsubscribe returns once the tasks that were on their way have been received.
func (in *intake) unsubscribe() {
	drained := make(chan struct{})
	in.sub.SetClosedHandler(func(string) { close(drained) })
	if in.store.conn.IsConnected() && in.sub.Drain() == nil {
		select {
		case <-drained:
			return
		case <-time.After(requestTimeout):
		}
	}
	_ = in.sub.Unsubscribe() // it fails only if that is done
}
