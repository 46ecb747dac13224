package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func sleeper(t *testing.T, limit int, opts ...workpool.Option) *workpool.Of[time.Duration] {
	return managed(t, must(workpool.NewFunc(limit, time.Sleep, opts...)))
}

func near(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > want/50 {
		t.Errorf("%s = %v, want %v within 2%%", what, got, want)
	}
}

func TestTimingOfWaitsAndRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := sleeper(t, 1, workpool.WithTiming())
		child := must(p.Child(1))
		time.Sleep(time.Hour)
		for i := 1; i <= 100; i += 2 { // task i takes i ms, and waits for all before it
			ok(t, p.Submit(bg, time.Duration(i)*time.Millisecond))
			ok(t, child.Submit(bg, time.Duration(i+1)*time.Millisecond))
		}
		ok(t, p.Wait(bg))
		got := p.Stats().Timing
		equal(t, "first done", got.FirstDone, time.Millisecond)
		equal(t, "count", got.Run.Count, 100)
		equal(t, "sum", got.Run.Seconds, 5.05)
		equal(t, "mean run", got.Run.Mean, 50500*time.Microsecond)
		equal(t, "longest run", got.Run.Max, 100*time.Millisecond)
		equal(t, "longest wait", got.Wait.Max, 4950*time.Millisecond)
		near(t, "median run", got.Run.P50, 50*time.Millisecond)
		near(t, "p99 run", got.Run.P99, 99*time.Millisecond)
		near(t, "median wait", got.Wait.P50, 1225*time.Millisecond)
	})
}

func TestSampledTimingCountsAllAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := sleeper(t, 1, workpool.WithTiming(), workpool.WithQueue(200))
		must(p.SubmitAll(bg, make([]time.Duration, 10_000)))
		must(p.SubmitAll(bg, slices.Repeat([]time.Duration{time.Second}, 1000)))
		ok(t, p.Submit(bg, time.Minute))
		ok(t, p.Wait(bg))
		run := p.Stats().Timing.Run
		equal(t, "count", run.Count, 11_001)
		equal(t, "max", run.Max, time.Minute)
		equal(t, "median", run.P50, 0)
		near(t, "p99", run.P99, time.Second)
	})
}

func TestTimingSurvivesACancellationInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithTiming())
		resume := must(p.Pause(bg))
		ctx, cancel := context.WithCancel(bg)
		workpool.Go(ctx, p, failIfRun(t))
		ok(t, p.Submit(bg, noop))
		cancel()
		time.Sleep(time.Second)
		resume()
		ok(t, workpool.Do(bg, p, succeed))
		wait := p.Stats().Timing.Wait
		equal(t, "count", wait.Count, 2)
		equal(t, "mean wait", wait.Mean, time.Second/2)
	})
}

func TestReportsComeWhileBusyAndOnceAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got journal[string]
		began := time.Now()
		p := sleeper(t, 1, workpool.WithReport(20*time.Millisecond, func(r workpool.Report) {
			got.add(fmt.Sprint(time.Since(began), " ", r.Stats.Running, r.Stats.Queued, r.Stats.Completed, r.Rate))
		}))
		time.Sleep(time.Second)
		must(p.SubmitAll(bg, slices.Repeat([]time.Duration{9 * time.Millisecond}, 3)))
		time.Sleep(time.Second)
		ok(t, p.Submit(bg, 5*time.Millisecond))
		ok(t, p.Close())
		equalSlices(t, "reports", got.all(), []string{"1.02s 1 0 2 100", "1.04s 0 0 3 50", "2.005s 0 0 4 200"})
	})
}

func TestReportsGoToTheLoggerByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logLines
		p := sleeper(t, 2, workpool.WithReport(time.Minute, nil), workpool.WithLogger(log.logger(slog.LevelInfo)))
		ok(t, p.Submit(bg, time.Second))
		ok(t, p.Close())
		equal(t, "log", log.only(t), `level=INFO msg="workpool: progress" limit=2 running=0 queued=0 done=1 rate=1`)
	})
}

func TestFaultInAReportIsReported(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		var errs journal[error]
		p := sleeper(t, 1, workpool.WithReport(time.Second, func(workpool.Report) { fault() }), workpool.WithErrorHandler(errs.add))
		ok(t, p.Submit(bg, 2500*time.Millisecond))
		ok(t, p.Close())
		equal(t, "reports", len(errs.all()), 3)
		isPanic(t, errs.all()[2], name)
	})
}

