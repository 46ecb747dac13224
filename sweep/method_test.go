package sweep_test

import (
	"flag"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/sweep"
)

var seeds = flag.Int("seeds", 1, "sweeps of each backend in TestTheMethodFindsKnownTruths")

// A known is a backend with its true answer.
type known struct {
	task  task
	truth int
	quota float64 // that the answer must name
	cap   int     // likewise, and then no quota
	opts  []sweep.Option
}

func kneeOf(capacity float64) int { return int(math.Ceil(0.95 * capacity)) }

func hardKnee(d *dice, p pace) known {
	n := int(d.between(3, 25))
	return known{task: slots(n, p), truth: kneeOf(float64(n))}
}

func gentleKnee(d *dice, p pace) known {
	half := d.between(0.5, 2)
	task, knee := curved(p, 256, func(n float64) float64 { return (half + n) / (half + 1) })
	return known{task: task, truth: knee}
}

// underQuota has tasks of 50 ms, and a quota of 100 to 300 a second with a burst of five seconds.
func underQuota(d *dice, enforce func(*bucket, task) task) known {
	rate := d.between(100, 300)
	task := enforce(newBucket(rate, 5*rate), slots(1000, d.around(5*service)))
	return known{task: task, truth: kneeOf(rate * 0.05), quota: rate}
}

// widest is the most that the median answer's upper bound may be of its lower one. Without it, a
// range of every size would pass.
var knowns = []struct {
	name   string
	widest float64
	make   func(*dice) known
}{
	{"hard knee", 1.5, func(d *dice) known { return hardKnee(d, d.exponential(service)) }},
	{"gentle knee", 8, func(d *dice) known { return gentleKnee(d, d.exponential(service)) }},
	{"thrashing", 2, func(d *dice) known {
		crosstalk := d.between(0.001, 0.01)
		task, knee := curved(d.exponential(service), 256, func(n float64) float64 { return 1 + 0.02*(n-1) + crosstalk*n*(n-1) })
		return known{task: task, truth: knee}
	}},
	{"quota with a burst", 1.25, func(d *dice) known {
		return underQuota(d, func(b *bucket, next task) task { return b.refusing(errThrottled, next) })
	}},
	{"quota with plain errors and short rounds", 1.25, func(d *dice) known {
		k := underQuota(d, func(b *bucket, next task) task { return b.refusing(errBusy, next) })
		k.opts = []sweep.Option{sweep.WithRoundTime(500 * time.Millisecond)}
		return k
	}},
	{"quota that delays", 3, func(d *dice) known {
		k := underQuota(d, (*bucket).delaying)
		k.quota = 0 // it is seen only if the rounds overshoot it
		return k
	}},
	{"quota by the second", 1.25, func(d *dice) known {
		return underQuota(d, func(b *bucket, next task) task { return windowed(int(b.rate), time.Second, next) })
	}},
	{"errors that ignore load", 1.5, func(d *dice) known {
		share := []float64{0.01, 0.01, 0.05, 0.25}[int(d.between(0, 4))]
		return known{task: d.flaky(share, slots(64, d.around(service))), truth: kneeOf(64), opts: []sweep.Option{sweep.WithRoundTime(10 * service)}}
	}},
	{"errors beyond a capacity", 1.25, func(d *dice) known {
		n, p := int(d.between(3, 25)), d.around(service)
		return known{truth: kneeOf(float64(n)), task: loaded(func(inFlight int) (time.Duration, error) {
			if inFlight > n {
				return service / 5, errBusy
			}
			return p(), nil
		})}
	}},
	{"refusals beyond a cap", 1.25, func(d *dice) known {
		n := int(d.between(3, 25))
		return known{task: capped(n, d.around(service)), truth: kneeOf(float64(n)), cap: n}
	}},
	{"steady arrivals", 1.5, func(d *dice) known {
		rate := d.between(60, 400)
		return known{task: slots(1000, d.exponential(5*service)), truth: int(rate*0.05) + 1, opts: []sweep.Option{sweep.WithRate(rate)}}
	}},
	{"latency goal", 1.5, func(d *dice) known {
		// The p99 of a pace that is within a fifth is 1.196 times its mean.
		most := d.between(5, 25)
		task, knee := curved(d.around(service), int(most), func(n float64) float64 { return 1 + n/20 })
		return known{task: task, truth: knee, opts: []sweep.Option{sweep.WithLatencyGoal(scaled(service, 1.196*(1+most/20)))}}
	}},
	{"drift", 1.5, func(d *dice) known { return hardKnee(d, d.drifting(d.exponential(service))) }},
	{"noise of 20%", 5, func(d *dice) known { return hardKnee(d, d.noisy(d.exponential(service))) }},
	{"gentle knee and noise of 20%", 16, func(d *dice) known { return gentleKnee(d, d.noisy(d.exponential(service))) }},
}

