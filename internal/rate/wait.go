package rate

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/task"
)

const (
	tryTime   = time.Millisecond       // that a caller who must not wait gives a limiter
	rateCheck = 500 * time.Millisecond // between two looks at the rate of a limiter that is slow to answer
)

// newAskContext returns a context for calls of a limiter. One that is set to a rate of 0 refuses a wait with a
// deadline, and is asked again. With none it would sleep for ever, whatever its rate became.
func newAskContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	return task.WithDeadline(ctx, time.Now().AddDate(100, 0, 0)), cancel
}

func limiterError(err error) error { return fmt.Errorf("workpool: rate limiter: %w", err) }

// try reports whether wait succeeds at once.
func try(catch fault.Catcher, report func(error), wait func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), tryTime)
	defer cancel()
	var err error
	if fault := catch.Isolate(func() { err = wait(ctx) }); fault != nil {
		report(limiterError(fault))
		return false
	}
	return err == nil
}

// rateOf returns the result of a limiter's Limit method, or 0 if it has none like that of x/time/rate. This module
// cannot name the type of that result.
func rateOf[L any](limiter L) float64 {
	method := reflect.ValueOf(limiter).MethodByName("Limit")
	if !method.IsValid() {
		return 0
	}
	if t := method.Type(); t.NumIn() != 0 || t.NumOut() != 1 || t.Out(0).Kind() != reflect.Float64 {
		return 0
	}
	return method.Call(nil)[0].Float()
}

// waitAtCurrentRate calls wait, and begins again if the rate of its limiter doubles meanwhile. A limiter fixes a
// waiter's turn when it is asked, so a higher rate would not apply until then. A smaller rise is not worth it,
// since a limiter may not refund the wait that is given up.
func waitAtCurrentRate[L any](ctx context.Context, limiter L, wait func(context.Context) error) error {
	for rate := rateOf(limiter); rate > 0; rate = rateOf(limiter) {
		outdated, err := waitAtRate(ctx, limiter, rate, wait)
		if !outdated {
			return err
		}
	}
	return wait(ctx)
}

func waitAtRate[L any](ctx context.Context, limiter L, rate float64, wait func(context.Context) error) (outdated bool, err error) {
	current, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := time.AfterFunc(rateCheck, func() {
		defer cancel()
		for current.Err() == nil && rateOf(limiter)/2 < rate {
			select {
			case <-current.Done():
			case <-time.After(rateCheck):
			}
		}
	})
	defer watch.Stop()
	err = wait(current)
	return err != nil && current.Err() != nil && ctx.Err() == nil, err
}