func TestDebugLogsTellAWorkersAndATasksLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logLines
		p := sleeper(t, 1, workpool.WithName("naps"), workpool.WithLogger(log.logger(slog.LevelDebug)))
		must(p.SubmitAll(bg, []time.Duration{time.Second, time.Minute}))
		ok(t, p.Close())
		equalSlices(t, "log", log.all(), []string{
			`level=DEBUG msg="workpool: worker started" pool=naps worker=0`,
			`level=DEBUG msg="workpool: task started" pool=naps task=1 waited=0s worker=0`,
			`level=DEBUG msg="workpool: task ended" pool=naps task=1 ran=1s worker=0`,
			`level=DEBUG msg="workpool: task started" pool=naps task=2 waited=1s worker=0`,
			`level=DEBUG msg="workpool: task ended" pool=naps task=2 ran=1m0s worker=0`,
			`level=DEBUG msg="workpool: worker retired" pool=naps worker=0`,
		})
	})
}

func TestNameIsAProfileLabel(t *testing.T) {
	p := newPool(t, 1, workpool.WithName("parent"))
	for _, pool := range []*workpool.Pool{p, must(p.Child(1, workpool.WithName("child"))), p} {
		var profile strings.Builder
		ok(t, workpool.Do(bg, pool, func(context.Context) error { return pprof.Lookup("goroutine").WriteTo(&profile, 1) }))
		if want := fmt.Sprintf(`{"workpool":%q}`, pool.Name()); !strings.Contains(profile.String(), want) {
			t.Errorf("no goroutine has the labels %s", want)
		}
	}
}

func TestStatsPrintAndLog(t *testing.T) {
	s := workpool.Stats{Limit: 8, Workers: 4, Running: 3, Queued: 1, PeakRunning: 5, PeakQueued: 9, Submitted: 24, Completed: 20, Failed: 2}
	const counts = "running 3/8 (peak 5), queued 1 (peak 9), workers 4, submitted 24, completed 20, failed 2"
	equal(t, "string", s.String(), counts)

	s.Timing.FirstDone = 1234567
	s.Timing.Run = workpool.Durations{Count: 20, Mean: 1500, P50: 999, P99: 2e9, Max: 3e9}
	equal(t, "string", s.String(), counts+"; first done after 1.23ms; wait mean 0s p50 0s p99 0s max 0s; run mean 1.5µs p50 999ns p99 2s max 3s")
	var log logLines
	log.logger(slog.LevelInfo).Info("now", "pool", s)
	mentions(t, errors.New(log.only(t)), "pool.limit=8", "pool.peak_queued=9", "pool.failed=2", "pool.dropped=0", "pool.run.p99=2s")
}

func TestHistogramsShowRecentTasksThatLifetimePercentilesHide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := workpool.NewFunc(10, time.Sleep, workpool.WithTiming())
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		runAll := func(n int, d time.Duration) workpool.Histogram {
			_, err := pool.SubmitAll(t.Context(), slices.Repeat([]time.Duration{d}, n))
			if err := errors.Join(err, pool.Wait(t.Context())); err != nil {
				t.Fatal(err)
			}
			_, run := pool.Histograms()
			return run
		}
		before, after := runAll(5000, 20*time.Millisecond), runAll(10, 5*time.Second)
		if p99 := pool.Stats().Timing.Run.P99; p99 > time.Second {
			t.Fatalf("the lifetime p99 is %v, so it hides nothing", p99)
		}
		want := slices.Clone(before.Counts)
		want[slices.Index(after.Bounds, 5*time.Second)] += 10
		if !slices.Equal(after.Counts, want) || after.Seconds-before.Seconds != 50 {
			t.Errorf("went from %v to %v", before, after)
		}
	})
}

func TestHistogramsAreZeroWithoutTiming(t *testing.T) {
	pool, err := workpool.New(1)
	if err != nil {
		t.Fatal(err)
	}
	if wait, run := pool.Histograms(); wait.Counts != nil || run.Counts != nil {
		t.Errorf("got %v and %v", wait, run)
	}
}

// ownLabels returns the pprof labels of the goroutine that calls it, as a profile has them.
func ownLabels() string {
	var profile strings.Builder
	must(0, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, ".ownLabels+") {
			_, rest, _ := strings.Cut(record, "# labels: ")
			labels, _, _ := strings.Cut(rest, "\n")
			return labels
		}
	}
	panic("this goroutine is not in the profile")
}

// relabel leaves labels on its goroutine: pprof.Do ends by setting those of its context.
func relabel() {
	pprof.Do(pprof.WithLabels(bg, pprof.Labels("left", "over")), pprof.Labels("step", "one"), func(context.Context) {})
}

