package pooldebug_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
	"github.com/workpool/workpool/poolhttp"
)

var errFailed = errors.New("failed")

// A shut limiter allows nothing.
type shut struct{}

func (shut) Wait(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (s shut) WaitN(ctx context.Context, _ int) error { return s.Wait(ctx) }

func fail(context.Context) error { return errFailed }

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func TestVerdictNamesTheCause(t *testing.T) {
	backOff := with(workpool.WithRetry(2, time.Hour, time.Hour))
	numbers := slices.Values(make([]int, 100))
	for name, c := range map[string]struct {
		opts    []workpool.Option
		arrange func(s *scene)
		reason  string // in Stats
		text    string // with which the verdict begins
		notes   []string
	}{
		"idle":    {arrange: func(s *scene) { _ = workpool.Do(s.ctx, s.pool, fail) }, text: "idle: 1 task done"},
		"working": {arrange: func(s *scene) { s.submit(s.pool, 1) }, text: "working: 1 of 2 places, none waiting"},
		"closed":  {arrange: func(s *scene) { ok(s, s.pool.Close()) }, text: "closed: 0 tasks done"},
		"closing": {
			arrange: func(s *scene) {
				s.submit(s.pool, 1)
				go s.pool.Close()
			},
			text: "closing: 1 of 2 places", notes: []string{"The oldest holder, pooldebug_test.(*scene).hang, began 5 s ago."},
		},
		"a backlog that has just cleared": {
			arrange: func(s *scene) {
				for range 4 {
					ok(s, s.pool.Submit(s.ctx, func() { time.Sleep(2400 * time.Millisecond) }))
				}
			},
			text: "idle, but full for 4",
		},
		"plain tasks": {
			arrange: func(s *scene) { s.submit(s.pool, 5) },
			reason:  "limit", text: "full: 2 of 2 places, 3 waiting, the oldest for 5 s",
			notes: []string{"No task has ended for 5 s.", "The oldest holder, pooldebug_test.(*scene).hang, began 5 s ago."},
		},
		"leaked permits": {
			opts: with(workpool.WithMaxWait(time.Second)),
			arrange: func(s *scene) {
				for range 2 {
					done := must(s.pool.Acquire(s.ctx))
					s.Cleanup(func() { done(nil) })
				}
				s.do(s.pool, fail)
			},
			text:  "full: 2 of 2 places, none waiting",
			notes: []string{"a permit taken by pooldebug_test.TestVerdictNamesTheCause.func", " at verdict_test.go:", "It has shed 1 call in the last 10 s."},
		},
		"pause": {
			arrange: func(s *scene) {
				must(s.pool.Pause(s.ctx))
				time.Sleep(time.Minute)
				s.submit(s.pool, 1)
			},
			reason: "pause", text: "paused: 0 of 2 places, 1 waiting, the oldest for 5 s",
			notes: []string{"Pause was called 65 s ago, by pooldebug_test.TestVerdictNamesTheCause.func"},
		},
		"a pause that outlasts another": {
			arrange: func(s *scene) {
				resume := must(s.pool.Pause(s.ctx))
				time.Sleep(time.Minute)
				go s.pool.Pause(s.ctx) //nolint:errcheck // so that it has no caller
				time.Sleep(time.Minute)
				must(s.pool.Pause(s.ctx))()
				resume()
			},
			text: "paused: ", notes: []string{"Pause was called 65 s ago.\n"},
		},
		"a rate that refuses permits": {
			opts: with(workpool.WithRateLimit(shut{})), arrange: func(s *scene) { _, _ = s.pool.TryAcquire() },
			text: "idle: ", notes: []string{"It has shed 1 call", "It has free places, and a rate limit."},
		},
		"a retry beside other work": {
			opts: backOff,
			arrange: func(s *scene) {
				s.do(s.pool, fail)
				s.submit(s.pool, 1)
			},
			reason: "retry", text: "backing off: 1 task to retry", notes: []string{", 1 of 2 places"},
		},
		"a task that hangs beside a busier key": {
			arrange: func(s *scene) {
				keys := must(workpool.NewKeyed[string](s.pool))
				s.submit(keys.For("stuck"), 2)
				for range 100 {
					ok(s, keys.Submit(s.ctx, "busy", func() { time.Sleep(110 * time.Millisecond) }))
				}
			},
			reason: "child", text: `key "busy" is full: 1 of 1 place, 54 waiting`,
			notes: []string{`The oldest holder, pooldebug_test.(*scene).hang under key "stuck", began 5 s ago.`, "In the whole pool: 2 of 2 places, 55 waiting"},
		},
		"a stream's window": {
			arrange: func(s *scene) {
				hang := func(ctx context.Context, _ int) error { return s.hangIn(ctx) }
				go func() { _ = workpool.ForEach(s.ctx, s.pool, numbers, hang, workpool.WithWindow(1)) }()
			},
			text: "held back by a stream: 1 of 2 places", notes: []string{"waits for room in its window"},
		},
		"rate": {
			opts: with(workpool.WithRateLimit(shut{})), arrange: func(s *scene) { s.submit(s.pool, 3) },
			reason: "rate", text: "rate-limited: 0 of 2 places, 3 waiting, the oldest for 5 s",
		},
		"cost rate": {
			opts: with(workpool.WithCostRate(shut{})), arrange: func(s *scene) { s.do(s.pool.Costing(7), fail) },
			reason: "cost rate", text: "rate-limited by cost: the next task needs 7, 1 waiting",
		},
		"budget": {
			opts: with(workpool.WithBudget(10)), arrange: func(s *scene) { s.submit(s.pool.Costing(6), 2) },
			reason: "budget", text: "out of budget: 6 of 10 in use, the next task needs 6, 1 waiting",
		},
		"retry": {
			opts: backOff, arrange: func(s *scene) { s.do(s.pool, fail) },
			reason: "retry", text: "backing off: 1 task to retry, one with attempt 2 in ", notes: []string{"100% of attempts have failed"},
		},
		"a key's retry": {
			opts: backOff,
			arrange: func(s *scene) {
				key := must(workpool.NewKeyed[int](s.pool)).For(7)
				s.do(key, fail)
				s.submit(key, 2)
			},
			reason: "child", text: `key "7" is backing off: 1 task to retry`,
		},
		"hot key": {
			arrange: func(s *scene) { s.submit(must(workpool.NewKeyed[string](s.pool)).For("hot"), 9) },
			reason:  "child", text: `key "hot" is full: 1 of 1 place, 8 waiting, the oldest for 5 s`,
		},
		"a key with no queue": {
			arrange: func(s *scene) {
				key := must(workpool.NewKeyed[string](s.pool, workpool.WithQueue(0))).For("hot")
				s.do(key, s.hangIn)
				s.do(key, s.hangIn)
			},
			reason: "child", text: `key "hot" is full: 1 of 1 place, 1 waiting, the oldest for 5 s`,
		},
		"a paused key beside a full pool": {
			arrange: func(s *scene) {
				must(must(workpool.NewKeyed[string](s.pool)).For("a").Pause(s.ctx))
				s.submit(s.pool, 3)
			},
			reason: "limit", text: "full: ", notes: []string{`Also, key "a" is paused`},
		},
		"group": {
			arrange: func(s *scene) {
				g := workpool.NewGroup(s.ctx, s.pool, workpool.WithGroupLimit(1))
				g.Go(s.ctx, s.hangIn)
				g.Go(s.ctx, s.hangIn)
			},
			reason: "child", text: "a group with a limit is full: 1 of 1 place, 1 waiting",
		},
		"a child's rate": {
			arrange: func(s *scene) {
				s.submit(must(s.pool.Child(1, workpool.WithName("mail"), workpool.WithRateLimit(shut{}))), 1)
			},
			reason: "child", text: `pool "mail" is rate-limited: `,
		},
		"a parent's limit": {
			arrange: func(s *scene) {
				s.submit(s.pool, 2)
				s.descend()
				s.submit(s.pool, 3)
			},
			reason: "parent", text: `pool "p" is full: 2 of 2 places, 3 waiting, the oldest for 5 s`,
		},
		"a parent's pause": {
			arrange: func(s *scene) {
				must(s.pool.Pause(s.ctx))
				s.descend()
				s.submit(s.pool, 1)
			},
			reason: "parent", text: `pool "p" is paused: `,
		},
		"a parent's rate": {
			opts: with(workpool.WithRateLimit(shut{})),
			arrange: func(s *scene) {
				s.descend()
				s.submit(s.pool, 1)
			},
			reason: "parent", text: `pool "p" is rate-limited: `,
		},
		"a parent's room": {
			opts: with(workpool.WithQueue(0), workpool.WithRetry(2, time.Hour, time.Hour)),
			arrange: func(s *scene) {
				for range 4 {
					s.do(s.pool, fail)
				}
				s.descend()
				s.do(s.pool, fail)
			},
			reason: "parent", text: `pool "p" has no room: other work fills its queue, 1 waiting`,
		},
		"another pool": {
			arrange: func(s *scene) {
				db := s.newPool("db", 1)
				s.submit(db, 1)
				for range 2 {
					s.do(s.pool, func(ctx context.Context) error { return workpool.Do(ctx, db, fail) })
				}
			},
			text: "full: ", notes: []string{`2 of 2 holders wait for a turn in pool "db".`},
		},
		"a stream's loop": {
			opts: with(workpool.WithBudget(10)),
			arrange: func(s *scene) {
				go func() {
					for _, err := range workpool.Map(s.ctx, s.pool, numbers, double, workpool.WithItemCost(func(int) int64 { return 4 })) {
						if err == nil {
							s.hang()
						}
					}
				}()
			},
			text:  "held back by a stream: 0 of 2 places",
			notes: []string{"The stream of pooldebug_test.double waits for the body of the loop", "The results of streams keep 8 of the budget of 10."},
		},
		"a stream's order": {
			arrange: func(s *scene) {
				hangIf := func(ctx context.Context, slow bool) (int, error) {
					if slow {
						return 0, s.hangIn(ctx)
					}
					return 0, nil
				}
				items := slices.Values([]bool{true, false, false, false, false})
				go workpool.Map(s.ctx, s.pool, items, hangIf, workpool.WithWindow(4))(func(int, error) bool { return true })
			},
			text: "held back by a stream: 1 of 2 places", notes: []string{"waits for its oldest item", "The oldest holder"},
		},
		"a stream's input": {
			arrange: func(s *scene) {
				go func() {
					_ = workpool.ForEach(s.ctx, s.pool, func(func(context.Context) bool) { s.hang() }, func(context.Context, context.Context) error { return nil })
				}()
			},
			text: "idle: ", notes: []string{"The stream of pooldebug_test.TestVerdictNamesTheCause.func", "waits for its input."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 2, c.opts, func(s *scene) {
				c.arrange(s)
				got := s.after(5 * time.Second)
				if !strings.HasPrefix(got.Verdict.Text, c.text) {
					s.Errorf("the verdict is %q, want %q", got.Verdict.Text, c.text)
				}
				mentions(s, got.says()+"\n", c.notes...)
				equal(s, "reason", s.pool.Stats().WaitReason, c.reason)
			})
		})
	}
}

