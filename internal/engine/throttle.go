package engine

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/workpool/workpool/internal/cancel"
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

// pace reports whether the next start of n is not yet due, and keeps a timer while tasks wait.
func (e *engine[T]) pace(n *node[T]) bool {
	t := n.throttle
	if !t.paced {
		return false
	}
	switch t.paced = t.due > e.now(); {
	case n.quota.Queued() == 0:
		stopTimer(&t.timer)
		return false // so that a push calls, and sets the timer
	case t.paced && t.timer == nil:
		e.callAt(&t.timer, t.due, func() {
			t.timer = nil
			e.update(n)
		})
	}
	return t.paced
}

// setPace lets n start so many tasks a second, or any number if that is 0.
func (n *node[T]) setPace(perSecond float64) {
	var interval time.Duration
	if perSecond > 0 {
		interval = time.Duration(min(float64(time.Second)/perSecond, float64(time.Hour)))
	}
	t := n.throttle
	switch {
	case t == nil && interval > 0:
		n.throttle = &throttle{interval: interval}
	case t == nil || t.interval == interval:
	default:
		stopTimer(&t.timer)
		t.due, t.interval, t.paced = t.due-t.interval+interval, interval, t.paced && interval > 0
		if interval == 0 && t.limiter == nil {
			n.throttle = nil
		}
	}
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

// An ask is one call of a limiter.
type ask[T any] struct {
	node    *node[T]
	limiter Limiter
	log     Logger
	ctx     context.Context
	granted bool
}

func (e *engine[T]) beginAsk(n *node[T]) ask[T] {
	t := n.throttle
	if t.asks++; t.cancel == nil {
		t.ctx, t.cancel = context.WithCancel(context.Background())
		// A limiter that is set to a rate of 0 refuses a wait with a deadline, and is asked again.
		// With none it would sleep for ever, whatever its rate became.
		t.ctx = cancel.WithDeadline(t.ctx, e.epoch.AddDate(100, 0, 0))
	}
	e.update(n)
	return ask[T]{node: n, limiter: t.limiter, log: n.pool.log, ctx: t.ctx}
}

// askAside has a goroutine of its own ask for a token that a task of n lacks, and reports whether
// it does. That is for a permit, which has no worker, and for a factory's workers, which are dear.
func (e *engine[T]) askAside(n *node[T], isPermit bool) bool {
	if !isPermit && e.factory == nil {
		return false
	}
	if n = n.lackingToken(); n == nil {
		return false
	}
	a := e.beginAsk(n)
	go func() {
		defer e.unlock()
		defer a.end(e)
		defer e.lock()
		e.catch.Guard(func() { a.wait(e) }, func(err error) { a.failed(e, err) })
	}()
	return true
}

// wait calls the limiter, without the lock.
func (a *ask[T]) wait(e *engine[T]) {
	if err := a.limiter.Wait(a.ctx); err != nil {
		a.failed(e, err)
	} else {
		a.granted = true
	}
}

// failed reports a limiter's error, and holds up the next ask for a while.
func (a *ask[T]) failed(e *engine[T], err error) {
	if a.ctx.Err() != nil {
		return
	}
	e.mu.Lock()
	t := a.node.throttle
	t.window, t.backOff = 1, nextBackOff(t.backOff)
	backOff := t.backOff
	e.mu.Unlock()

	a.log.Report(fmt.Errorf("workpool: rate limiter: %w", err))
	select {
	case <-time.After(backOff):
	case <-a.ctx.Done():
	}
}

// end follows wait, under the lock.
func (a *ask[T]) end(e *engine[T]) {
	n, t := a.node, a.node.throttle
	if t.asks--; a.granted {
		t.tokens++
		t.backOff = 0
		if t.granted++; t.granted >= t.window {
			t.reviewWindow(e.now())
		}
	}
	*a = ask[T]{}
	e.update(n)
}

func (t *throttle) reviewWindow(now time.Duration) {
	if now-t.since < quickGrant {
		t.window = min(2*t.window, maxAsks)
	} else {
		t.window = max(t.window/2, 1)
	}
	t.granted, t.since = 0, now
}

// tryTokens gives up the lock, to get the tokens that a task of the pinned node n lacks from
// limiters that have one at hand.
func (e *engine[T]) tryTokens(n *node[T]) bool {
	n.addTrying(1)
	defer n.addTrying(-1)
	for at := n.lackingToken(); at != nil; at = at.parent.lackingToken() {
		limiter := at.throttle.limiter
		e.unlock()
		ctx, cancel := context.WithTimeout(context.Background(), tryTime)
		var err error
		if fault := e.catch.Isolate(func() { err = limiter.Wait(ctx) }); fault != nil {
			err = fault
			at.pool.log.Report(fmt.Errorf("workpool: rate limiter: %w", err))
		}
		cancel()
		if e.lock(); err != nil {
			return false
		}
		at.throttle.tokens++
	}
	return true
}

func (n *node[T]) addTrying(delta int) {
	for ; n != nil; n = n.parent {
		if t := n.throttle; t != nil && t.limiter != nil {
			t.trying += delta
		}
	}
}
