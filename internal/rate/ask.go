package rate

import (
	"context"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// An Ask is one call of a limiter.
type Ask struct {
	throttle *Throttle
	ctx      context.Context
	report   func(error)
	backOff  time.Duration // should it fail
	granted  bool
	failed   bool
}

// Begin returns an Ask, whose errors go to report. The caller calls its Wait without the lock, and then End.
func (t *Throttle) Begin(report func(error)) Ask {
	t.asks++
	if t.cancel == nil {
		t.ctx, t.cancel = newAskContext()
	}
	return Ask{throttle: t, ctx: t.ctx, report: report, backOff: retry.NextBackOff(t.backOff)}
}

// Wait calls the limiter.
func (a *Ask) Wait(catch fault.Catcher) {
	catch.Guard(func() {
		if allower := a.throttle.allower; allower != nil && allower.Allow() { // which spares watching its rate
			a.granted = true
		} else if err := waitAtCurrentRate(a.ctx, a.throttle.limiter, a.throttle.limiter.Wait); err != nil {
			a.fail(err)
		} else {
			a.granted = true
		}
	}, a.fail)
}

// fail reports an error or a panic of the limiter, and holds up the next ask for a while.
func (a *Ask) fail(err error) {
	if a.ctx.Err() != nil {
		return
	}
	a.failed = true
	a.report(limiterError(err))
	select {
	case <-time.After(a.backOff):
	case <-a.ctx.Done():
	}
}

// End follows Wait, under the lock.
func (a *Ask) End(now time.Duration) {
	t := a.throttle
	t.asks--
	switch {
	case a.failed:
		t.window, t.backOff = 1, a.backOff
	case a.granted:
		t.tokens++
		t.granted++
		t.backOff = 0
		if t.granted >= t.window {
			t.reviewWindow(now)
		}
	}
}

func (t *Throttle) reviewWindow(now time.Duration) {
	if now-t.since < quickGrant {
		t.window = min(2*t.window, maxAsks)
	} else {
		t.window = max(t.window/2, 1)
	}
	t.granted, t.since = 0, now
}

// Try reports whether the limiter has a token at hand. It is called without the lock, and the caller then
// adds the token.
func (t *Throttle) Try(catch fault.Catcher, report func(error)) bool {
	return try(catch, report, t.limiter.Wait)
}
