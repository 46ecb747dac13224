package engine

import (
	"context"
	"reflect"
	"time"

	"github.com/workpool/workpool/internal/sched"
)

// A throttle spaces the starts of a node's tasks: by a user's limiter, by a tuner's pace, or both.
//
// The limiter is asked for a token only when a task could start on it, since asking further
// ahead would save up a burst that the limiter never allowed. A worker that is between tasks asks,
// so a limiter that does not wait costs no switch of goroutines. Several may ask at once: timers
// oversleep, and one alone would fall far short of a high rate.
type throttle struct {
	limiter Limiter // or nil
	allower allower // the same, if it is one
	tokens  int
	trying  int // callers of tryTokens, for whom tokens are kept
	asks    int // under way
	backOff time.Duration
	ctx     context.Context
	cancel  context.CancelFunc // of those, or nil

	// The most asks at once. It grows only while tokens come quickly, since a slow limiter gains
	// nothing by it, and may lose the tokens of asks that are cancelled.
	window  int
	granted int           // since the window was last reviewed,
	since   time.Duration // which was then

	interval time.Duration // of the pace, or 0
	due      time.Duration // when the next start may be
	paced    bool          // that has not come
	timer    *time.Timer
}

const (
	maxAsks    = 64
	quickGrant = 20 * time.Millisecond

	// paceSlack is how far starts may fall behind the pace and still catch up.
	paceSlack = 5 * time.Millisecond

	// tryTime is how long a caller who must not wait gives a limiter.
	tryTime = time.Millisecond
)

// An allower is a limiter that can say at once whether a task may start, so that a worker can ask it
// between two pops.
type allower interface{ Allow() bool }

// newThrottle trusts the Allow method of one type alone. Another may have it only by embedding that
// type, and mean more by its own Wait.
func newThrottle(limiter Limiter) *throttle {
	t := &throttle{limiter: limiter, window: 1}
	if of := reflect.TypeOf(limiter); of.Kind() == reflect.Pointer && of.Elem().PkgPath() == "golang.org/x/time/rate" {
		t.allower, _ = limiter.(allower)
	}
	return t
}

// popLimiter returns whom a worker asks before it pops, or nil. The throttle may be nil.
func (t *throttle) popLimiter() allower {
	if t == nil {
		return nil
	}
	return t.allower
}

func (t *throttle) letsPop() bool { return t.allower != nil && t.interval == 0 }

// throttled returns the class that n admits, given the one that it would without its throttle.
func (e *engine[T]) throttled(n *node[T], admits sched.Class) sched.Class {
	t, wanted := n.throttle, n.quota.Queued()-n.delayed
	if n.paused() {
		wanted = n.nested
	}
	if t.tokens = min(t.tokens, wanted+t.trying); wanted == 0 && t.asks > 0 && t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
	for at := n; at != nil; at = at.parent {
		wanted = min(wanted, at.quota.FreePermits())
	}
	if t.interval > 0 && e.pace(n) || t.tokens == 0 && t.asks >= max(min(wanted, t.window), 1) {
		return max(admits, sched.Resuming) // a task that only wants its permit back has started already
	}
	return admits
}

// lackingToken returns the lowest of n and the nodes above it that needs its limiter's leave for
// a start, or nil.
func (n *node[T]) lackingToken() *node[T] {
	for n != nil && (n.throttle == nil || n.throttle.limiter == nil || n.throttle.tokens > 0) {
		n = n.parent
	}
	return n
}

// useTokens notes the start of a task of n.
func (e *engine[T]) useTokens(n *node[T]) {
	for ; n != nil; n = n.parent {
		t := n.throttle
		if t == nil {
			continue
		}
		if t.limiter != nil {
			t.tokens--
		}
		if t.interval > 0 {
			t.due, t.paced = max(t.due, e.now()-paceSlack)+t.interval, true
		}
	}
}
