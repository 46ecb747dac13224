package rate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/retry"
)

// A CostLimiter paces tasks by their costs.
type CostLimiter interface {
	WaitN(ctx context.Context, n int) error
}

// A Tariff is what a pool asks of a cost. It never changes, and its methods run without the engine's lock.
type Tariff struct {
	Above   *Tariff     // or nil
	Budget  int64       // or 0
	Limiter CostLimiter // or nil
	Catch   fault.Catcher
	Report  func(error)
}

// A CostError refuses a cost that could never be met.
type CostError struct{ error }

func (e *CostError) Unwrap() error { return e.error }

func refuse(format string, args ...any) error { return &CostError{fmt.Errorf(format, args...)} }

// Check returns an error if no task of that cost could ever start. The Tariff may be nil.
func (t *Tariff) Check(cost int64) error {
	if cost < 0 {
		return refuse("workpool: cost is %d, want 0 or more", cost)
	}
	for ; t != nil; t = t.Above {
		if t.Budget > 0 && cost > t.Budget {
			return refuse("workpool: cost is %d, above the budget of %d", cost, t.Budget)
		}
		if err := t.checkBurst(cost); err != nil {
			return err
		}
	}
	return nil
}

// A bucket is a limiter that says how many tokens it can hold.
type bucket interface{ Burst() int }

func (t *Tariff) checkBurst(cost int64) error {
	if t.Limiter != nil && cost > math.MaxInt {
		return refuse("workpool: cost is %d, above the %d that a limiter can be asked for", cost, math.MaxInt)
	}
	if b, ok := t.Limiter.(bucket); ok && cost > int64(b.Burst()) && rateOf(t.Limiter) != math.MaxFloat64 {
		return refuse("workpool: cost is %d, above the limiter's burst of %d", cost, b.Burst())
	}
	return nil
}

// Try reports whether each limiter has that cost at hand.
func (t *Tariff) Try(cost int64) bool {
	for ; t != nil; t = t.Above {
		if t.Limiter != nil && !try(t.Catch, t.Report, t.waitFor(cost)) {
			return false
		}
	}
	return true
}

func (t *Tariff) waitFor(cost int64) func(context.Context) error {
	return func(ctx context.Context) error { return t.Limiter.WaitN(ctx, int(cost)) }
}

// A Bill is the wait of one attempt for one limiter.
type Bill struct {
	tariff *Tariff
	ctx    context.Context
	cancel context.CancelFunc
}

// NewBill returns a bill of the limiter of t. It may be called under the lock.
func (t *Tariff) NewBill() *Bill {
	b := &Bill{tariff: t}
	b.ctx, b.cancel = newAskContext()
	return b
}

// Cancel ends the wait. Likewise; and b may be nil.
func (b *Bill) Cancel() {
	if b != nil {
		b.cancel()
	}
}

// Pay returns nil when the limiter has granted cost, and an error if it never will or b has been cancelled. A
// limiter that is out of order is asked again. A task that must run pays in parts what it cannot pay at once.
func (b *Bill) Pay(cost int64, mustRun bool) error {
	for backOff := retry.NextBackOff(0); ; backOff = retry.NextBackOff(backOff) {
		tooLarge, err := b.ask(cost)
		switch {
		case err == nil || b.ctx.Err() != nil || tooLarge && !mustRun:
			return err
		case tooLarge && cost > 1:
			return errors.Join(b.Pay(cost/2, true), b.Pay(cost-cost/2, true))
		}
		b.tariff.Report(limiterError(err))
		select {
		case <-time.After(backOff):
		case <-b.ctx.Done():
			return err
		}
	}
}

// ask calls the limiter, and says whether an error is the fault of the cost. If the limiter names no burst,
// that is so if it grants a cost of 0 and then refuses this one again.
func (b *Bill) ask(cost int64) (tooLarge bool, err error) {
	t := b.tariff
	wait := func(n int64) error { return waitAtCurrentRate(b.ctx, t.Limiter, t.waitFor(n)) }
	broken := t.Catch.Isolate(func() {
		err = wait(cost)
		if err == nil || b.ctx.Err() != nil {
			return
		}
		if _, ok := t.Limiter.(bucket); ok {
			tooLarge = t.checkBurst(cost) != nil
		} else if wait(0) == nil {
			err = wait(cost)
			tooLarge = err != nil
		}
	})
	switch {
	case broken != nil:
		return false, broken
	case tooLarge:
		return true, refuse("workpool: the limiter refuses a cost of %d: %w", cost, err)
	}
	return false, err
}
