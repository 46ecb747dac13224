package engine

import (
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/quota"
	"github.com/workpool/workpool/internal/sched"
)

// Shedding.
//
// Under a longest wait, a call that has not started in time fails. That alone keeps the pool at
// its full throughput, but under lasting overload every call would wait the whole time, and most
// for nothing. So a call that times out tells its node how many calls it can start in that time.
// Until its backlog has cleared, the node refuses on arrival those beyond half that number.

// A patience is a pool's longest wait.
type patience struct {
	maxWait time.Duration
	err     error
}

func newPatience(maxWait time.Duration) *patience {
	return &patience{maxWait, fmt.Errorf("%w: it could not start this within %v", ErrFull, maxWait)}
}

// shedding is a node's part. It concerns only the node's own calls, so that one tenant's overload
// costs another nothing.
type shedding struct {
	waiting int    // for room or a permit
	started uint64 // ever
	most    int    // that may wait, or 0 if there is no overload
}

// A deadline is a call's part.
type deadline struct {
	at      time.Duration // 0 if it has none
	started uint64        // of its node, when it came
}

// setDeadline gives r its deadline, unless it is to be refused at once.
func (e *engine[T]) setDeadline(n *node[T], r *request[T]) error {
	p := n.pool.patience
	if r.isJob() && r.job.scope.batch.underWay() {
		return nil
	}
	s := &n.more().shedding
	if r.hasWaiter() && s.most > 0 && s.waiting >= s.most {
		n.quota.Reject()
		return p.err
	}
	if r.deadline = (deadline{e.in(p.maxWait), s.started}); r.hasWaiter() {
		s.waiting++
	}
	return nil
}

// underWay reports whether b, which may be nil, counts as one call and that has started.
func (b *Batch[T]) underWay() bool { return b != nil && b.oneCall && b.started }

func (s *shedding) stopWaiting() {
	if s.waiting--; s.waiting == 0 {
		s.most = 0
	}
}

// timedOut counts a call of n that has waited until d, and returns its error.
func (n *node[T]) timedOut(d deadline) error {
	s := &n.rare.shedding
	if s.waiting > 0 {
		s.most = int(max((s.started-d.started)/2, 1))
	}
	n.quota.Reject()
	return n.pool.patience.err
}

// expires has a new entry dropped at its deadline.
func (e *engine[T]) expires(en *entry[T], d deadline) {
	r := en.more()
	r.deadline = d
	e.callAt(&r.timer, d.at, func() { e.expireEntry(en) })
}

// overdue drops en if its deadline has passed, and its timer is late.
func (e *engine[T]) overdue(en *entry[T]) bool {
	if en.rare == nil || en.rare.deadline.at == 0 || e.now() <= en.rare.deadline.at {
		return false
	}
	e.expireEntry(en)
	return true
}

func (e *engine[T]) expireEntry(en *entry[T]) {
	if en.item.Class == sched.Nested || en.isJob() && en.job.scope.batch.underWay() {
		en.clearDeadline()
		return
	}
	e.drop(en, Outcome{Err: en.node.timedOut(en.rare.deadline), Result: quota.Skipped})
}

// meetDeadline follows the start of en.
func (en *entry[T]) meetDeadline() {
	if en.rare.deadline.at == 0 {
		return
	}
	if en.node.rare.shedding.started++; en.isJob() && en.job.scope.batch != nil {
		en.job.scope.batch.started = true
	}
	en.clearDeadline()
}

func (en *entry[T]) clearDeadline() {
	if r := en.rare; r.deadline.at > 0 {
		r.deadline = deadline{}
		stopTimer(&r.timer)
		en.node.rare.shedding.stopWaiting()
	}
}
