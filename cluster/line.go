package cluster

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// A limit is a line of calls, of which the first size have places. Nobody keeps the whole line.
// Each process stores one record, of its own calls, and the servers repeat every record to all.
// A call's rank is the number of the message that first listed it, so ranks are in order of arrival.
//
//	message 7   A: [7 7]              size 3
//	message 8   B: [8 8]              A has two places, and B one
//	message 9   A: [7 9]              one of A's has ended, and another come: B has two
//
//	          stored           fewer than size rank before it           it ends
//	new ---------------> waiting -------------------------------> holding ------> gone
//	 ^                      |                                        |
//	 +-- the lease lapses --+                   the lease lapses: it is interrupted
//
// A process decides for its own calls, once it has seen every message up to their ranks. Later
// messages can only remove calls from before them, so one that is missed delays a start and never
// allows one too many. Nobody contends for a record, and one write serves all of a process's changes.
//
// A record is also a lease. Others ignore it once a message is stored a lease later, by the
// servers' clock. Its own process counts from when it sent the record, and gives up a little
// sooner. Its waiters then start again as new, since others may have gone past them.
//
// Two other ways were rejected. Places as messages of a consumer lose the waiters' order in each
// election, and a late release frees another's place. One record for all makes processes contend,
// and a far one can lose its lease to that.

const (
	// mostWaiting bounds the waiters in a record. The rest wait in their process, in order.
	mostWaiting = 1024

	// leaveWait is how long a call that has ended, or given up, waits for the servers to hear of
	// it. If it did not, a process that exited at once would stay in the line for the lease.
	leaveWait = time.Second
)

// A line is the calls that one process has under a limit. Its keeper, in keeper.go, runs while
// there are any.
type line struct {
	store *store
	wake  chan struct{} // tells the keeper of a change

	mu      sync.Mutex
	callers list.List     // of *caller, holders first
	keeping bool          // there is a keeper
	dirty   bool          // the stored record is out of date
	written chan struct{} // closed after the next write, if a call that has ended is waiting for it
	expires time.Time     // of the lease
	lapses  int           // how often that has cost calls their ranks
}

type caller struct {
	rank      uint64 // 0 if it is new
	holding   bool
	served    chan error // gets nil with a place, or the reason to give up
	interrupt context.CancelCauseFunc
}

// join returns once the caller has a place, with the function that gives it up.
func (l *line) join(ctx context.Context, interrupt context.CancelCauseFunc) (release func(), err error) {
	c := &caller{served: make(chan error, 1), interrupt: interrupt}
	element := l.add(c)
	release = func() {
		if written := l.remove(element); l.store.conn.IsConnected() {
			select {
			case <-written:
			case <-time.After(leaveWait):
			}
		}
	}
	select {
	case err := <-c.served:
		return release, err
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
}

func (l *line) add(c *caller) *list.Element {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.keeping {
		l.keeping = true
		go l.keep()
	}
	l.changedLocked()
	return l.callers.PushBack(c)
}

func (l *line) remove(element *list.Element) (written <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.callers.Remove(element)
	l.changedLocked()
	if l.written == nil {
		l.written = make(chan struct{})
	}
	return l.written
}

func (l *line) changedLocked() {
	l.dirty = true
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// listedLocked yields the calls that go in the record.
func (l *line) listedLocked(yield func(*caller) bool) {
	for e, waiting := l.callers.Front(), 0; e != nil && waiting < mostWaiting; e = e.Next() {
		c := e.Value.(*caller)
		if !c.holding {
			waiting++
		}
		if !yield(c) {
			return
		}
	}
}

// serve gives places to the waiters that may have them, and reports whether any still waits.
func (l *line) serve(v *view, own string) (waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkLeaseLocked()
	held := 0
	for c := range l.listedLocked {
		if !c.holding {
			if c.rank == 0 || c.rank > v.seq || held+v.ahead(c.rank, own) >= v.size {
				return true
			}
			c.holding = true
			c.served <- nil
		}
		held++
	}
	return false
}

// refuse fails every waiter, and takes it out of the line.
func (l *line) refuse(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.callers.Back(); e != nil && !e.Value.(*caller).holding; e = l.callers.Back() {
		l.callers.Remove(e).(*caller).served <- err
		l.dirty = true
	}
}

func (l *line) checkLease() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkLeaseLocked()
}

// checkLeaseLocked lets the lease lapse if its time has come. Holders stay in the record until
// they return, so that calls which come later still count them.
func (l *line) checkLeaseLocked() {
	if l.expires.IsZero() || time.Now().Before(l.expires) {
		return
	}
	l.expires = time.Time{}
	l.lapses++
	for c := range l.listedLocked {
		if c.holding {
			c.interrupt(ErrLeaseLost)
		} else {
			c.rank = 0
		}
	}
	l.changedLocked()
}

// A draft is a record on its way to the servers.
type draft struct {
	record
	fresh   []*caller
	lapses  int
	sent    time.Time
	written chan struct{}
}

// draft returns the record to store, or nil if the stored one will do.
func (l *line) draft(renew bool) *draft {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.dirty && (!renew || l.callers.Len() == 0) {
		return nil
	}
	d := &draft{lapses: l.lapses, sent: time.Now(), written: l.written}
	l.dirty, l.written = false, nil
	for c := range l.listedLocked {
		d.Ranks = append(d.Ranks, c.rank)
		switch {
		case c.holding:
			d.Held++
		case c.rank == 0:
			d.fresh = append(d.fresh, c)
		}
	}
	return d
}

// settle notes that a draft is stored as message seq, or with 0 that it may not be. It returns
// when the lease lapses.
func (l *line) settle(d *draft, seq uint64) time.Time {
	if d.written != nil {
		close(d.written)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkLeaseLocked()
	if seq == 0 || d.lapses != l.lapses {
		l.dirty = true
		return l.expires
	}
	for _, c := range d.fresh {
		c.rank = seq
	}
	l.expires = d.sent.Add(l.store.leaseTime() * 9 / 10)
	return l.expires
}

// idle reports whether there is no call.
func (l *line) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.callers.Len() == 0
}

// dismiss reports whether the keeper may go.
func (l *line) dismiss() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callers.Len() > 0 {
		return false
	}
	l.keeping, l.expires = false, time.Time{}
	return true
}
