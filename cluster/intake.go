package cluster

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An intake holds the tasks that one worker has fetched, from their arrival until
// the servers are told how they ended, and keeps up their leases.
type intake struct {
	store  *store
	source part
	values context.Context // of Work's context, for the tickets; it outlasts every task
	load   func(*delivery) // for a task that has been delivered before, or has a key; it calls admit or end
	fail   func(error)
	sub    *nats.Subscription
	wake   chan struct{}  // tells dispatch that a task is ready
	active sync.WaitGroup // counts the deliveries that have not ended

	limited bool            // a task that the pool starts then waits for a shared limit
	helpers *sync.WaitGroup // the worker's

	mu         sync.Mutex
	held       map[uint64]*delivery // whose leases are renewed, by slot
	cancelled  map[uint64]int       // tasks that were cancelled lately, and at which tick
	ready      []*delivery          // oldest first
	dispatched []*delivery          // oldest first; some may have started since
	count      [ended + 1]int       // by state
	submitting *delivery            // dispatch is waiting for the pool to accept it
	tickets    []*ticket            // a free list
	limit      int                  // the pool's
	window     window
	puller     puller

	closed        bool
	unsubscribing bool     // a task that was released now would come straight back
	unreleased    []string // the reply subjects of tasks to release after that

	ticks    int
	ticked   [2]time.Time // the tick before last, and the last
	calm     int          // the tick before which it does not fetch
	silence  int          // ticks since the servers' last good answer
	renewed  time.Time
	anyReply string // a subject that reaches the servers' queue of acknowledgements
}

// start starts to fetch.
func (in *intake) start() (err error) {
	in.wake = make(chan struct{}, 1)
	in.held = make(map[uint64]*delivery)
	in.window = window{ceiling: 1, turns: in.source == turnsPart, since: time.Now()}
	in.cancelled = make(map[uint64]int)
	in.renewed = time.Now()
	in.ticked = [2]time.Time{in.renewed, in.renewed}
	in.puller = newPuller(in.store, in.source)
	if err := in.listen(in.values); err != nil {
		return err
	}
	if in.sub, err = in.store.conn.Subscribe(in.puller.inbox+"*", in.receive); err != nil {
		return err
	}
	// The window is the bound. The connection's own would drop large tasks.
	if err := in.sub.SetPendingLimits(-1, -1); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.refillLocked()
	return nil
}

func (in *intake) waitingLocked() int {
	return in.count[loading] + in.count[ready] + in.count[dispatched]
}

func (in *intake) refillLocked() {
	if in.closed || in.ticks < in.calm {
		return
	}
	fetched := in.puller.outstanding + in.waitingLocked()
	if n := in.window.shortfall(max(in.limit-in.count[running], 0), fetched); n > 0 {
		in.puller.request(n)
	}
}

func (in *intake) receive(msg *nats.Msg) {
	d := newDelivery(in.store, msg)
	if d != nil && in.source == turnsPart {
		in.store.beginTurn(d, msg)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if d == nil {
		in.statusLocked(msg)
		return
	}
	in.silence, in.anyReply = 0, d.reply
	in.puller.received()
	// If this process has been stopped, the task may have come long ago, and the last tick since.
	d.leased = in.ticked[0]
	switch earlier := in.held[d.slot]; {
	case earlier != nil:
		// Its lease ran out in an outage. One ack or nak serves both deliveries.
		earlier.leased, earlier.lapsed = d.leased, false
	case in.closed:
		in.releaseLocked(d)
	default:
		in.holdLocked(d)
	}
	in.refillLocked()
}

func (in *intake) holdLocked(d *delivery) {
	in.held[d.slot] = d
	in.count[loading]++
	in.active.Add(1)
	if d.redelivered || d.turn != nil {
		go in.load(d)
	} else {
		in.readyLocked(d)
	}
}

// statusLocked deals with the end of a pull request. After an error, the next request
// waits for a tick, so that a server in trouble is not flooded.
func (in *intake) statusLocked(msg *nats.Msg) {
	switch {
	case msg.Header.Get("Description") == "Consumer Deleted":
		in.fail(errDeleted)
	case in.puller.ended(msg):
		in.silence = 0
		in.refillLocked()
	}
}

func (in *intake) setStateLocked(d *delivery, s state) {
	in.count[d.state]--
	in.count[s]++
	d.state = s
}

// admit lets a task that has been loaded run, or releases it.
func (in *intake) admit(d *delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		in.releaseAndEndLocked(d)
	} else {
		in.readyLocked(d)
	}
}

func (in *intake) readyLocked(d *delivery) {
	in.setStateLocked(d, ready)
	d.arrived = in.ticks
	if in.ready = append(in.ready, d); len(in.ready) == 1 {
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
}

// stopRenewing must come before a nak, since a later renewal would replace the task's
// back-off with the lease.
func (in *intake) stopRenewing(d *delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stopRenewingLocked(d)
}

// stopRenewingLocked leaves alone a newer delivery of the same task.
func (in *intake) stopRenewingLocked(d *delivery) {
	if in.held[d.slot] == d {
		delete(in.held, d.slot)
	}
}

// end is the last call for a delivery. Acked says that an ack has been sent for it.
func (in *intake) end(d *delivery, acked bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if acked {
		in.puller.lastAck = d.reply
	}
	in.endLocked(d)
	in.refillLocked()
}

func (in *intake) endLocked(d *delivery) {
	in.stopRenewingLocked(d)
	in.setStateLocked(d, ended)
	d.cancel = nil // its ticket may be another's next
	switch {
	case d.ticket == nil:
	case d.ticket.ctx.Err() == nil:
		in.tickets = append(in.tickets, d.ticket)
	default:
		go d.ticket.discard()
	}
	if d.trial != nil {
		d.trial.end()
	}
	in.active.Done()
}

// releaseAndEndLocked ends a delivery that has not run.
func (in *intake) releaseAndEndLocked(d *delivery) {
	in.releaseLocked(d)
	in.endLocked(d)
}

func (in *intake) releaseLocked(d *delivery) {
	switch {
	case d.lapsed:
	case in.unsubscribing:
		in.unreleased = append(in.unreleased, d.reply)
	default:
		in.store.ack(d.reply, nakNow)
	}
}

// close stops fetching, releases the tasks that wait, and returns when the
// running ones have ended and the servers have every ack and nak.
func (in *intake) close() error {
	in.mu.Lock()
	in.closed, in.unsubscribing = true, true
	in.recallLocked(in.ticks + 1)
	in.mu.Unlock()

	in.awaitPullExpiry()
	in.unsubscribe()
	in.mu.Lock()
	for _, reply := range in.unreleased {
		in.store.ack(reply, nakNow)
	}
	in.unsubscribing, in.unreleased = false, nil
	reply := in.anyReply
	in.mu.Unlock()

	in.active.Wait()
	for _, t := range in.tickets {
		t.discard()
	}
	if reply == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return in.store.ackSync(ctx, reply, ackNothing)
}

// awaitPullExpiry lets the requests to another domain run out. A server with leaf nodes
// fills a recent one though nobody listens, and those tasks would wait out their lease.
func (in *intake) awaitPullExpiry() {
	outstanding := func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		return in.puller.outstanding > 0
	}
	for n := 0; in.store.apiPrefix != jetstream.DefaultAPIPrefix && outstanding(); n++ {
		time.Sleep(polling.pause(n))
	}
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