// descend puts a child in place of the pool.
func (s *scene) descend() {
	s.pool = must(s.pool.Child(4, workpool.WithName("child")))
	s.page = pooldebug.Handler(s.pool)
}

// An open limiter allows everything.
type open struct{}

func (open) Wait(context.Context) error { return nil }

func TestVerdictNamesAFailingFactory(t *testing.T) {
	for _, opts := range [][]workpool.Option{nil, with(workpool.WithRateLimit(open{}))} {
		synctest.Test(t, func(t *testing.T) {
			factory := func(int) (workpool.Worker[int], error) { return nil, errFailed }
			pool := must(workpool.NewWorkers(1, factory, append(opts, workpool.WithErrorHandler(func(error) {}))...))
			page := pooldebug.Handler(pool)
			ok(t, must(workpool.NewKeyed[int](pool)).TrySubmit(1, 1))
			time.Sleep(time.Minute)
			synctest.Wait()
			says := read(t, page, "").Pools[0].says()
			mentions(t, says, "short of workers: the factory is slow or failing", "1 waiting")
			omits(t, says, "Also")
			equal(t, "reason", pool.Stats().WaitReason, "factory")
			pool.Stop()
			_ = pool.Close() // with the factory's error, or without
		})
	}
}

// A slowCloser is a worker whose Close waits for it to be closed as a channel.
type slowCloser chan struct{}

