package docs_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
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

func TestNewRateAppliesWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests, tokens := rate.NewLimiter(rate.Every(time.Hour), 1), rate.NewLimiter(rate.Every(time.Hour), 100)
		started := pacedBacklog(t, requests, 50)
		pool, err := workpool.NewFunc(8, func(int) { started.Add(1) }, workpool.WithCostRate(tokens))
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		defer pool.Stop()
		if _, err := pool.Costing(100).SubmitAll(t.Context(), make([]int, 50)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute + time.Millisecond)
		if n := started.Load(); n != 2 {
			t.Errorf("%d tasks have started, want one for each burst", n)
		}
		requests.SetLimit(1000)
		tokens.SetLimit(100_000)
		time.Sleep(time.Second)
		if n := started.Load(); n != 100 {
			t.Errorf("%d tasks of 100 have started", n)
		}
	})
}

func TestCostAboveTheBurstIsRefusedAtOnce(t *testing.T) {
	limiter := rate.NewLimiter(10, 100)
	pool, err := workpool.New(1, workpool.WithCostRate(limiter))
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	const want = "workpool: cost is 101, above the limiter's burst of 100"
	if err := pool.Costing(101).Submit(t.Context(), func() { t.Error("the task ran") }); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	limiter.SetLimit(rate.Inf)
	if err := pool.Costing(101).Submit(t.Context(), func() {}); err != nil {
		t.Errorf("with no limit: %v", err)
	}
}

// The API keeps a bucket of its own, and the jobs' costs vary a hundredfold.
func TestJobsUseATokenQuotaAndNoneIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const jobs, perSecond, burst = 2000, 1000, 10_000
		api := rate.NewLimiter(perSecond, burst+1) // one more, for rounding
		pool, err := workpool.New(64, workpool.WithCostRate(rate.NewLimiter(perSecond, burst)), workpool.WithTiming())
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		random, costs, total := rand.New(rand.NewPCG(1, 2)), make([]int, jobs), 0
		for i := range costs {
			costs[i] = int(100 * math.Pow(100, random.Float64()))
			total += costs[i]
		}

		began := time.Now()
		err = workpool.ForEach(t.Context(), pool, slices.Values(costs), func(_ context.Context, cost int) error {
			if !api.AllowN(time.Now(), cost) {
				return errors.New("refused")
			}
			time.Sleep(time.Second)
			return nil
		}, workpool.WithItemCost(func(cost int) int64 { return int64(cost) }))
		if err != nil {
			t.Fatal(err)
		}
		used, timing := float64(total)/(burst+perSecond*time.Since(began).Seconds()), pool.Stats().Timing
		t.Logf("%.2f%% of the quota; wait %v; run %v", 100*used, timing.Wait, timing.Run)
		if used < 0.95 || timing.Run.Max > time.Second || timing.Wait.P50 < time.Minute {
			t.Fail()
		}
	})
}

func TestSmallChangesOfRateCostNoTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := rate.NewLimiter(1, 1)
		first, second := pacedBacklog(t, limiter, 500), pacedBacklog(t, limiter, 500)
		for i := range 100 {
			time.Sleep(700 * time.Millisecond)
			limiter.SetLimit(1 + rate.Limit(i%7)/1000)
		}
		if n := first.Load() + second.Load(); n < 70 {
			t.Errorf("%d starts in 70 seconds, at one a second", n)
		}
	})
}
