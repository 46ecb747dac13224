package workpool

import (
	"context"
	"fmt"
	"time"
)

// A Limiter paces the starts of tasks; see [WithRateLimit]. The Limiter of
// golang.org/x/time/rate is one.
type Limiter interface {
	// Wait blocks until one task may start, or ctx ends. Any other error goes
	// to the pool's error handler, and Wait is called again after a back-off.
	Wait(ctx context.Context) error
}

// A throttle asks a lane's limiter for one start at a time, and only when a task
// could use it. Asking further ahead would save up a burst that the limiter never
// allowed.
type throttle struct {
	limiter Limiter
	granted bool
	cancel  context.CancelFunc // of the Wait under way, or nil
}

// pace returns the floor of a lane with a throttle, given the one that it would
// have without.
func (e *engine[T]) pace(l *lane[T], floor int64) int64 {
	t := l.throttle
	if l.queued == 0 {
		t.granted = false
		if t.cancel != nil {
			t.cancel()
		}
	}
	if t.granted {
		return floor
	}
	if it := l.order.Best(nil); t.cancel == nil && l.queued > 0 && it != nil && it.Depth >= floor {
		var ctx context.Context
		ctx, t.cancel = context.WithCancel(context.Background())
		go e.askLimiter(ctx, l)
	}
	// A task that only wants its place back has started already.
	return max(floor, reclaimDepth)
}

func (e *engine[T]) askLimiter(ctx context.Context, l *lane[T]) {
	t := l.throttle
	var err error
	for backOff := firstBackOff; ; backOff = nextBackOff(backOff) {
		if pe := isolate(func() { err = t.limiter.Wait(ctx) }); pe != nil {
			err = pe
		}
		if err == nil || ctx.Err() != nil {
			break
		}
		l.pool.report(fmt.Errorf("workpool: rate limiter: %w", err))
		select {
		case <-time.After(backOff):
		case <-ctx.Done():
		}
	}

	e.lock()
	defer e.unlock()
	t.cancel()
	t.granted, t.cancel = err == nil, nil
	e.review(l)
}
