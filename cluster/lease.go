package cluster

import (
	"context"
	"time"
)

// The servers do not say when a lease has run out, so a worker counts for itself, from a time
// that is no later than theirs:
//
//	worker   +WPI for each task, then a request that is answered in order
//	servers  restart each task's lease, and answer
//	worker   counts those leases from when it sent the first
//
// A lease that has had no such answer lapses a tick before the servers could end it. Its
// handler is interrupted, and the worker sends no nak and stores no failure for it, since
// the task may be another's. If the task is delivered here again, the lease is regained.

func (s *store) leaseTime() time.Duration { return time.Duration(s.lease.Load()) }

// checkLeaseLocked lets d's lease lapse if its time has come.
func (in *intake) checkLeaseLocked(d *delivery, now time.Time) {
	if !d.lapsed && now.Sub(d.leased) >= in.store.leaseTime()-tickEvery {
		d.lapsed = true
		d.interruptLocked(ErrLeaseLost)
	}
}

// holds reports whether d's lease holds.
func (in *intake) holds(d *delivery) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.checkLeaseLocked(d, time.Now())
	return !d.lapsed
}

// renewLocked renews the leases four times in their length.
func (in *intake) renewLocked(now time.Time) {
	if now.Sub(in.renewed) < in.store.leaseTime()/4 {
		return
	}
	in.renewed = now
	var slots []uint64
	for slot, d := range in.held {
		if !d.lapsed {
			in.store.ack(d.reply, ackProgress)
			slots = append(slots, slot)
		}
	}
	if reply := in.anyReply; len(slots) > 0 {
		in.helpers.Go(func() { in.confirm(reply, slots, now) })
	}
}

// confirm waits for the servers to have seen the renewals that were sent at a time.
func (in *intake) confirm(reply string, slots []uint64, sent time.Time) {
	ctx, cancel := context.WithTimeout(in.values, in.store.leaseTime()) // it queues behind every ack
	defer cancel()
	// Asked once: the answer to a repeat would say nothing of renewals that were lost.
	_, err := in.store.conn.RequestWithContext(ctx, reply, []byte(ackNothing))
	now := time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	if err != nil {
		if in.renewed.Equal(sent) {
			in.renewed = time.Time{} // try again at the next tick
		}
		return
	}
	for _, slot := range slots {
		if d := in.held[slot]; d != nil && sent.After(d.leased) {
			in.checkLeaseLocked(d, now)
			d.leased = sent
		}
	}
}
