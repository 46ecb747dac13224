// Package shed counts the calls that wait under a longest wait.
//
// A call that has not started in time fails. That alone keeps the pool at its full throughput, but under
// lasting overload every call would wait the whole time, and most for nothing. So a call that times out tells
// its backlog how many calls can start in that time. Until the backlog has cleared, those beyond half that
// number are refused on arrival.
package shed

// A Backlog is the calls that wait in one node. It concerns only that node's own, so that one tenant's overload
// costs another nothing. The engine's lock guards it.
type Backlog struct {
	waiting int    // for room or a place
	started uint64 // ever
	most    int    // that may wait, or 0 if there is no overload
}

// A Ticket is one task's part in a backlog. The zero Ticket has none.
type Ticket struct {
	backlog *Backlog
	started uint64 // of that, when the task came
	counted bool
}

// Overloaded reports whether a call is to be refused on arrival.
func (b *Backlog) Overloaded() bool { return b.most > 0 && b.waiting >= b.most }

// Join returns the ticket of a task that begins to wait. Only a call counts as waiting.
func (b *Backlog) Join(call bool) Ticket {
	if call {
		b.waiting++
	}
	return Ticket{b, b.started, call}
}

// Valid reports whether t is in a backlog.
func (t *Ticket) Valid() bool { return t.backlog != nil }

// Started notes that the task of t starts in time.
func (t *Ticket) Started() { t.backlog.started++ }

// TimedOut notes that it has not.
func (t *Ticket) TimedOut() {
	if b := t.backlog; b.waiting > 0 {
		b.most = int(max((b.started-t.started)/2, 1))
	}
}

// Leave takes t out of its backlog.
func (t *Ticket) Leave() {
	if b := t.backlog; t.counted {
		b.waiting--
		if b.waiting == 0 {
			b.most = 0
		}
	}
	*t = Ticket{}
}
