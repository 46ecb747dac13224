package workpool_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// An arrivals is calls that come at random, whatever became of those before.
type arrivals struct {
	perSecond float64
	takes     time.Duration

	offered, served, refusedAtOnce atomic.Int64
	longestWait                    atomic.Int64
}

func (a *arrivals) run(t *testing.T, p *workpool.Pool, seed uint64, length time.Duration) {
	rng := rand.New(rand.NewPCG(seed, 3))
	var wg sync.WaitGroup
	for end := time.Now().Add(length); time.Now().Before(end); {
		time.Sleep(time.Duration(rng.ExpFloat64() / a.perSecond * float64(time.Second)))
		a.offered.Add(1)
		wg.Go(func() {
			began := time.Now()
			var waited time.Duration
			switch err := workpool.Do(bg, p, job(func() { waited = time.Since(began); time.Sleep(a.takes) })); {
			case err == nil && time.Now().Before(end):
				a.served.Add(1)
			case err == nil:
				a.offered.Add(-1)
			default:
				if waited = time.Since(began); waited == 0 {
					a.refusedAtOnce.Add(1)
				}
				is(t, err, workpool.ErrFull)
			}
			for old := a.longestWait.Load(); int64(waited) > old && !a.longestWait.CompareAndSwap(old, int64(waited)); {
				old = a.longestWait.Load()
			}
		})
	}
	wg.Wait()
}

func TestOverloadedPoolServesItsCapacityAndNoneWaitsLong(t *testing.T) {
	const capacity, seconds, maxWait = 200, 10, 200 * time.Millisecond
	for _, times := range []float64{2, 5} {
		for _, queue := range []int{0, 1024} {
			bubble(t, fmt.Sprint(times, "x/queue=", queue), func(t *testing.T) {
				p := newPool(t, 8, workpool.WithMaxWait(maxWait), workpool.WithQueue(queue))
				a := arrivals{perSecond: times * capacity, takes: 40 * time.Millisecond}
				a.run(t, p, 1, seconds*time.Second)
				served, refused := a.served.Load(), a.offered.Load()-a.served.Load()
				if served < 0.95*capacity*seconds || time.Duration(a.longestWait.Load()) > maxWait || a.refusedAtOnce.Load() < refused*8/10 {
					t.Errorf("served %d; refused %d, %d of them at once; longest wait %v",
						served, refused, a.refusedAtOnce.Load(), time.Duration(a.longestWait.Load()))
				}
				equal(t, "rejected", balanced(t, p).Rejected, uint64(refused))
				together(20, func(int) { is(t, workpool.Do(bg, p, job(func() { time.Sleep(a.takes) })), nil) }) // it has recovered
			})
		}
	}
}

func TestEveryWayToWaitIsShedAtTheDeadline(t *testing.T) {
	for i, wait := range waysToWait {
		for _, queue := range []int{0, 10} {
			bubble(t, fmt.Sprint(i, "/queue=", queue), func(t *testing.T) {
				p := newPool(t, 1, workpool.WithMaxWait(time.Second), workpool.WithQueue(queue))
				block(t, p, 1)
				for _, target := range []*workpool.Pool{p, must(p.Child(1)), newKeys(p).For("a")} {
					began := time.Now()
					is(t, wait(bg, target, []uint64{0}, func(ctx context.Context, _ uint64) error { return second(failIfRun(t)(ctx)) }), workpool.ErrFull)
					is(t, second(target.Acquire(bg)), workpool.ErrFull)
					equal(t, "time", time.Since(began), 2*time.Second)
				}
				equal(t, "queued", p.Stats().Queued, 0)
			})
		}
	}
}

func TestWhatIsNeverShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithMaxWait(time.Millisecond), workpool.WithQueue(1))
		equalSlices(t, "slice", must(workpool.MapSlice(bg, p, upTo(5), takeASecond)), upTo(5))
		equalSlices(t, "stream", collect(workpool.Map(bg, p, count(5), takeASecond)).values, upTo(5))
		ok(t, workpool.Do(bg, p, func(ctx context.Context) error {
			f := workpool.Go(ctx, p, answer)
			time.Sleep(time.Hour)
			return second(f.Wait(ctx))
		}))

		g, ran := block(t, p, 1), false
		ok(t, p.Submit(bg, func() { ran = true }))
		is(t, p.Submit(bg, noop), workpool.ErrFull)
		g.open()
		ok(t, p.Wait(bg))
		equal(t, "the accepted task ran", ran, true)
	})
}