func (slowCloser) Do(context.Context, int) error { return nil }

func (c slowCloser) Close() error {
	<-c
	return nil
}

func TestVerdictNamesAWorkerThatIsSlowToClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		worker := make(slowCloser)
		pool := must(workpool.NewWorkers(1, func(int) (workpool.Worker[int], error) { return worker, nil }, workpool.WithIdleTimeout(time.Second)))
		page := pooldebug.Handler(pool)
		for range 2 {
			ok(t, pool.TrySubmit(1))
			time.Sleep(time.Minute)
		}
		mentions(t, read(t, page, "").Pools[0].says(), "short of workers: ", "slow to close, 1 waiting")
		pool.Stop()
		mentions(t, read(t, page, "").Pools[0].says(), "closing: ", "It waits for 1 worker to close.")
		close(worker)
		ok(t, pool.Close())
		mentions(t, read(t, page, "").Pools[0].says(), "closed: ")
	})
}

func TestLightLoadIsNotSaidToWait(t *testing.T) {
	play(t, 2, with(workpool.WithRateLimit(open{})), func(s *scene) {
		time.Sleep(time.Millisecond) // so that no task comes just as a sample is due
		for range 100 {
			ok(s, s.pool.Submit(s.ctx, func() {}))
			time.Sleep(130 * time.Millisecond)
		}
		got := s.after(0)
		equal(s, "verdict", got.says(), "idle: 100 tasks done")
		for _, p := range got.History {
			equal(s, "queued", p.Queued, 0)
		}
	})
}

