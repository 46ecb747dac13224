package workpool

// Stats is a snapshot of a pool, its child pools and keys included.
//
// At rest it is exact, and Submitted == Completed + Dropped + Queued. Under load
// no gauge is negative and no counter goes back.
type Stats struct {
	Limit   int // the most tasks that may run at a time
	Workers int // live workers, busy or idle; a child pool shares its parent's
	Running int // tasks that hold a place under the limit
	Queued  int // tasks accepted and not started

	PeakRunning int
	PeakQueued  int // sampled; it never overstates

	Submitted uint64 // accepted
	Completed uint64 // ended, in any way
	Failed    uint64 // of the completed, those that returned an error
	Panicked  uint64 // of the completed, those that panicked or called Goexit
	Rejected  uint64 // refused with ErrFull
	Dropped   uint64 // accepted and never started: cancelled, or taken by Stop
}

// Stats returns a snapshot of the pool. It is cheap, and safe to call from a task.
func (p *Of[T]) Stats() Stats {
	e, l := p.engine, p.lane
	e.lock()
	defer e.mu.Unlock() // nothing has changed that settle would act on
	return Stats{
		Limit:       l.limit,
		Workers:     e.crew.size - e.crew.inState[opening],
		Running:     l.running,
		Queued:      l.queued,
		PeakRunning: l.peakRunning,
		PeakQueued:  l.peakQueued,
		Submitted:   l.submitted,
		Completed:   l.completed,
		Failed:      l.failed,
		Panicked:    l.panicked,
		Rejected:    l.rejected,
		Dropped:     l.dropped,
	}
}
