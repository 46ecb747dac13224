package sweep_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/sweep"
)

// The backends here are exact, and so are the figures.

func serving(capacity int) task { return slots(capacity, exactly(service)) }

func near(got, want float64) bool { return math.Abs(got-want) <= 0.03*want }

var (
	twoRounds = sweep.WithRounds(2)
	noHold    = sweep.WithHold(0)
)

// whenDone calls fn at the end of each round.
func whenDone(fn func(sweep.Progress)) sweep.Option {
	return sweep.WithProgress(func(p sweep.Progress) {
		if p.Done {
			fn(p)
		}
	})
}

func TestSearchFindsTheKnee(t *testing.T) {
	for _, capacity := range []int{1, 3, 16, 21} {
		synctest.Test(t, func(t *testing.T) {
			r := mustRun(t, serving(capacity), twoRounds)
			knee := float64(r.Answer.Workers)
			if knee < 0.95*float64(capacity) || knee > 1.125*float64(capacity) || r.ClimbEnd != sweep.AtPlateau {
				t.Errorf("capacity %d: got %q, with the climb ended by %s", capacity, r.Answer.Sentence, r.ClimbEnd)
			}
		})
	}
}

func TestSearchBacksOffFromErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, loaded(func(inFlight int) (time.Duration, error) {
			if inFlight > 12 {
				return service / 2, errBusy
			}
			return service, nil
		}), twoRounds, sweep.WithTuneTime(time.Second))
		if r.Answer.Workers != 12 || r.Answer.Quota != 0 || r.ClimbEnd != sweep.AtErrors || r.Tuned.Ceiling != 16 {
			t.Errorf("got %q, ended by %s, tuned under %d", r.Answer.Sentence, r.ClimbEnd, r.Tuned.Ceiling)
		}
		top := r.Sizes[len(r.Sizes)-1]
		if top.Workers != 16 || len(top.WarmUps) != 2 || len(top.Rounds) != 0 || top.FirstError != "busy" || top.Throughput > 1.03*1200 {
			t.Errorf("the size that failed should have one more chance, and gain nothing by its failures; got %+v", top)
		}
	})
}

func TestAHiccupStopsNoClimb(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		backend, hiccups := serving(16), 0
		r := mustRun(t, func(ctx context.Context) error {
			err := backend(ctx)
			if down.Load() && sweep.TaskNumber(ctx)%4 > 0 {
				return errBusy
			}
			return err
		}, whenDone(func(p sweep.Progress) {
			if down.Store(p.Workers == 2 && hiccups == 0); down.Load() {
				hiccups++
			}
		}))
		if r.Answer.Workers != 16 || r.Sizes[2].WarmUps[0].Failed == 0 {
			t.Errorf("got %q after %+v", r.Answer.Sentence, r.Sizes[2].WarmUps[0])
		}
	})
}

func TestSearchStopsWhenTheTargetThrashes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, loaded(func(inFlight int) (time.Duration, error) {
			over := time.Duration(max(inFlight-6, 0))
			return service + over*over*time.Millisecond, nil
		}), twoRounds)
		if top := r.Sizes[len(r.Sizes)-1].Workers; r.ClimbEnd != sweep.AtLatency || top != 16 || r.Answer.Workers < 6 || r.Answer.Workers > 7 {
			t.Errorf("got %q, ended at %d by %s", r.Answer.Sentence, top, r.ClimbEnd)
		}
	})
}

func TestSearchKeepsUnderTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, serving(100), twoRounds, sweep.WithMaxWorkers(6))
		if top := r.Sizes[len(r.Sizes)-1]; top.PeakRunning != 6 || r.ClimbEnd != sweep.AtCeiling || r.Answer.Kind != sweep.OutOfRange {
			t.Errorf("got %q, ended at %d by %s", r.Answer.Sentence, top.PeakRunning, r.ClimbEnd)
		}
	})
}

func TestBatchesRunInShuffledPassesAfterAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps []sweep.Progress
		var log bytes.Buffer
		r := mustRun(t, serving(5), sweep.WithWorkers(10, 1, 2, 5, 2), sweep.WithTasks(40), sweep.WithRounds(12), sweep.WithQueue(3), noHold,
			sweep.WithTaskLog(slog.New(slog.NewJSONHandler(&log, nil))), whenDone(func(p sweep.Progress) { steps = append(steps, p) }))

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
		for pass, steps := range slices.Collect(slices.Chunk(steps, 4)) {
			var order []int
			for _, step := range steps {
				if step.Round != pass || (step.Phase == sweep.WarmingUp) != (pass == 0) {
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

func TestEveryTaskHasItsOwnNumberAndTheCallersValues(t *testing.T) {
	type key struct{}
	synctest.Test(t, func(t *testing.T) {
		numbers := make(chan int, 10000)
		_, err := sweep.Run(context.WithValue(t.Context(), key{}, "mine"), func(ctx context.Context) error {
			if ctx.Value(key{}) != "mine" {
				t.Error("a task lacks the value")
			}
			numbers <- sweep.TaskNumber(ctx)
			time.Sleep(service)
			return nil
		}, sweep.WithWorkers(1, 2), twoRounds)
		if err != nil {
			t.Fatal(err)
		}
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

func TestRowsAreCountedAndNoneIsAWarning(t *testing.T) {
	for _, rows := range []int{0, 3} {
		synctest.Test(t, func(t *testing.T) {
			backend := serving(1)
			r := mustRun(t, func(ctx context.Context) error {
				sweep.AddRows(ctx, rows)
				return backend(ctx)
			}, sweep.WithWorkers(1, 2), noHold)
			s := r.Sizes[0]
			if !r.CountsRows || s.Rows != int64(rows*s.Succeeded) || strings.Contains(r.Answer.Sentence, "no task read or wrote") != (rows == 0) {
				t.Errorf("%d rows a task: got %+v and %q", rows, s.Counts, r.Answer.Sentence)
			}
		})
	}
}

func TestAPanicOrGoexitIsAFailure(t *testing.T) {
	for want, abort := range map[string]func(){"boom": func() { panic("boom") }, "Goexit": runtime.Goexit} {
		synctest.Test(t, func(t *testing.T) {
			r := mustRun(t, func(ctx context.Context) error {
				if time.Sleep(service); sweep.TaskNumber(ctx)%4 == 0 {
					abort()
				}
				return nil
			}, sweep.WithWorkers(2), sweep.WithTasks(20))
			if s := r.Sizes[0]; s.Succeeded != 75 || s.Failed != 25 || !strings.Contains(s.FirstError, want) {
				t.Errorf("got %+v", s.Counts)
			}
		})
	}
}

func TestSteadyArrivalsShowTheWaitInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, serving(100), sweep.WithWorkers(2, 5, 10), sweep.WithRate(400), sweep.WithRoundTime(time.Second), sweep.WithQueue(0), twoRounds)
		few, enough := r.Sizes[0], r.Sizes[1]
		if !near(few.Throughput, 200) || few.WaitP99 < 450 {
			t.Errorf("too few workers: got %v/s and %+v; want 200/s, with the wait counted from when tasks were due", few.Throughput, few.Latency)
		}
		if !near(enough.Throughput, 400) || enough.WaitP99 != 0 || r.Answer.Workers != 5 {
			t.Errorf("enough workers: got %v/s, %+v and %q", enough.Throughput, enough.Latency, r.Answer.Sentence)
		}
	})
}

func TestTheAnswerKnowsWhetherArrivalsWereKeptUpWith(t *testing.T) {
	for name, want := range map[string]struct {
		sizes          []int
		took           time.Duration
		capacity, knee int
		behind         bool
	}{
		"five workers are 2% short":          {nil, 51 * time.Millisecond, 1000, 6, false},
		"five workers have nothing to spare": {nil, 50 * time.Millisecond, 1000, 6, false},
		"tasks that are long beside a round": {[]int{50, 120, 240}, time.Second, 1000, 120, false},
		"the largest size keeps up":          {[]int{50, 120}, time.Second, 1000, 120, false},
		"the target cannot keep up":          {[]int{5, 10, 20}, time.Second, 5, 5, true},
		"the target is a fifth short":        {nil, 50 * time.Millisecond, 4, 4, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := []sweep.Option{sweep.WithRate(100), twoRounds}
				if want.sizes != nil {
					opts = append(opts, sweep.WithWorkers(want.sizes...))
				}
				a := mustRun(t, slots(want.capacity, exactly(want.took)), opts...).Answer
				if a.Workers != want.knee || strings.Contains(a.Sentence, "no size kept up") != want.behind {
					t.Errorf("got %q", a.Sentence)
				}
			})
		})
	}
}

func TestALatencyGoalBoundsTheAnswer(t *testing.T) {
	// With n workers a task takes 10+n ms, so throughput never stops rising.
	backend := func() task {
		return loaded(func(n int) (time.Duration, error) { return service + time.Duration(n)*time.Millisecond, nil })
	}
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, backend(), sweep.WithLatencyGoal(16500*time.Microsecond))
		if r.Answer.Workers != 6 || r.ClimbEnd != sweep.AtGoal || !strings.Contains(r.Answer.Sentence, "p99 under 16.5 ms") {
			t.Errorf("got %q, ended by %s", r.Answer.Sentence, r.ClimbEnd)
		}
		if a := mustRun(t, backend(), sweep.WithLatencyGoal(service)).Answer; a.Kind != sweep.OverGoal || !strings.Contains(a.Sentence, "the least was 11.0 ms") {
			t.Errorf("out of reach: got %q", a.Sentence)
		}
	})
}

