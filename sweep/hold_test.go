package sweep_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/sweep"
)

// A holdClock tells a backend how long the current hold has lasted, and is 0 outside one.
type holdClock struct{ elapsed atomic.Int64 }

func (c *holdClock) option() sweep.Option { return sweep.WithProgress(c.note) }

func (c *holdClock) note(p sweep.Progress) {
	c.elapsed.Store(0)
	if p.Phase == sweep.Holding && !p.Done {
		c.elapsed.Store(int64(p.SoFar.Seconds * float64(time.Second)))
	}
}

func (c *holdClock) after(d time.Duration) bool { return time.Duration(c.elapsed.Load()) > d }

func verdicts(r *sweep.Result) (all []sweep.Verdict) {
	for _, h := range r.Holds {
		all = append(all, h.Verdict)
	}
	return all
}

func TestALongHoldIsRecordedInAHundredIntervals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, slots(2, exactly(time.Second)), sweep.WithWorkers(1, 2, 4), sweep.WithRoundTime(time.Minute), sweep.WithHold(3*time.Hour))
		h := r.Holds[0]
		if len(r.Holds) != 1 || h.Workers != 2 || h.Verdict != sweep.Held || !near(h.Seconds, 3*3600) || len(h.Intervals) != 100 ||
			!strings.Contains(r.Answer.Sentence, "held for 3.00 h") {
			t.Fatalf("got %q after %v, with %d intervals", r.Answer.Sentence, verdicts(r), len(h.Intervals))
		}
		for _, i := range h.Intervals {
			if !near(i.Throughput(), 2) || !near(i.P99, 1000) {
				t.Errorf("got %+v", i)
			}
		}
	})
}

func TestAQuotaWithABurstIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		refusal error
		slots   int
	}{
		"throttled":                      {errThrottled, 1000},
		"plain errors":                   {errBusy, 1000},
		"the rounds never use it all up": {errBusy, 14},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := mustRun(t, newBucket(200, 1000).refusing(c.refusal, slots(c.slots, exactly(51*time.Millisecond))))
				a, held := r.Answer, r.Holds[len(r.Holds)-1]
				if a.Workers != 10 || !near(a.Quota, 200) || !strings.Contains(a.Sentence, "quota of about") {
					t.Errorf("got %q after %v", a.Sentence, verdicts(r))
				}
				if !slices.ContainsFunc(r.Sizes, func(s sweep.Size) bool { return s.Workers == 10 && near(s.Throughput, 196) }) {
					t.Errorf("the answer is not among the sizes, after a hold of %+v", held.Round)
				}
			})
		})
	}
}

func TestAQuotaThatOneWorkerExceedsIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustRun(t, newBucket(30, 150).refusing(errThrottled, serving(100))).Answer
		if a.Kind != sweep.Unsustained || a.Workers != 0 || !near(a.Quota, 30) {
			t.Errorf("got %q", a.Sentence)
		}
	})
}

func TestAQuotaThatOnlyALongHoldMeetsIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		slots   int
		took    time.Duration
		opt     sweep.Option
		workers int
		says    string
	}{
		"a backlog":       {16, 51 * service, twoRounds, 10, "the rounds suggested 16"},
		"steady arrivals": {16, 51 * service, sweep.WithRate(30), 10, "no size kept up with 30"},
		"quick tasks":     {4, service, sweep.WithWorkers(2, 4, 8), 0, "even one worker"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The allowance for bursts outlasts the rounds.
				var clock holdClock
				backend := slots(c.slots, exactly(c.took))
				limited := newBucket(20, 100).refusing(errThrottled, backend)
				a := mustRun(t, func(ctx context.Context) error {
					if clock.after(0) {
						return limited(ctx)
					}
					return backend(ctx)
				}, clock.option(), c.opt, sweep.WithHold(time.Minute)).Answer
				if a.Workers != c.workers || !near(a.Quota, 20) || !strings.Contains(a.Sentence, c.says) {
					t.Errorf("got %q", a.Sentence)
				}
			})
		})
	}
}

func TestAHoldIsLongEnoughForSlowTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, slots(2, exactly(time.Second)), sweep.WithWorkers(1, 2, 4), sweep.WithTasks(8), sweep.WithHold(time.Second))
		if r.Answer.Workers != 2 || r.Plan.HoldSeconds != 20 {
			t.Errorf("got %q", r.Answer.Sentence)
		}
	})
}

func TestAQuotaByTheMinuteIsWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustRun(t, windowed(1200, time.Minute, slots(100, exactly(50*service))), sweep.WithHold(10*time.Minute)).Answer
		if a.Workers < 8 || a.Workers > 10 {
			t.Errorf("got %q", a.Sentence)
		}
	})
}