// eachSharing runs f with tenants that are keys, and then children.
func eachSharing(t *testing.T, limit int, opts []workpool.Option, f func(t *testing.T, tenant func(int) *workpool.Pool)) {
	bubble(t, "keys", func(t *testing.T) {
		f(t, must(workpool.NewKeyed[int](newPool(t, limit, opts...), workpool.WithKeyLimit(limit), workpool.WithFairShare())).For)
	})
	bubble(t, "children", func(t *testing.T) {
		p := newPool(t, limit, append(opts, workpool.WithFairShare())...)
		f(t, func(int) *workpool.Pool { return must(p.Child(limit)) })
	})
}

func TestTenantsGetEqualTimeWhateverTheirTasksTake(t *testing.T) {
	takes := []time.Duration{10 * time.Millisecond, 50 * time.Millisecond, 500 * time.Millisecond}
	for _, c := range []struct{ limit, callers, queue int }{{1, 1, 100}, {1, 8, 100}, {4, 20, 100}, {6, 20, 100}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			eachSharing(t, c.limit, []workpool.Option{workpool.WithQueue(c.queue)}, func(t *testing.T, tenant func(int) *workpool.Pool) {
				var used [3]atomic.Int64
				ctx, cancel := context.WithTimeout(bg, 15*time.Second)
				defer cancel()
				together(len(takes), func(i int) {
					p := tenant(i)
					together(c.callers, func(int) {
						for workpool.Do(ctx, p, job(func() { time.Sleep(takes[i]); used[i].Add(int64(takes[i])) })) == nil {
							continue
						}
					})
				})
				// With one caller, the shortest has no task waiting just when its last has ended.
				short, middle, long := float64(used[0].Load()), float64(used[1].Load()), float64(used[2].Load())
				if math.Abs(long/middle-1) > 0.15 || c.callers > 1 && math.Abs(long/short-1) > 0.15 {
					t.Errorf("the tenants had %v, %v and %v", time.Duration(used[0].Load()), time.Duration(used[1].Load()), time.Duration(long))
				}
			})
		})
	}
}

func TestQuietTenantsLoseNothingToHeavyOnes(t *testing.T) {
	const heavy, quiet, capacity = 40, 10, 400
	for _, queue := range []int{16, 1024} {
		t.Run(fmt.Sprint("queue=", queue), func(t *testing.T) {
			opts := []workpool.Option{workpool.WithMaxWait(500 * time.Millisecond), workpool.WithQueue(queue)}
			eachSharing(t, 16, opts, func(t *testing.T, tenant func(int) *workpool.Pool) {
				all := make([]arrivals, heavy+quiet)
				together(len(all), func(i int) {
					if all[i].perSecond, all[i].takes = 2*capacity/heavy, 40*time.Millisecond; i >= heavy {
						all[i].perSecond = 4
					}
					all[i].run(t, tenant(i), uint64(i), 10*time.Second)
				})
				var offered, served, total int64
				for i := range all {
					if total += all[i].served.Load(); i >= heavy {
						offered, served = offered+all[i].offered.Load(), served+all[i].served.Load()
					}
				}
				t.Logf("quiet tenants: %d of %d served; all: %d", served, offered, total)
				if served*100 <= offered*99 || total < 0.95*capacity*10 {
					t.Fail()
				}
			})
		})
	}
}

func TestQuietTenantEntersAPoolThatIsFullOfCalls(t *testing.T) {
	eachSharing(t, 1, []workpool.Option{workpool.WithQueue(4)}, func(t *testing.T, tenant func(int) *workpool.Pool) {
		heavy, quiet := tenant(0), tenant(1)
		g := newGate(t)
		var ran journal[string]
		for range 20 {
			start(func() error {
				return workpool.Do(bg, heavy, job(func() { g.pass(); time.Sleep(time.Second); ran.add("heavy") }))
			})
		}
		is(t, heavy.TrySubmit(noop), workpool.ErrFull)
		ok(t, quiet.TrySubmit(ran.adding("quiet")))
		g.open()
		ok(t, heavy.Wait(bg))
		equal(t, "second to run", ran.all()[1], "quiet")
	})
}

func hang(context.Context) error {
	time.Sleep(time.Hour)
	return nil
}