func TestTheWaitForAWorkerCountsAgainstALatencyGoal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Ten tasks in a row are slow, and six workers keep up only by letting others wait.
		backend := func(ctx context.Context) error {
			if sweep.TaskNumber(ctx)%50 < 10 {
				time.Sleep(19 * service)
			}
			time.Sleep(service)
			return nil
		}
		plain := mustRun(t, backend, sweep.WithRate(100)).Answer
		strict := mustRun(t, backend, sweep.WithRate(100), sweep.WithLatencyGoal(21*service)).Answer
		if plain.Low < 5 || plain.High > 6 || strict.Workers != 10 {
			t.Errorf("got %q, and with the goal %q", plain.Sentence, strict.Sentence)
		}
	})
}

func TestTheSelfTuningPoolRunsAmongTheSizes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, serving(8), sweep.WithWorkers(8, 16), sweep.WithTuneTime(10*time.Second))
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
		defer cancel()
		var hang atomic.Bool
		start := time.Now()
		r, err := sweep.Run(ctx, func(ctx context.Context) error {
			if hang.Load() {
				<-ctx.Done()
			}
			time.Sleep(service)
			return ctx.Err()
		}, sweep.WithWorkers(1, 2), sweep.WithTuneTime(0), whenDone(func(p sweep.Progress) {
			if p.Round == 1 {
				hang.Store(true)
				time.AfterFunc(time.Second, cancel)
			}
		}))
		if !errors.Is(err, context.Canceled) || r.Answer.Kind != sweep.Incomplete || time.Since(start) > 3*time.Second {
			t.Fatalf("after %v, got %v and %+v", time.Since(start), err, r.Answer)
		}
		if a, b := r.Sizes[0], r.Sizes[1]; len(a.Rounds)+len(b.Rounds) != 1 || a.Failed+b.Failed != 0 {
			t.Errorf("want the one whole round, and no cancelled task as an error; got %+v", r.Sizes)
		}
	})
}

func TestATargetThatStopsWorkingEndsTheSweep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := sweep.Run(t.Context(), func(ctx context.Context) error {
			if time.Sleep(service); sweep.TaskNumber(ctx) > 100 {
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
		r, err := sweep.Run(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}, sweep.WithTimeout(time.Minute))
		if r != nil || err == nil || !strings.Contains(err.Error(), "timeout of 1m0s") || time.Since(start) != time.Minute {
			t.Errorf("after %v, got %v and %v", time.Since(start), r, err)
		}
	})
}

func TestASmallBatchIsNotTakenForTheKnee(t *testing.T) {
	for _, sizes := range []sweep.Option{twoRounds, sweep.WithWorkers(4, 8, 16)} {
		synctest.Test(t, func(t *testing.T) {
			if a := mustRun(t, serving(100), sizes, sweep.WithTasks(8)).Answer; a.Kind != sweep.OutOfRange || !strings.Contains(a.Sentence, "more tasks") {
				t.Errorf("got %q", a.Sentence)
			}
		})
	}
}

func TestAResultIsReadAsItWasWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, newBucket(200, 1000).refusing(errThrottled, slots(100, exactly(5*service))), twoRounds)
		var saved bytes.Buffer
		if err := r.Write(&saved); err != nil {
			t.Fatal(err)
		}
		if again, err := sweep.Read(&saved); err != nil || !reflect.DeepEqual(again, r) {
			t.Errorf("got %+v and %v", again, err)
		}
	})
}

func TestABadOptionRunsNoTask(t *testing.T) {
	for want, opts := range map[string][]sweep.Option{
		"WithWorkers takes 1 to 100 sizes": {sweep.WithWorkers()},
		"WithWorkers takes 1 to 100000":    {sweep.WithWorkers(4, 0)},
		"WithRate takes":                   {sweep.WithRate(math.NaN())},
		"WithHold takes 0s to 24h":         {sweep.WithHold(-1)},
		"WithLatencyGoal takes":            {sweep.WithLatencyGoal(0)},
		"WithProgress takes a function":    {sweep.WithProgress(nil)},
		"not both":                         {sweep.WithTasks(5), sweep.WithRoundTime(time.Second)},
		"too few arrivals":                 {sweep.WithRate(1), sweep.WithRoundTime(time.Second)},
		"the zero value":                   {{}},
	} {
		r, err := sweep.Run(t.Context(), func(context.Context) error {
			t.Errorf("%s: a task ran", want)
			return errBusy
		}, opts...)
		if r != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
