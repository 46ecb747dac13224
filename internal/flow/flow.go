// Package flow builds futures, groups, streams and slices from the engine's jobs and batches.
// It never sees the engine's lock. Each type guards itself with a mutex of its own, which it
// holds while it calls neither the engine nor users' code.
package flow

import "github.com/workpool/workpool/internal/engine"

// Only pools of functions run jobs.
type (
	pool     = engine.Pool[func()]
	job      = engine.Job[func()]
	work     = engine.Work[func()]
	scope    = engine.Scope[func()]
	waitList = engine.WaitList[func()]
	wakeups  = engine.Wakeups[func()]
)

// See inline.go in the root package.
var (
	_ = Stream[int, int]
	_ = MapSlice[int, int]
	_ Future[int]
)
