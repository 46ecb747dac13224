package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// turnLength is how long a worker goes on to a key's next task. After that the key goes to
// the back, so that busy keys share the workers, and a pause takes effect.
const turnLength = 500 * time.Millisecond

// A turn is what a delivery knows of the turn that it has the lease of; see key.go. Each task
// of a turn has a delivery of its own, which succeeds the last.
type turn struct {
	key   keyHash
	began time.Time

	done, history uint64 // the numbers of the task that has just finished and of its history, or 0
}

func (s *store) beginTurn(d *delivery, msg *nats.Msg) {
	d.turn = &turn{key: keyHash(strings.TrimPrefix(msg.Subject, turnsPart.entry(s.name, ""))), began: time.Now()}
	d.redelivered = d.redelivered || len(msg.Data) > 0
	d.stored = stored{}
}

// succeed hands the turn of a task that has finished to a new delivery. That one deletes the
// task, so the pool's place does not wait for it.
func (in *intake) succeed(d *delivery, history uint64) {
	next := &delivery{slot: d.slot, reply: d.reply, turn: &turn{d.turn.key, d.turn.began, d.Sequence, history}}
	next.ctx = taskContext{store: in.store, task: &next.stored, history: &noHistory}
	in.mu.Lock()
	defer in.mu.Unlock()
	next.leased, next.lapsed = d.leased, d.lapsed
	if next.lapsed {
		next.cause = ErrLeaseLost
	}
	in.holdLocked(next)
}

// takeTurn reads the delivery's task. If it reports none, it has dealt with the turn.
func (a *attempt) takeTurn(ctx context.Context) (found bool, err error) {
	s, d := a.store, a.task
	var task *stored
	switch {
	case d.turn.done != 0:
		task, err = a.finishAndReadNext(ctx)
	case d.redelivered:
		// A replica that is behind may hand out a turn that has been replaced.
		if still, err := s.get(ctx, turnsPart, query{Seq: d.slot}); err != nil || still == nil {
			return false, err
		}
		fallthrough
	default:
		task, err = s.firstOf(ctx, d.turn.key)
	}
	switch {
	case err != nil || !a.intake.holds(d):
		return false, err
	case task == nil:
		return false, a.retireTurn(ctx)
	case d.turn.done != 0 && time.Since(d.turn.began) > turnLength:
		return false, a.passTurn(ctx)
	}
	d.stored = *task
	return true, nil
}

// finishAndReadNext takes any replica's word for the next task. One that is behind either has
// it, or has none yet, and then retireTurn asks the leader.
func (a *attempt) finishAndReadNext(ctx context.Context) (*stored, error) {
	s, t := a.store, a.task.turn
	if err := s.remove(ctx, tasksPart, t.done); err != nil {
		return nil, err
	}
	if t.history != 0 {
		a.warn(s.remove(ctx, historyPart, t.history))
	}
	next := query{Seq: t.done + 1, Next: keyedSubject(s.name, t.key)}
	if slices.Contains(s.indirect, tasksPart) {
		return s.get(ctx, tasksPart, next)
	}
	return withRetry(ctx, func(ctx context.Context) (*stored, error) { return s.getDirect(ctx, tasksPart, next) })
}

// retireTurn deletes the turn and only then acknowledges it, since a turn that was stored and
// never delivered again would stop its key for good.
func (a *attempt) retireTurn(ctx context.Context) error {
	s, key := a.store, a.task.turn.key
	if err := s.remove(ctx, turnsPart, a.task.slot); err != nil {
		return err
	}
	a.ack()
	late, err := s.firstOf(ctx, key)
	if late != nil || err != nil {
		s.ring(key)
	}
	return nil
}

// passTurn sends the key to the back. Cancel may be doing the same, and only one of them can.
func (a *attempt) passTurn(ctx context.Context) error {
	if !a.intake.holds(a.task) {
		return nil
	}
	err := a.store.replaceTurn(ctx, a.task.turn.key, a.task.slot, nil)
	switch {
	case err == nil:
		a.ack()
	case isConflict(err):
		a.nak(nakNow) // which does nothing if the turn has gone
		return nil
	}
	return err
}
