package workpool_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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

// The tests below put a tuned pool in a service: work that comes by the clock, deadlines, and
// callers who do not wait. Backlogs under quotas are in internal/tune/livetest.

var errRefused = errors.New("refused")

// A quota accepts perSecond calls in each second.
type quota struct {
	perSecond int

	mu     sync.Mutex
	second int64
	used   int
}

func (q *quota) call(context.Context) error {
	q.mu.Lock()
	if now := time.Now().Unix(); now != q.second {
		q.second, q.used = now, 0
	}
	q.used++
	accepted := q.used <= q.perSecond
	q.mu.Unlock()
	if !accepted {
		time.Sleep(5 * time.Millisecond)
		return workpool.Throttled(errRefused, 0)
	}
	time.Sleep(200 * time.Millisecond)
	return nil
}

// arrive calls request 100 times a second, at random, and returns the share of the calls from the
// last quarter of the time that went well.
func arrive(length time.Duration, request func(since time.Duration) bool) float64 {
	var wg sync.WaitGroup
	var late, well atomic.Int64
	rng := rand.New(rand.NewPCG(1, 2))
	for began := time.Now(); time.Since(began) < length; time.Sleep(time.Duration(rng.ExpFloat64() * 1e7)) {
		since := time.Since(began)
		wg.Go(func() {
			if good := request(since); since > length*3/4 {
				if late.Add(1); good {
					well.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return float64(well.Load()) / float64(late.Load())
}

func TestPaceHoldsForTasksThatFindTheQueueEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 256, workpool.WithAutoTune(), workpool.WithRetry(100, 100*time.Millisecond, 5*time.Second))
		q, began := &quota{perSecond: 50}, time.Now()
		must(workpool.MapSlice(bg, p, make([]int, 3000), func(ctx context.Context, i int) (int, error) { return i, q.call(ctx) }))
		if took, s := time.Since(began), p.Stats(); took > 75*time.Second || s.Throttled > 600 {
			t.Errorf("a minute's quota took %v, with %d refusals", took, s.Throttled)
		}
	})
}

func TestTunedPoolRecoversFromASpellOfErrors(t *testing.T) {
	for name, c := range map[string]struct {
		err   error
		after int // one call in so many fails after the spell, or none
	}{
		"plain":                     {errRefused, 0},
		"throttled":                 {workpool.Throttled(errRefused, 0), 0},
		"throttled, then a trickle": {workpool.Throttled(errRefused, 0), 100},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 256, workpool.WithAutoTune())
				var calls atomic.Int64
				began := time.Now()
				backend := func(ctx context.Context) error {
					n, since := int(calls.Add(1)), time.Since(began)
					if spell := 10*time.Second < since && since < 13*time.Second; spell && n%10 < 7 || !spell && c.after > 0 && n%c.after == 0 {
						return c.err
					}
					time.Sleep(50 * time.Millisecond)
					return ctx.Err()
				}
				share := arrive(80*time.Second, func(time.Duration) bool {
					ctx, cancel := context.WithTimeout(bg, time.Second)
					defer cancel()
					return workpool.Do(ctx, p, backend) == nil
				})
				if share < 0.97 {
					t.Errorf("%.0f%% of the calls succeed, long after the spell", 100*share)
				}
			})
		})
	}
}

func TestTunedLimitRisesForCallersWhoDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 256, workpool.WithAutoTune())
		share := arrive(20*time.Second, func(time.Duration) bool {
			done, err := p.TryAcquire()
			if err == nil {
				time.Sleep(100 * time.Millisecond)
				done(nil)
			}
			return err == nil
		})
		if share < 0.98 {
			t.Errorf("%.0f%% of a light load got a permit", 100*share)
		}
	})
}

func TestPaceDoesNotOutliveALongIdleTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 256, workpool.WithAutoTune(), workpool.WithRetry(100, 100*time.Millisecond, time.Second))
		job := func(q *quota) time.Duration {
			began := time.Now()
			must(workpool.MapSlice(bg, p, make([]int, 300), func(ctx context.Context, i int) (int, error) { return i, q.call(ctx) }))
			return time.Since(began)
		}
		job(&quota{perSecond: 10})
		time.Sleep(time.Hour)
		if took := job(&quota{perSecond: 1000}); took > 5*time.Second {
			t.Errorf("the next job took %v", took)
		}
	})
}

// A lone caller always finds the queue empty. If it got past the pace, those who came later would
// wait for all its starts.
func TestPaceHoldsForEveryWayIn(t *testing.T) {
	type task = func(context.Context) error
	ways := map[string]func(*workpool.Pool, task){
		"Acquire": func(p *workpool.Pool, f task) { must(p.Acquire(bg))(f(bg)) },
		"Do":      func(p *workpool.Pool, f task) { _ = workpool.Do(bg, p, f) },
	}
	targets := map[string]func(*workpool.Pool) *workpool.Pool{
		"the pool": func(p *workpool.Pool) *workpool.Pool { return p },
		"a child":  func(p *workpool.Pool) *workpool.Pool { return must(p.Child(100)) },
		"a key": func(p *workpool.Pool) *workpool.Pool {
			return must(workpool.NewKeyed[int](p, workpool.WithKeyLimit(100))).For(1)
		},
	}
	for name, call := range ways {
		for place, target := range targets {
			t.Run(name+" on "+place, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := target(newPool(t, 256, workpool.WithAutoTune()))
					calls := 0
					for began := time.Now(); time.Since(began) < time.Minute; calls++ {
						call(p, func(context.Context) error {
							time.Sleep(20 * time.Millisecond)
							return workpool.Throttled(errRefused, 0)
						})
					}
					if calls > 100 {
						t.Errorf("%d calls reached a backend that refuses all", calls)
					}

					var wg sync.WaitGroup
					began := time.Now()
					for range 20 {
						wg.Go(func() { call(p, func(context.Context) error { time.Sleep(20 * time.Millisecond); return nil }) })
					}
					if wg.Wait(); time.Since(began) > 20*time.Second {
						t.Errorf("20 calls took %v once the backend was well", time.Since(began))
					}
				})
			})
		}
	}
}
