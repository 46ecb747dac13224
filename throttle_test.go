package workpool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

// tokens is a Limiter that allows a start for each nil sent on it.
type tokens chan error

func (c tokens) Wait(ctx context.Context) error {
	select {
	case err := <-c:
		if errors.Is(err, errPanicPlease) {
			explode()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errPanicPlease = errors.New("panic, please")

func (c tokens) grant(n int) {
	for range n {
		c <- nil
	}
	synctest.Wait()
}

func TestEachStartTakesOneToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := make(tokens, 100)
		p := newPool(t, 2, workpool.WithRateLimit(limiter))
		g := block(t, p, 5)
		equal(t, "workers while waiting", p.Stats().Workers, 0)
		limiter.grant(3)
		equal(t, "running", p.Stats().Running, 2)
		equal(t, "tokens left while at the limit", len(limiter), 1)
		g.open()
		synctest.Wait()
		equal(t, "completed", p.Stats().Completed, 3)
		equal(t, "handed back", len(p.Stop()), 2)
	})
}

func TestRateLimitCoversNestedWorkAndEachSliceItem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := make(tokens, 100)
		p := newPool(t, 1, workpool.WithRateLimit(limiter))
		doing := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return second(workpool.MapSlice(ctx, p, upTo(9), identity)) })
		})
		limiter.grant(9)
		doing.blocked(t)
		limiter.grant(1)
		doing.returned(t, nil)
	})
}

func TestChildsRateLimitLeavesOthersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		ctx, cancel := context.WithCancel(bg)
		f := workpool.Go(ctx, must(p.Child(1, workpool.WithRateLimit(make(tokens)))), failIfRun(t))
		ok(t, workpool.Do(bg, p, succeed))
		cancel()
		is(t, second(f.Wait(bg)), context.Canceled)
	})
}

func TestLimiterFailureIsReportedAndCostsNoTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var errs journal[error]
		limiter := make(tokens, 3)
		limiter <- errBoom
		limiter <- errPanicPlease
		limiter <- nil
		ok(t, workpool.Do(bg, newPool(t, 1, workpool.WithRateLimit(limiter), workpool.WithErrorHandler(errs.add)), succeed))
		is(t, errs.all()[0], errBoom)
		isPanic(t, errs.all()[1], "explode")
	})
}
