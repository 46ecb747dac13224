package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/workpool/workpool/internal/tune/livetest"
)

// A setup is a configuration of failsafe-go's adaptive limiter.
//
// The limiter moves by one to three permits per window, so its default window of
// a second is too slow for these scores; and under a standing backlog, a baseline
// with a short memory follows the queue upward. No one choice suits every
// scenario, so it plays each with all of setups, and is credited with the best.
type setup struct {
	window   time.Duration // the least length of the recent window
	baseline uint          // how many windows the baseline remembers
	quantile float64       // of the recent run times
	history  uint          // how many windows it correlates limits and run times over
}

var defaultSetup = setup{time.Second, 10, 0.9, 50}

var setups = []setup{
	defaultSetup,
	{300 * time.Millisecond, 10, 0.9, 400},
	{300 * time.Millisecond, 1000, 0.9, 400},
	{100 * time.Millisecond, 10, 0.9, 50},
	{100 * time.Millisecond, 1000, 0.9, 400},
	{100 * time.Millisecond, 1000, 0.5, 400},
	{20 * time.Millisecond, 1000, 0.9, 400},
	{20 * time.Millisecond, 10, 0.9, 400},
	{20 * time.Millisecond, 10, 0.9, 50},
}

// productionSetups are fewer, as those scenarios are long: the default, and the two that do best elsewhere.
var productionSetups = []setup{defaultSetup, {300 * time.Millisecond, 1000, 0.9, 400}, {100 * time.Millisecond, 1000, 0.5, 400}}

func (s setup) String() string {
	return fmt.Sprintf("%v, %d, p%.0f, %d", s.window, s.baseline, 100*s.quantile, s.history)
}

// open puts the limiter inside a pool that is as wide as the ceiling. Tasks wait
// for a permit, so none is shed.
func (s setup) open(ceiling int, onLimit func(int)) (livetest.Pool, error) {
	// The limiter's own defaults.
	const (
		initialLimit = 20
		maxWindow    = 30 * time.Second
		minSamples   = 50
	)
	limiter := adaptivelimiter.NewBuilder[any]().
		WithLimits(1, uint(ceiling), min(initialLimit, uint(ceiling))).
		WithRecentWindow(s.window, maxWindow, minSamples).
		WithBaselineWindow(s.baseline).
		WithRecentQuantile(s.quantile).
		WithCorrelationWindow(s.history).
		OnLimitChanged(func(e adaptivelimiter.LimitChangedEvent) { onLimit(int(e.NewLimit)) }).
		Build()
	onLimit(limiter.Limit())
	pool, err := livetest.Fixed(ceiling)(ceiling, func(int) {})
	return limited{pool, limiter}, err
}

type limited struct {
	livetest.Pool
	limiter adaptivelimiter.AdaptiveLimiter[any]
}

func (l limited) Submit(ctx context.Context, task func() error) error {
	return l.Pool.Submit(ctx, func() error {
		done, err := l.permit(context.Background())
		if err == nil {
			err = task()
			done(err)
		}
		return err
	})
}

// Acquire sheds a caller that has waited for half of its time, as the fixed limits do.
func (l limited) Acquire(ctx context.Context) (func(error), error) {
	ctx, cancel := livetest.HalfOf(ctx)
	defer cancel()
	return l.permit(ctx)
}

func (l limited) permit(ctx context.Context) (done func(error), err error) {
	permit, err := l.limiter.AcquirePermit(ctx)
	if err != nil {
		return nil, err
	}
	return func(err error) {
		// A time-out is the slowest of run times. Any other failure may be quick, and would pass for a quick backend.
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			permit.Drop()
		} else {
			permit.Record()
		}
	}, nil
}