func TestAnAnswerThatCollapsesIsCorrected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// More than 10 at a time build a backlog, which after two seconds slows every task.
		var clock holdClock
		backend := serving(32)
		crowd := loaded(func(n int) (time.Duration, error) {
			if n > 10 && clock.after(2*time.Second) {
				return time.Duration(n) * service / 2, nil
			}
			return service, nil
		})
		r := mustRun(t, func(ctx context.Context) error {
			if clock.after(0) {
				return crowd(ctx)
			}
			return backend(ctx)
		}, clock.option())
		if a := r.Answer; a.Low > 10 || a.High < 8 || a.Low < 7 || a.Quota != 0 || !strings.Contains(a.Sentence, "the rounds suggested 32, but") {
			t.Errorf("got %q after %v", a.Sentence, verdicts(r))
		}
	})
}

func TestAnAnswerThatNoSizeSustainsIsWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock holdClock
		backend := serving(8)
		r := mustRun(t, func(ctx context.Context) error {
			if _ = backend(ctx); clock.after(4500 * time.Millisecond) {
				return errBusy
			}
			return nil
		}, clock.option(), sweep.WithHold(5*time.Second))
		if a := r.Answer; a.Kind != sweep.Unsustained || a.Workers+a.Low != 0 || !strings.Contains(a.Sentence, "100% of their tasks failed") {
			t.Errorf("got %q after %v", a.Sentence, verdicts(r))
		}
	})
}

func TestAFallOnANoisyTargetLeavesARange(t *testing.T) {
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			var clock holdClock
			var held atomic.Bool
			d := newDice(seed)
			noisy := d.noisy(exactly(service))
			r := mustRun(t, slots(8, func() time.Duration {
				if clock.after(0) && !held.Load() { // the first hold meets a bad spell
					return 4 * noisy()
				}
				return noisy()
			}), sweep.WithProgress(func(p sweep.Progress) {
				clock.note(p)
				held.CompareAndSwap(false, p.Phase == sweep.Holding && p.Done)
			}))
			if a := r.Answer; a.Kind != sweep.Noise || a.Low > 10 || a.High < 8 || a.Quota != 0 {
				t.Errorf("seed %d: got %q after %v", seed, a.Sentence, verdicts(r))
			}
		})
	}
}

func TestAHiccupFailsNoHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock holdClock
		backend := serving(8)
		r := mustRun(t, func(ctx context.Context) error {
			if _ = backend(ctx); clock.after(time.Second) && !clock.after(1500*time.Millisecond) {
				return errBusy
			}
			return nil
		}, clock.option())
		if r.Answer.Workers != 8 || len(r.Holds) != 1 || r.Holds[0].Failed == 0 {
			t.Errorf("got %q after %v", r.Answer.Sentence, verdicts(r))
		}
	})
}

func TestATargetThatIsSlowerAtAnySizeKeepsItsKnee(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock holdClock
		r := mustRun(t, slots(16, func() time.Duration {
			if clock.after(0) {
				return 3 * service / 2
			}
			return service
		}), clock.option())
		if r.Answer.Workers != 16 || !strings.Contains(r.Answer.Sentence, "the target slowed to 1,0") {
			t.Errorf("got %q after %v", r.Answer.Sentence, verdicts(r))
		}
	})
}

func TestAHoldThatFallsBehindGetsMoreWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock holdClock
		r := mustRun(t, slots(100, func() time.Duration {
			if clock.after(0) {
				return 65 * time.Millisecond
			}
			return 55 * time.Millisecond
		}), clock.option(), sweep.WithRate(100))
		if r.Answer.Workers != 7 || !slices.Equal(verdicts(r), []sweep.Verdict{sweep.FellBehind, sweep.Held}) {
			t.Errorf("got %q after %v", r.Answer.Sentence, verdicts(r))
		}
	})
}

func TestATargetThatIsJustShortOfTheArrivalsGetsNoSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := mustRun(t, slots(5, exactly(51*time.Millisecond)), sweep.WithRate(100))
		if a := r.Answer; a.Kind != sweep.Unsustained || !strings.Contains(a.Sentence, "fell behind") {
			t.Errorf("got %q after %v", a.Sentence, verdicts(r))
		}
	})
}

func TestAHoldThatMissesTheGoalGetsFewerWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock holdClock
		r := mustRun(t, loaded(func(n int) (time.Duration, error) {
			if clock.after(0) {
				n += 2
			}
			return service + time.Duration(n)*time.Millisecond, nil
		}), clock.option(), sweep.WithLatencyGoal(16500*time.Microsecond))
		if r.Answer.Workers != 4 || r.Holds[0].Verdict != sweep.MissedGoal {
			t.Errorf("got %q after %v", r.Answer.Sentence, verdicts(r))
		}
	})
}

func TestCancellingAHoldKeepsItsIntervals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		r, err := sweep.Run(ctx, slots(1, exactly(time.Second)), sweep.WithWorkers(1, 2), sweep.WithHold(10*time.Hour))
		if !errors.Is(err, context.DeadlineExceeded) || r.Answer.Kind != sweep.Incomplete || r.Holds[0].Verdict != "" || len(r.Holds[0].Intervals) != 9 {
			t.Errorf("got %v and %+v", err, r)
		}
	})
}
