package docs_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
)

// The guide pairs WithRateLimit with x/time/rate, which the root module cannot import.

// pacedBacklog queues n tasks behind limiter, and returns the count of those started.
func pacedBacklog(t *testing.T, limiter workpool.Limiter, n int) *atomic.Int64 {
	t.Helper()
	var started atomic.Int64
	pool, err := workpool.NewFunc(8, func(int) { started.Add(1) },
		workpool.WithRateLimit(limiter), workpool.WithQueue(n), workpool.WithErrorHandler(func(error) {}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		pool.Stop()
		pool.Close()
	})
	if _, err := pool.SubmitAll(t.Context(), make([]int, n)); err != nil {
		t.Fatal(err)
	}
	return &started
}

func TestPoolStartsNoMoreThanTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := pacedBacklog(t, rate.NewLimiter(100, 5), 500)
		time.Sleep(time.Second + time.Millisecond)
		if n := started.Load(); n != 105 {
			t.Errorf("%d starts in a second, want the burst of 5 and 100 more", n)
		}
	})
}

// An oversleeper wakes on a whole millisecond, as a real timer tends to.
type oversleeper struct{ *rate.Limiter }

func (o oversleeper) Wait(ctx context.Context) error {
	asked := time.Now()
	err := o.Limiter.Wait(ctx)
	if now := time.Now(); now.After(asked) {
		time.Sleep(now.Truncate(time.Millisecond).Add(time.Millisecond).Sub(now))
	}
	return err
}

func TestHighRateSurvivesTimersThatOversleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := pacedBacklog(t, oversleeper{rate.NewLimiter(5000, 1)}, 6000)
		time.Sleep(time.Second)
		if n := started.Load(); n < 4500 || n > 5001 {
			t.Errorf("%d starts in a second, want nearly 5,000", n)
		}
		time.Sleep(time.Minute) // no call is left oversleeping
	})
}

func TestPoolGoesOnWhenItsLimiterIsRaisedFromZero(t *testing.T) {
	for name, set := range map[string]func(*rate.Limiter, int){
		"rate":  func(l *rate.Limiter, n int) { l.SetLimit(rate.Limit(n)) },
		"burst": (*rate.Limiter).SetBurst,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiter := rate.NewLimiter(100, 1)
				started := pacedBacklog(t, limiter, 500)
				time.Sleep(100 * time.Millisecond)
				set(limiter, 0)
				time.Sleep(time.Second) // for the tokens already promised
				before := started.Load()
				time.Sleep(time.Minute)
				if n := started.Load() - before; n > 0 {
					t.Errorf("%d tasks started at zero", n)
				}
				set(limiter, 1000)
				time.Sleep(time.Minute)
				if n := started.Load(); n != 500 {
					t.Errorf("%d tasks of 500 have started", n)
				}
			})
		})
	}
}
