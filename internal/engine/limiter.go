package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/cancel"
)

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