func TestYoungTaskAfterAPauseIsNoStall(t *testing.T) {
	play(t, 1, nil, func(s *scene) {
		resume := must(s.pool.Pause(s.ctx))
		s.submit(s.pool, 1)
		time.Sleep(time.Minute)
		resume()
		omits(s, s.after(time.Second).says(), "No task has ended")
		mentions(s, s.after(3*time.Second).says(), "No task has ended")
	})
}

func TestStalledPoolIsNotSaidToBeQuick(t *testing.T) {
	play(t, 1, nil, func(s *scene) {
		ok(s, s.pool.Submit(s.ctx, func() { time.Sleep(time.Millisecond) }))
		s.submit(s.pool, 1)
		mentions(s, s.after(time.Second).says(), "A task takes 1 ms.")
		omits(s, s.after(3*time.Second).says(), "A task takes")
	})
}

func TestPaceIsShownWithTheTunersReasons(t *testing.T) {
	play(t, 8, with(workpool.WithAutoTune()), func(s *scene) {
		quota := time.NewTicker(100 * time.Millisecond)
		for range 32 {
			go func() {
				for s.ctx.Err() == nil {
					_ = workpool.Do(s.ctx, s.pool, func(context.Context) error { // the page tells of the failures
						select {
						case <-quota.C:
							return nil
						default:
							return workpool.Throttled(errFailed, 0)
						}
					})
					<-time.After(time.Millisecond)
				}
			}()
		}
		got := s.after(10 * time.Second)
		for i := 0; i < 1000 && got.Verdict.State != "paced"; i++ {
			got = s.after(13 * time.Millisecond)
		}
		mentions(s, got.says(), "paced: the tuner allows ", "The tuner has set the limit to ", "the backend refuses calls")
		equal(s, "reason", s.pool.Stats().WaitReason, "pace")
		equal(s, "decision", got.Decisions[0].Reason, "throttled")
		equal(s, "pace", got.Decisions[0].Pace, s.pool.Stats().Pace)
		s.Cleanup(func() { time.Sleep(time.Second) }) // for the callers to leave
	})
}