func TestTaskHasItsPoolsAndItsSubmittersLabels(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName("p"))
			check := func(ctx context.Context, want string) {
				ok(t, run(ctx, p, job(func() {
					equal(t, "labels", ownLabels(), want)
					relabel()
				})))
			}
			for _, user := range []string{"ann", "bob"} {
				pprof.Do(bg, pprof.Labels("user", user), func(ctx context.Context) {
					check(ctx, `{"user":"`+user+`", "workpool":"p"}`)
				})
			}
			check(bg, `{"workpool":"p"}`)
		})
	}
}

func TestPlainTaskHasNoLabelsOfTheOneBefore(t *testing.T) {
	for name, want := range map[string]string{"": "", "p": `{"workpool":"p"}`} {
		bubble(t, "name="+name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName(name))
			var got journal[string]
			g := block(t, p, 1)
			ok(t, p.Submit(bg, relabel))
			ok(t, p.Submit(bg, func() { got.add(ownLabels()) }))
			g.open()
			ok(t, p.Wait(bg))
			equal(t, "labels", got.only(t), want)
		})
	}
}

func TestSlowTaskIsReportedOnceWithItsLabelsAndStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := newPool(t, 2, workpool.WithSlowTask(time.Minute, slow.add))
		child := must(p.Child(1, workpool.WithName("mail")))
		ok(t, workpool.Do(bg, p, job(func() { time.Sleep(time.Minute - 1) })))
		start(func() error { return workpool.Do(pprof.WithLabels(bg, pprof.Labels("user", "ann")), child, hang) })
		time.Sleep(30 * time.Minute)
		equal(t, "oldest", p.Stats().OldestRunning, 30*time.Minute)
		ok(t, p.Wait(bg))
		got := slow.only(t)
		equal(t, "report", fmt.Sprint(got.Pool, " ", got.Age, got.Labels), "mail 1m0s map[user:ann workpool:mail]")
		mentions(t, errors.New(string(got.Stack)), "workpool_test.hang")
		equal(t, "oldest at rest", p.Stats().OldestRunning, 0)
	})
}

func TestSlowTaskSaysWhatItIsAndWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p, db := newPool(t, 1, workpool.WithSlowTask(time.Minute, slow.add)), newPool(t, 1, workpool.WithName("db"))
		g, key := block(t, db, 1), must(workpool.NewKeyed[string](p)).For("ann")
		call := start(func() error {
			return workpool.Do(bg, key.Costing(7), func(ctx context.Context) error { return workpool.Do(ctx, db, succeed) })
		})
		time.Sleep(time.Hour)
		g.open()
		call.returned(t, nil)
		got := slow.only(t)
		equal(t, "report", fmt.Sprintln(got.Key, got.Cost, got.Attempt, got.WaitingFor), "ann 7 1 a turn in pool \"db\"\n")
	})
}

func TestSlowTaskIsFoundAmongQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow journal[workpool.SlowTask]
		p := sleeper(t, 1, workpool.WithSlowTask(time.Minute, slow.add), workpool.WithQueue(workpool.Unbounded))
		must(p.SubmitAll(bg, append(make([]time.Duration, 1000), 67*time.Second, time.Second)))
		ok(t, p.Close())
		equal(t, "age", slow.only(t).Age, time.Minute)
	})
}

func TestSlowPermitIsLoggedByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logLines
		p := newPool(t, 1, workpool.WithSlowTask(time.Second, nil), workpool.WithLogger(log.logger(slog.LevelInfo)))
		must(p.Acquire(bg))(nil)
		done := must(p.Acquire(pprof.WithLabels(bg, pprof.Labels("path", "/a"))))
		time.Sleep(time.Minute)
		done(nil)
		line, stack, _ := strings.Cut(log.only(t), " stack=")
		equal(t, "log", line, `level=WARN msg="workpool: slow task" pool="" age=1s labels=map[path:/a]`)
		mentions(t, errors.New(stack), "TestSlowPermitIsLoggedByDefault")
	})
}

// Each tick is due as soon as the one before has ended, in several pools at once.
func TestReportsThatTakeTheirWholeIntervalGoOn(t *testing.T) {
	repeat(t, 30, func(t *testing.T) {
		var reports [8]atomic.Int64
		for i := range reports {
			p := newPool(t, 1, workpool.WithReport(time.Second, func(workpool.Report) {
				reports[i].Add(1)
				time.Sleep(time.Second)
			}))
			ok(t, p.Submit(bg, func() { time.Sleep(time.Minute) }))
		}
		time.Sleep(50*time.Second + 1)
		for i := range reports {
			equal(t, "reports", reports[i].Load(), 50)
		}
	})
}
