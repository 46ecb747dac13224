package sweep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// The backends here run on synctest's clock, so the figures are exact.
const service = 10 * time.Millisecond

var errBusy = errors.New("busy")

// serving returns a backend that serves capacity tasks at a time. The rest wait.
func serving(capacity int) Task {
	slots := make(chan struct{}, capacity)
	return func(context.Context, int) error {
		slots <- struct{}{}
		time.Sleep(service)
		<-slots
		return nil
	}
}

// loaded returns a backend whose time and outcome depend on the tasks in flight.
func loaded(serve func(inFlight int) (time.Duration, error)) Task {
	var inFlight atomic.Int64
	return func(context.Context, int) error {
		took, err := serve(int(inFlight.Add(1)))
		time.Sleep(took)
		inFlight.Add(-1)
		return err
	}
}

// A journal is an Observer that notes the rounds, and may act on each.
type journal struct {
	steps []Step
	then  func(Step)
}

func (*journal) Running(Step, result.Round) {}

func (j *journal) Finished(step Step, _ result.Round) {
	j.steps = append(j.steps, step)
	if j.then != nil {
		j.then(step)
	}
}

func config() Config {
	return Config{MaxWorkers: 256, Rounds: 2, Queue: 64, Timeout: time.Minute, Observer: &journal{}}
}

func mustRun(t *testing.T, c Config, task Task) *result.Result {
	t.Helper()
	r, err := Run(t.Context(), c, task)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(got, want float64) bool { return math.Abs(got-want) <= 0.03*want }

func TestSearchFindsTheKnee(t *testing.T) {
	for _, capacity := range []int{1, 3, 16, 21} {
		synctest.Test(t, func(t *testing.T) {
			r := mustRun(t, config(), serving(capacity))
			knee := float64(r.Answer.Workers)
			if knee < 0.95*float64(capacity) || knee > resolution*float64(capacity) || r.ClimbEnd != result.AtPlateau {
				t.Errorf("capacity %d: got %q, with the climb ended by %s", capacity, r.Answer.Sentence, r.ClimbEnd)
			}
		})
	}
}

func TestSearchBacksOffFromErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.TuneTime = time.Second
		r := mustRun(t, c, loaded(func(inFlight int) (time.Duration, error) {
			if inFlight > 12 {
				return service / 2, errBusy
			}
			return service, nil
		}))
		if r.Answer.Workers != 12 || r.ClimbEnd != result.AtErrors || r.Tuned.Ceiling != 16 {
			t.Errorf("got %q, ended by %s, tuned under %d", r.Answer.Sentence, r.ClimbEnd, r.Tuned.Ceiling)
		}
		top := r.Sizes[len(r.Sizes)-1]
		if top.Workers != 16 || len(top.WarmUps) != 1 || len(top.Rounds) != 0 || top.FirstError != "busy" || top.Throughput > 1200 {
			t.Errorf("the size that failed should run once and gain nothing by its failures; got %+v", top)
		}
	})
}

func TestSearchStopsWhenTheTargetThrashes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, config(), loaded(func(inFlight int) (time.Duration, error) {
			over := time.Duration(max(inFlight-6, 0))
			return service + over*over*time.Millisecond, nil
		}))
		if top := r.Sizes[len(r.Sizes)-1].Workers; r.ClimbEnd != result.AtLatency || top != 16 || r.Answer.Workers < 6 || r.Answer.Workers > 7 {
			t.Errorf("got %q, ended at %d by %s", r.Answer.Sentence, top, r.ClimbEnd)
		}
	})
}

func TestSearchKeepsUnderTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.MaxWorkers = 6
		r := mustRun(t, c, serving(100))
		if top := r.Sizes[len(r.Sizes)-1]; top.PeakRunning != 6 || r.ClimbEnd != result.AtCeiling || r.Answer.Kind != result.Range {
			t.Errorf("got %q, ended at %d by %s", r.Answer.Sentence, top.PeakRunning, r.ClimbEnd)
		}
	})
}

func TestBatchesRunInShuffledPassesAfterAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, j := config(), &journal{}
		c.Workers, c.Tasks, c.Rounds, c.Queue, c.Observer = []int{1, 2, 5, 10}, 40, 12, 3, j
		var log bytes.Buffer
		c.Log = slog.New(slog.NewJSONHandler(&log, nil))
		r := mustRun(t, c, serving(5))

		for _, s := range r.Sizes {
			want := 0.4 / float64(min(s.Workers, 5))
			if !near(s.MeanSeconds, want) || !near(s.Throughput, 40/want) || s.Succeeded != 12*40 ||
				s.PeakRunning != s.Workers || s.PeakQueued < 3 || s.PeakQueued > 3+s.Workers {
				t.Errorf("%d workers: got %v s, %v/s and %+v", s.Workers, s.MeanSeconds, s.Throughput, s.Counts)
			}
		}
		if got := r.Sizes[3].Latency; !near(got.P50, 20) || !near(got.P99, 20) {
			t.Errorf("at twice the capacity, got %+v; want 20 ms", got)
		}

		orders := map[string]bool{}
		for pass, steps := range slices.Collect(slices.Chunk(j.steps, 4)) {
			var order []int
			for _, step := range steps {
				if step.Round != pass || (step.Phase == WarmingUp) != (pass == 0) {
					t.Errorf("pass %d has %+v", pass, step)
				}
				order = append(order, step.Workers)
			}
			orders[fmt.Sprint(order)] = true
		}
		if len(orders) == 1 {
			t.Errorf("every pass had the order %v", orders)
		}
		if got := strings.Count(log.String(), `"phase":"round"`); got != 4*12*40 {
			t.Errorf("the log has %d measured tasks", got)
		}
	})
}

func TestEveryTaskHasItsOwnNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.Workers, c.Tasks = []int{1, 2}, 10
		numbers := make(chan int, 1000)
		mustRun(t, c, func(_ context.Context, n int) error {
			numbers <- n
			time.Sleep(service)
			return nil
		})
		close(numbers)
		seen := make([]bool, len(numbers))
		for n := range numbers {
			seen[n] = true
		}
		if i := slices.Index(seen, false); i >= 0 {
			t.Errorf("no task had number %d", i)
		}
	})
}

func TestSteadyArrivalsShowTheWaitInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.Workers, c.Rate, c.RoundTime, c.Queue = []int{2, 5, 10}, 400, time.Second, 0
		r := mustRun(t, c, serving(100))
		few, enough := r.Sizes[0], r.Sizes[1]
		if !near(few.Throughput, 200) || few.WaitP99 < 450 {
			t.Errorf("too few workers: got %v/s and %+v; want 200/s, with the wait counted from when tasks were due", few.Throughput, few.Latency)
		}
		if !near(enough.Throughput, 400) || enough.WaitP99 != 0 || r.Answer.Workers != 5 {
			t.Errorf("enough workers: got %v/s, %+v and %q", enough.Throughput, enough.Latency, r.Answer.Sentence)
		}
	})
}

func TestTheSelfTuningPoolRunsAmongTheSizes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.Workers, c.TuneTime, c.Rounds = []int{8, 16}, 10*time.Second, 5
		r := mustRun(t, c, serving(8))
		share, _, ok := r.TunedShare()
		if !ok || share < 0.9 || share > 1.03 || len(r.Tuned.Rounds) != 5 || slices.Max(r.Tuned.Limits) > 16 {
			t.Errorf("got %v of the best in %d rounds, at limits %v", share, len(r.Tuned.Rounds), r.Tuned.Limits)
		}
		path := r.Tuned.Path
		if last := path[len(path)-1]; !near(last.Seconds, 10) || last.Limit > 16 || last.Throughput < 400 {
			t.Errorf("the path ends at %+v", last)
		}
	})
}

func TestCancellingKeepsWhatWasMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var hang atomic.Bool
		c := config()
		c.Workers = []int{1, 2}
		c.Observer = &journal{then: func(step Step) {
			if step.Round == 1 {
				hang.Store(true)
				time.AfterFunc(time.Second, cancel)
			}
		}}
		start := time.Now()
		r, err := Run(ctx, c, func(ctx context.Context, _ int) error {
			if hang.Load() {
				<-ctx.Done()
			}
			time.Sleep(service)
			return ctx.Err()
		})
		if !errors.Is(err, context.Canceled) || r.Answer.Kind != result.Incomplete || time.Since(start) > 3*time.Second {
			t.Fatalf("after %v, got %v and %+v", time.Since(start), err, r.Answer)
		}
		if a, b := r.Sizes[0], r.Sizes[1]; len(a.Rounds)+len(b.Rounds) != 1 || a.Failed+b.Failed != 0 {
			t.Errorf("want the one whole round, and no cancelled task as an error; got %+v", r.Sizes)
		}
	})
}

func TestATargetThatStopsWorkingEndsTheSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := Run(t.Context(), config(), func(_ context.Context, n int) error {
			time.Sleep(service)
			if n > 100 {
				return errBusy
			}
			return nil
		})
		if !errors.Is(err, errBusy) || !r.Incomplete || r.Sizes[0].Succeeded == 0 {
			t.Errorf("got %v and %+v", err, r)
		}
	})
}

func TestATaskThatNeverAnswersFailsAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r, err := Run(t.Context(), config(), func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		})
		if r != nil || err == nil || !strings.Contains(err.Error(), "--timeout of 1m0s") || time.Since(start) != time.Minute {
			t.Errorf("after %v, got %v and %v", time.Since(start), r, err)
		}
	})
}

func TestASmallBatchIsNotTakenForTheKnee(t *testing.T) {
	for _, sizes := range [][]int{nil, {4, 8, 16}} {
		synctest.Test(t, func(t *testing.T) {
			c := config()
			c.Workers, c.Tasks = sizes, 8
			if a := mustRun(t, c, serving(100)).Answer; a.Kind != result.Range || !strings.Contains(a.Sentence, "raise --tasks") {
				t.Errorf("sizes %v: got %q", sizes, a.Sentence)
			}
		})
	}
}

func TestTheAnswerKnowsWhetherArrivalsWereKeptUpWith(t *testing.T) {
	for name, want := range map[string]struct {
		sizes          []int
		capacity, knee int
		behind         bool
	}{
		"tasks that are long beside a round": {[]int{50, 120, 240}, 1000, 120, false},
		"the largest size keeps up":          {[]int{50, 120}, 1000, 120, false},
		"the target cannot keep up":          {[]int{5, 10, 20}, 5, 5, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, slots := config(), make(chan struct{}, want.capacity)
				c.Workers, c.Rate = want.sizes, 100
				a := mustRun(t, c, func(context.Context, int) error {
					slots <- struct{}{}
					time.Sleep(time.Second)
					<-slots
					return nil
				}).Answer
				if a.Workers != want.knee || strings.Contains(a.Sentence, "no size kept up") != want.behind {
					t.Errorf("got %q", a.Sentence)
				}
			})
		})
	}
}
