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

// In each of these the backend has room for every call, so a generous fixed limit would serve them all.
func TestTunedPoolKeepsUpWithItsCallersAfterAnUpset(t *testing.T) {
	const usual, upset = 100 * time.Millisecond, 20 * time.Second
	for name, c := range map[string]struct {
		takes func(n int64, since time.Duration) time.Duration // the n'th call
		polls int                                              // that come first, and last
		want  float64
	}{
		"one call in seven hangs": {want: 0.83, takes: func(n int64, _ time.Duration) time.Duration {
			return map[bool]time.Duration{true: time.Hour, false: usual}[n%7 == 0]
		}},
		"five times slower for good": {want: 0.99, takes: func(_ int64, since time.Duration) time.Duration {
			return map[bool]time.Duration{true: 5 * usual, false: usual}[since > upset]
		}},
		"all hang for a time": {want: 0.99, takes: func(_ int64, since time.Duration) time.Duration {
			return map[bool]time.Duration{true: time.Hour, false: usual}[upset/2 < since && since < upset]
		}},
		"long polls": {want: 0.99, polls: 8, takes: func(int64, time.Duration) time.Duration { return usual }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 256, workpool.WithAutoTune())
				over := make(chan struct{})
				defer close(over)
				for range c.polls {
					ok(t, p.Submit(bg, func() { <-over }))
				}
				var calls atomic.Int64
				share := arrive(2*upset, func(since time.Duration) bool {
					ctx, cancel := context.WithTimeout(bg, 2*time.Second)
					defer cancel()
					return workpool.Do(ctx, p, func(ctx context.Context) error {
						select {
						case <-time.After(c.takes(calls.Add(1), since)):
							return nil
						case <-ctx.Done():
							return ctx.Err()
						}
					}) == nil
				})
				if share < c.want {
					t.Errorf("%.0f%% of the calls succeed in the end, want %.0f%%", 100*share, 100*c.want)
				}
			})
		})
	}
}

// Each kind of work here needs 700 ms of its 800, while calls with more time queue too.
func TestTunedPoolShedsNothingThatWouldOnlyBeLost(t *testing.T) {
	step := func(context.Context) error { time.Sleep(100 * time.Millisecond); return nil }
	for name, work := range map[string]func(context.Context, *workpool.Pool) error{
		"a slice that has started": func(ctx context.Context, p *workpool.Pool) error {
			_, err := workpool.MapSlice(ctx, p, make([]int, 7), func(ctx context.Context, i int) (int, error) { return i, step(ctx) })
			return err
		},
		"a group whose tasks bound only their wait for room": func(ctx context.Context, p *workpool.Pool) error {
			g := workpool.NewGroup(bg, p)
			for range 7 {
				g.Go(ctx, step)
			}
			return g.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 1, workpool.WithAutoTune(), workpool.WithQueue(64))
				var wg sync.WaitGroup
				defer wg.Wait()
				for i := range 8 {
					wg.Go(func() {
						time.Sleep(time.Duration(50+90*i) * time.Millisecond)
						ctx, cancel := context.WithTimeout(bg, time.Minute)
						defer cancel()
						ok(t, workpool.Do(ctx, p, func(context.Context) error { return nil }))
					})
				}
				ctx, cancel := context.WithTimeout(bg, 800*time.Millisecond)
				defer cancel()
				ok(t, work(ctx, p))
			})
		})
	}
}

func TestTunedPoolUnderOverloadKeepsItsGoodput(t *testing.T) {
	call := func(ctx context.Context) error {
		time.Sleep(80 * time.Millisecond)
		return ctx.Err()
	}
	for name, request := range map[string]func(context.Context, *workpool.Pool, *workpool.Pool) error{
		"futures that wait for room": func(ctx context.Context, _, tuned *workpool.Pool) error {
			_, err := workpool.Go(ctx, tuned, func(ctx context.Context) (int, error) { return 0, call(ctx) }).Wait(bg)
			return err
		},
		"calls from tasks": func(ctx context.Context, parent, tuned *workpool.Pool) error {
			return workpool.Do(ctx, parent, func(ctx context.Context) error { return workpool.Do(ctx, tuned, call) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				parent := newPool(t, 1000)
				tuned := must(parent.Child(4, workpool.WithAutoTune(), workpool.WithQueue(2)))
				share := arrive(20*time.Second, func(time.Duration) bool {
					ctx, cancel := context.WithTimeout(bg, time.Second)
					defer cancel()
					return request(ctx, parent, tuned) == nil
				})
				if share < 0.42 {
					t.Errorf("%.0f%% of the calls succeed, where there is time for half", 100*share)
				}
			})
		})
	}
}
