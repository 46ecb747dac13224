package cluster

import (
	"sync"
	"time"
)

// A suspect is a task that was running in repeated crashes. It may be their cause, or
// they may have come from outside, as from an operator or another task. So each run of
// a suspect begins with a trial, and other tasks go on meanwhile.
//
//	          two crashes in a row             it outlives the trial
//	ordinary ---------------------> suspect -------------------------> cleared
//	                                 |   ^                                |
//	     a crash during the trial,   +---+--------------------------------+
//	     which costs an attempt            a crash, which costs nothing
//
// A process holds one trial at a time, over all its queues, since a crash makes suspects in
// each. The next may begin beside a task that has been cleared. That one could still be the
// cause, if it kills late, so a crash in such a crowded trial costs nothing either. Each
// crash doubles a task's trial, until the guilty one no longer outlives it.
const (
	firstTrial = time.Second

	// trialRetry is when a suspect comes back if another is on trial.
	trialRetry = 250 * time.Millisecond
)

var court struct {
	sync.Mutex
	current *trial
	running int // suspects, cleared or not
}

type trial struct {
	length  time.Duration
	crowded bool
}

// beginTrial returns nil if another trial is under way.
func beginTrial(crashes int) *trial {
	const mostDoublings = 20
	court.Lock()
	defer court.Unlock()
	if court.current != nil {
		return nil
	}
	court.current = &trial{firstTrial << min(max(crashes-suspectCrashes, 0), mostDoublings), court.running > 0}
	court.running++
	return court.current
}

// adjourn lets the next trial begin.
func (t *trial) adjourn() {
	court.Lock()
	defer court.Unlock()
	if court.current == t {
		court.current = nil
	}
}

// end is called once, when the suspect has ended or been released.
func (t *trial) end() {
	court.Lock()
	defer court.Unlock()
	if court.current == t {
		court.current = nil
	}
	court.running--
}