// Of 100 seeds, 95 must give an answer or a range within 25% of the truth, and one at most may
// name a size that is off by half or double. That takes some minutes:
//
//	go test ./sweep -run KnownTruths -seeds 100 -timeout 1h -v
func TestTheMethodFindsKnownTruths(t *testing.T) {
	if testing.Short() {
		t.Skip("it sweeps every backend")
	}
	allMisses := 0
	defer func() {
		if allMisses > max(len(knowns)**seeds/20, 2) {
			t.Errorf("%d answers were wrong in all", allMisses)
		}
	}()
	for _, backend := range knowns {
		t.Run(backend.name, func(t *testing.T) {
			var misses, gross, single int
			var widths, spreads []float64
			for seed := range *seeds {
				k, r := sweepKnown(t, seed, backend.make)
				a, truth := r.Answer, float64(k.truth)
				low, high := float64(a.Low), float64(a.High)
				widths = append(widths, high/max(low, 1))
				if best, ok := r.Best(); ok {
					spreads = append(spreads, best.Spread/best.Throughput)
				}
				if a.Kind == sweep.Knee {
					single++
					low, high = float64(a.Workers), float64(a.Workers)
					if low >= 2*truth || low <= truth/2 {
						gross++
					}
				}
				wrongLimit := a.Cap != k.cap || (k.quota > 0 || k.cap > 0) && math.Abs(a.Quota-k.quota) > 0.1*k.quota
				if low > 1.25*truth || high < 0.75*truth || wrongLimit {
					misses++
					t.Logf("seed %d: the truth is %d (quota %.0f); got %s", seed, k.truth, k.quota, a.Sentence)
				}
			}
			t.Logf("%d of %d right, %d single sizes, %d off by half or double; median width %.2f, spread %.0f%%",
				*seeds-misses, *seeds, single, gross, median(widths), 100*median(spreads))
			// A few seeds say little of one backend, and are judged together.
			allMisses += misses
			if gross > *seeds/100 || *seeds >= 20 && (misses > *seeds/20 || median(widths) > backend.widest) {
				t.Error("too many answers are wrong or vague")
			}
		})
	}
}

func sweepKnown(t *testing.T, seed int, backend func(*dice) known) (k known, r *sweep.Result) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Duration(seed) * 137 * time.Millisecond) // the start seeds the sweep's shuffles
		k = backend(newDice(seed))
		r = mustRun(t, k.task, k.opts...)
	})
	return k, r
}

// mustRun leaves out the self-tuning pool, unless opts ask for it.
func mustRun(t *testing.T, task task, opts ...sweep.Option) *sweep.Result {
	t.Helper()
	r, err := sweep.Run(t.Context(), task, append([]sweep.Option{sweep.WithTuneTime(0), sweep.WithQueue(64)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func median(xs []float64) float64 {
	return slices.Sorted(slices.Values(xs))[len(xs)/2]
}
