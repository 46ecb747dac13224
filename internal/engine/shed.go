package engine

import (
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// Shedding.
//
// Under a longest wait, a call that has not started in time fails. That alone keeps the pool at its full
// throughput, but under lasting overload every call would wait the whole time, and most for nothing. So a call
// that times out tells its node how many calls it can start in that time. Until its backlog has cleared, the
// node refuses on arrival those beyond half that number.

// A patience is a pool's longest wait.
type patience struct {
	maxWait time.Duration
	err     error
}

func newPatience(maxWait time.Duration) *patience {
	if maxWait == 0 {
		return nil
	}
	return &patience{maxWait, fmt.Errorf("%w: it could not start this within %v", ErrFull, maxWait)}
}

// A backlog is a node's part. It concerns only the node's own calls, so that one tenant's overload costs
// another nothing.
type backlog struct {
	waiting int    // for room or a place
	started uint64 // ever
	most    int    // that may wait, or 0 if there is no overload
}

// A deadline is a task's part. That of a plain one bounds only its wait for room.
type deadline struct {
	at      time.Duration // 0 if it has none
	started uint64        // of its node, when it came
}

// underWay reports whether s is a job of a batch that counts as one call, and that has started.
func (s *slot[T]) underWay() bool {
	return s.job != nil && s.job.Batch() != nil && s.job.Batch().OneCall && s.job.Batch().Started
}

// overloaded returns the error with which n refuses r on arrival, or nil.
func (n *node[T]) overloaded(r *request[T]) error {
	if n.rare == nil || r.kind == admit.Plain || r.underWay() {
		return nil
	}
	if b := &n.rare.backlog; b.most > 0 && b.waiting >= b.most {
		return n.pool.patience.err
	}
	return nil
}

// setDeadlineLocked has a new record from outside dropped if it waits too long.
func (e *engine[T]) setDeadlineLocked(rec *record[T], applies bool) {
	if rec.underWay() || rec.Kind == admit.Plain && !applies {
		return
	}
	b := &rec.node.more().backlog
	rec.deadline = deadline{e.in(rec.node.pool.patience.maxWait), b.started}
	if rec.Kind != admit.Plain {
		b.waiting++
	}
	e.callAtLocked(&rec.timer, rec.deadline.at, func() { e.expireLocked(rec) })
}

func (e *engine[T]) expireLocked(rec *record[T]) {
	if rec.underWay() {
		e.clearDeadlineLocked(rec)
		return
	}
	n := rec.node
	if b := &n.rare.backlog; b.waiting > 0 {
		b.most = int(max((b.started-rec.deadline.started)/2, 1))
	}
	n.Reject()
	e.dropLocked(rec, task.Refused(n.pool.patience.err))
}

// meetDeadlineLocked goes with the start of rec.
func (e *engine[T]) meetDeadlineLocked(rec *record[T]) {
	rec.node.rare.backlog.started++
	if rec.job != nil && rec.job.Batch() != nil {
		rec.job.Batch().Started = true
	}
	e.clearDeadlineLocked(rec)
}

func (*engine[T]) clearDeadlineLocked(rec *record[T]) {
	if rec.deadline.at == 0 {
		return
	}
	rec.deadline = deadline{}
	stopTimer(&rec.timer)
	if b := &rec.node.rare.backlog; rec.Kind != admit.Plain {
		b.waiting--
		if b.waiting == 0 {
			b.most = 0
		}
	}
}
