package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/task"
)

// One timer looks for deadlocks, while any task waits. It is set by a turn of the lock, and sets itself again
// only for waits that were too young to count. So a pool that is stuck for another reason has no timer.

const (
	deadlockAfter = time.Second

	// A search leaves the lock alone for this long, and for more in step with its length.
	reviewRest  = 10 * time.Millisecond
	restPerStep = 20 * time.Microsecond
)

func (e *engine[T]) planReviewLocked() {
	switch {
	case e.reviewed:
		e.reviewed = false
	case e.review == nil:
		e.callAtLocked(&e.review, e.in(deadlockAfter), e.reviewLocked)
	case e.tree.Waits() == 0 && e.root.phase != open:
		stopTimer(&e.review)
	}
}

func (e *engine[T]) reviewLocked() {
	now := e.now()
	found, young, steps := e.tree.Deadlocks(now - deadlockAfter)
	for _, d := range found {
		e.failLocked(d)
	}
	next := now + min(reviewRest+time.Duration(steps)*restPerStep, deadlockAfter)
	switch {
	case len(found) > 0: // they may have been in several
		e.callAtLocked(&e.review, next, e.reviewLocked)
	case young > 0:
		e.callAtLocked(&e.review, max(next, young+deadlockAfter), e.reviewLocked)
	default:
		e.reviewed = e.tree.Waits() > 0 && !e.tree.HasNews()
	}
}

// failLocked ends a deadlock.
func (e *engine[T]) failLocked(d admit.Deadlock) {
	err := fmt.Errorf("%w: tasks wait for each other in %s", ErrDeadlock, describe[T](d.Nodes))
	report := nodeOf[T](d.Victim().Node()).pool.Report
	e.after = append(e.after, func() { reportFirst(report, err) })
	switch {
	case d.Wait != nil:
		e.lot.Fail(park.Of(d.Wait), err)
	case d.Task.State() == admit.Returning:
		d.Task.GiveUp()
		e.endYieldLocked(recordOf[T](d.Task), err)
	default:
		e.dropLocked(recordOf[T](d.Task), task.Refused(err))
	}
}

// reportFirst gives the error handler a moment before the victim goes on. It may need the victim to.
func reportFirst(report func(error), err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		report(err)
	}()
	select {
	case <-done:
	case <-time.After(deadlockAfter / 10):
	}
}

// describe names the first few of nodes. It leaves out the values of keys, whose methods are the user's.
func describe[T any](nodes []*admit.Node) string {
	const most = 8
	counts := make(map[string]int)
	for _, at := range nodes {
		n := nodeOf[T](at)
		name := "an unnamed pool"
		if n.pool.Log.Name != "" {
			name = fmt.Sprintf("pool %q", n.pool.Log.Name)
		}
		switch {
		case n.key != nil:
			name = "a key of " + name
		case n.home == nil:
			name = "a group on " + name
		}
		name += fmt.Sprintf(" with limit %d", n.Limit())
		if n.Budget() > 0 {
			name += fmt.Sprintf(" and budget %d", n.Budget())
		}
		counts[name]++
	}
	names := slices.Sorted(maps.Keys(counts))
	for i, name := range names {
		if counts[name] > 1 {
			names[i] = fmt.Sprintf("%s (%d of them)", name, counts[name])
		}
	}
	if len(names) > most {
		names = append(names[:most], "others")
	}
	return strings.Join(names, ", ")
}
