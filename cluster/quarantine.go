package cluster

import "context"

// quarantine admits one suspect at a time. It is shared by the whole process, because
// a crash makes suspects in every queue that the process works. If two of them ran
// together, the harmless one would be blamed for the other's crash.
var quarantine = make(chan struct{}, 1)

// isolate makes d the only task that this worker runs, until d ends. It releases the
// tasks that wait, and waits for those that run. It fails if another suspect has asked
// first, or ctx ends.
func (in *intake) isolate(ctx context.Context, d *delivery) bool {
	idle := in.beginQuarantine(d)
	if idle == nil {
		return false
	}
	select {
	case <-idle:
	case <-ctx.Done():
		return false
	}
	select {
	case quarantine <- struct{}{}:
		d.endQuarantine = func() { <-quarantine; in.endQuarantineLocked() }
		return true
	case <-ctx.Done():
		return false
	}
}

func (in *intake) beginQuarantine(d *delivery) (idle <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.quarantined || in.closed {
		return nil
	}
	in.quarantined, in.idle = true, make(chan struct{})
	idle, d.endQuarantine = in.idle, in.endQuarantineLocked
	in.recallLocked(in.ticks + 1)
	in.signalIdleLocked()
	return idle
}

func (in *intake) signalIdleLocked() {
	if in.idle != nil && in.count[dispatched]+in.count[recalled]+in.count[running] == 0 {
		close(in.idle)
		in.idle = nil
	}
}

func (in *intake) endQuarantineLocked() { in.quarantined, in.idle = false, nil }