type backend func(*http.Request) io.Reader

func (b backend) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(b(r))}, nil
}

func TestUnclosedBodiesBehindTwoPoolsAreFound(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		calls := s.newPool("calls", 2)
		s.page = pooldebug.Handler(s.pool, calls)
		client := &http.Client{Transport: poolhttp.Transport(calls, backend(func(*http.Request) io.Reader { return strings.NewReader("9") }))}
		server := poolhttp.Handler(s.pool, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = client.Do(must(http.NewRequestWithContext(r.Context(), http.MethodPut, "http://ann:secret@prices/kettle?token=secret", nil))) //nolint:bodyclose // that is the bug
		}))
		for range 5 {
			r := httptest.NewRequestWithContext(s.ctx, http.MethodPost, "http://shop/cart?session=secret", nil)
			r.Header.Set("Authorization", "secret")
			go server.ServeHTTP(httptest.NewRecorder(), r)
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		pools := read(s, s.page, "").Pools
		mentions(s, pools[0].says(), "full: 2 of 2 places, 1 waiting", `2 of 2 holders wait for a turn in pool "calls".`, "POST shop/cart, began 60 s ago")
		mentions(s, pools[1].says(), "2 of 2 holders wait for the response body to be read or closed.",
			"PUT prices/kettle, began 60 s ago in pooldebug_test.TestUnclosedBodiesBehindTwoPoolsAreFound", "verdict_test.go:")
		omits(s, get(s.page, "stacks=1").Body.String()+get(s.page, "format=json&stacks=1").Body.String(), "secret")
	})
}

func TestSlowServerIsToldFromSlowReader(t *testing.T) {
	play(t, 4, nil, func(s *scene) {
		body, writer := io.Pipe()
		context.AfterFunc(s.ctx, func() { writer.Close() })
		answer := make(chan io.Reader)
		byHost := poolhttp.ByHost(backend(func(*http.Request) io.Reader { return <-answer }), func(string) (*workpool.Pool, error) { return s.pool.Child(2) })
		s.do(s.pool, func(ctx context.Context) error {
			resp, err := byHost.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://files/big", nil)))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
			return err
		})
		waits := func() (all []string) {
			for _, h := range s.after(time.Second).Holders {
				all = append(all, h.Pool+": "+h.WaitingFor)
			}
			slices.Sort(all)
			return all
		}
		equal(s, "at first", strings.Join(waits(), "|"), `: GET files/big, through pool "files"|files: the server's response`)
		answer <- body
		equal(s, "later", strings.Join(waits(), "|"), ": |files: the server to send more of the body")
	})
}

func TestSlowerTasksAreNoted(t *testing.T) {
	play(t, 1, nil, func(s *scene) {
		for _, takes := range slices.Concat(slices.Repeat([]time.Duration{50 * time.Millisecond}, 400), slices.Repeat([]time.Duration{time.Second}, 11)) {
			ok(s, s.pool.Submit(s.ctx, func() { time.Sleep(takes) }))
		}
		ok(s, s.pool.Wait(s.ctx))
		mentions(s, s.after(0).says(), "A task takes 1 s, up from 5")
	})
}
