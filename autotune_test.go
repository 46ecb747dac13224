package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// The scenarios that the tuner is scored on run through a real pool in
// internal/tune/livetest. These tests cover the wiring.

func ExampleWithAutoTune_floorAndCeiling() {
	ctx := context.Background()
	query := func(context.Context) error { return nil }

	pool, err := workpool.New(200, // the ceiling
		workpool.WithAutoTune(),
		workpool.WithMinWorkers(8), // the floor
		workpool.WithDecisionHandler(func(d workpool.Decision) {
			slog.Debug("tuned", "limit", d.Limit, "pace", d.Pace, "reason", d.Reason)
		}))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	fmt.Println("starts at", pool.Stats().Limit)

	err = workpool.Do(ctx, pool, query) // the tuner sees whether query fails
	fmt.Println(err)
	// Output:
	// starts at 8
	// <nil>
}

func TestTunedLimitStaysBetweenFloorAndCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var decisions journal[workpool.Decision]
		oneAtATime := make(chan struct{}, 1)
		p := managed(t, must(workpool.NewFunc(64, func(int) {
			oneAtATime <- struct{}{}
			time.Sleep(10 * time.Millisecond)
			<-oneAtATime
		}, workpool.WithAutoTune(), workpool.WithMinWorkers(6), workpool.WithDecisionHandler(decisions.add))))
		must(p.SubmitAll(bg, upTo(1000)))
		time.Sleep(8 * time.Second)
		ok(t, p.Resize(3))
		equal(t, "limit under a lower ceiling", p.Stats().Limit, 3)

		previous, held := 0, false
		for _, d := range decisions.all() {
			if d.Limit < 6 || d.Limit > 64 || d.Previous != previous || d.Reason == "" {
				t.Errorf("bad decision %+v after a limit of %d", d, previous)
			}
			previous, held = d.Limit, held || d.Limit == 6
		}
		equal(t, "came down to the floor", held, true)
	})
}

func TestTunedPoolHasRoomByItsCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 100, workpool.WithAutoTune(), workpool.WithQueue(5))
		block(t, p, 105)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		if s := p.Stats(); s.Running != s.Limit || s.Limit >= 100 {
			t.Errorf("a cold pool should start small: %v", s)
		}
		time.Sleep(7 * time.Minute)
		equal(t, "running, with every task stuck", p.Stats().Running, 100)
	})
}

func TestTunedPoolShedsACallThatWouldStartTooLate(t *testing.T) {
	ran := func(context.Context) error { return nil }
	for name, call := range map[string]func(context.Context, *workpool.Pool) error{
		"Do": func(ctx context.Context, p *workpool.Pool) error { return workpool.Do(ctx, p, ran) },
		"Acquire on a child": func(ctx context.Context, p *workpool.Pool) error {
			done, err := must(p.Child(8)).Acquire(ctx)
			done(nil)
			return err
		},
		"future": func(ctx context.Context, p *workpool.Pool) error {
			_, err := workpool.Go(ctx, p, func(context.Context) (int, error) { return 0, nil }).Wait(bg)
			return err
		},
		"group": func(ctx context.Context, p *workpool.Pool) error {
			g := workpool.NewGroup(ctx, p)
			g.Go(ctx, ran)
			return g.Wait()
		},
		"slice": func(ctx context.Context, p *workpool.Pool) error {
			_, err := workpool.MapSlice(ctx, p, []int{1, 2}, func(context.Context, int) (int, error) { return 0, nil })
			return err
		},
	} {
		// Each call has a second, and the only place is taken for most of that.
		play := func(t *testing.T, calls ...time.Duration) (errs []error, rejected uint64) {
			t.Helper()
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 1, workpool.WithAutoTune(), workpool.WithQueue(8))
				done := must(p.Acquire(bg))
				errs = make([]error, len(calls))
				var wg sync.WaitGroup
				for i, at := range calls {
					wg.Go(func() {
						time.Sleep(at)
						ctx, cancel := context.WithTimeout(bg, time.Second)
						defer cancel()
						errs[i] = call(ctx, p)
					})
				}
				time.Sleep(900 * time.Millisecond)
				done(nil)
				wg.Wait()
				rejected = p.Stats().Rejected
			})
			return errs, rejected
		}
		t.Run(name, func(t *testing.T) {
			errs, rejected := play(t, 0, 800*time.Millisecond)
			is(t, errs[0], workpool.ErrFull)
			is(t, errs[0], context.DeadlineExceeded)
			ok(t, errs[1])
			equal(t, "any counted as rejected", rejected > 0, true)

			// Nobody with more time is waiting, so these may as well try.
			errs, _ = play(t, 0, 0)
			ok(t, errors.Join(errs...))
		})
	}
}

// A request is a task that carries its own deadline, which the pool cannot see.
type request struct {
	deadline time.Time
	result   chan error
}

type requestWorker struct{}

func (requestWorker) Do(_ context.Context, r request) (err error) {
	left := time.Until(r.deadline)
	time.Sleep(min(left, 500*time.Millisecond))
	if left < 500*time.Millisecond {
		err = context.DeadlineExceeded
	}
	r.result <- err
	return err
}

func TestTunedPoolDoesNotBlameTheBackendForTimeSpentInItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := must(workpool.NewWorkers(256, func(int) (workpool.Worker[request], error) { return requestWorker{}, nil },
			workpool.WithAutoTune(), workpool.WithErrorHandler(func(error) {})))
		defer func() { ok(t, p.Close()) }()
		share := arrive(40*time.Second, func(time.Duration) bool {
			r := request{time.Now().Add(1500 * time.Millisecond), make(chan error, 1)}
			return p.Submit(bg, r) == nil && <-r.result == nil
		})
		if share < 0.97 {
			t.Errorf("%.0f%% of the calls to an idle backend succeed", 100*share)
		}
	})
}

func TestTunedPoolIsNotSlowedByErrorsThatSayNothingOfLoad(t *testing.T) {
	notFound := errors.New("not found")
	for name, outcome := range map[string]func(n int64) error{
		"all permanent":        func(int64) error { return workpool.Permanent(notFound) },
		"nine in ten plain":    func(n int64) error { return map[bool]error{true: notFound}[n%10 > 0] },
		"most callers hang up": func(n int64) error { return map[bool]error{true: context.Canceled}[n%10 > 2] },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 256, workpool.WithAutoTune())
				var calls atomic.Int64
				share := arrive(40*time.Second, func(time.Duration) bool {
					ctx, cancel := context.WithTimeout(bg, time.Second)
					defer cancel()
					done, err := p.Acquire(ctx)
					if err == nil {
						time.Sleep(100 * time.Millisecond)
						done(outcome(calls.Add(1)))
					}
					return err == nil
				})
				if share < 0.99 {
					t.Errorf("%.0f%% of the calls got a permit", 100*share)
				}
			})
		})
	}
}
