package pooldebug_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
)

func TestHoldersAreOldestFirstWithAllThatIsKnown(t *testing.T) {
	play(t, 4, with(workpool.WithRetry(3, 0, 0)), func(s *scene) {
		mail := must(s.pool.Child(4, workpool.WithName("mail")))
		key := must(workpool.NewKeyed[string](mail)).For("ann").Costing(7)
		failed := false
		workpool.Go(pprof.WithLabels(s.ctx, pprof.Labels("job", "digest")), key, func(context.Context) (int, error) {
			if !failed {
				failed = true
				return 0, errFailed
			}
			s.hang()
			return 0, nil
		})
		time.Sleep(time.Minute)
		s.do(s.pool.Costing(3), s.hangIn)

		got := s.after(time.Second).Holders
		equal(s, "holders", len(got), 2)
		first, second := got[0], got[1]
		equal(s, "first", fmt.Sprint(first.Age, " ", first.Pool, " ", first.Key, " ", first.Cost, first.Attempt, first.Labels), "61 mail ann 7 2 map[job:digest]")
		equal(s, "second", fmt.Sprint(second.Age, " ", second.Function, " ", second.Cost, second.Attempt), "1 pooldebug_test.(*scene).hangIn 3 1")
		equal(s, "stack unasked", first.Stack, "")

		stacked := read(s, s.page, "stacks=1").Pools[0].Holders
		equal(s, "id", stacked[0].ID, first.ID)
		mentions(s, stacked[0].Stack, "(*scene).hang(", "TestHoldersAreOldestFirst")
		mentions(s, stacked[1].Stack, "(*scene).hangIn(")
		omits(s, stacked[0].Stack, "hangIn", "/internal/engine")
	})
}

func TestHolderSaysWhatItWaitsFor(t *testing.T) {
	for want, wait := range map[string]func(ctx context.Context, s *scene, db *workpool.Pool){
		`a call in pool "db"`:  func(ctx context.Context, s *scene, db *workpool.Pool) { _ = workpool.Do(ctx, db, s.hangIn) },
		`a retry in pool "db"`: func(ctx context.Context, _ *scene, db *workpool.Pool) { _ = workpool.Do(ctx, db, fail) },
		`a turn in key "7" of pool "db"`: func(ctx context.Context, s *scene, db *workpool.Pool) {
			key := must(workpool.NewKeyed[int](db)).For(7)
			ok(s, key.TrySubmit(s.hang))
			done, _ := key.Acquire(ctx)
			done(nil)
		},
		`a future in pool "db"`: func(ctx context.Context, s *scene, db *workpool.Pool) {
			_, _ = workpool.Go(ctx, db, func(ctx context.Context) (int, error) { return 0, s.hangIn(ctx) }).Wait(ctx)
		},
		`a group or a stream in pool "db"`: func(ctx context.Context, s *scene, db *workpool.Pool) {
			g := workpool.NewGroup(ctx, db)
			g.Go(ctx, s.hangIn)
			_ = g.Wait()
		},
		`the tasks of pool "db" to end`: func(ctx context.Context, s *scene, db *workpool.Pool) {
			ok(s, db.TrySubmit(s.hang))
			_ = db.Wait(ctx)
		},
		"Yield to return, with no place meanwhile": func(ctx context.Context, s *scene, _ *workpool.Pool) {
			_ = workpool.Yield(ctx, func() error { return s.hangIn(ctx) })
		},
		"": func(ctx context.Context, s *scene, db *workpool.Pool) { // each of those is over
			ok(s, workpool.Do(ctx, db, func(context.Context) error { return nil }))
			must(workpool.Go(ctx, db, func(ctx context.Context) (int, error) { return double(ctx, 1) }).Wait(ctx))
			ok(s, workpool.Yield(ctx, func() error { return db.Wait(ctx) }))
			s.hang()
		},
	} {
		play(t, 1, nil, func(s *scene) {
			db := s.newPool("db", 2, workpool.WithRetry(2, time.Hour, time.Hour))
			s.do(s.pool, func(ctx context.Context) error {
				wait(ctx, s, db)
				return nil
			})
			equal(s, "wait", s.after(0).Holders[0].WaitingFor, want)
		})
	}
}

func TestTaskThatHangsAfterAFloodIsFound(t *testing.T) {
	play(t, 1, with(workpool.WithQueue(workpool.Unbounded)), func(s *scene) {
		for range 5000 {
			ok(s, s.pool.Submit(s.ctx, func() {}))
		}
		s.submit(s.pool, 1)
		time.Sleep(time.Minute)
		got := read(s, s.page, "stacks=1").Pools[0].Holders[0]
		equal(s, "age", math.Round(got.Age), 60)
		mentions(s, got.Stack, "(*scene).hang(")
	})
}

func TestBusyPoolIsWatchedFromItsNextTask(t *testing.T) {
	play(t, 1, nil, func(s *scene) {
		for _, pool := range []*workpool.Pool{s.newPool("root", 1), must(s.newPool("parent", 1).Child(1))} {
			resume := must(pool.Pause(s.ctx))
			ok(s, pool.Submit(s.ctx, func() { time.Sleep(time.Minute) }))
			s.submit(pool, 2)
			resume()
			synctest.Wait()
			s.page = pooldebug.Handler(pool)
			mentions(s, s.after(30*time.Second).says(), "1 holder began before this page was mounted")
			equal(s, "age", s.after(40 * time.Second).Holders[0].Age, 10)
		}
	})
}

func TestTreeHasTheBusiestKeysAndIdleChildren(t *testing.T) {
	play(t, 150, with(workpool.WithQueue(workpool.Unbounded)), func(s *scene) {
		idle := must(s.pool.Child(1, workpool.WithName("idle")))
		_ = workpool.Do(s.ctx, idle, fail) // the tree shows the failure
		keys := must(workpool.NewKeyed[int](s.pool))
		for key := range 1000 {
			ok(s, keys.Submit(s.ctx, key, s.hang))
		}
		time.Sleep(time.Minute)
		s.submit(keys.For(-1), 5)

		got := s.after(time.Second)
		tree := got.Tree
		equal(s, "child", fmt.Sprintln(tree.Below[0].Name, tree.Below[0].State, tree.Below[0].Failed), "idle idle 1\n")
		equal(s, "busiest", fmt.Sprintln(tree.Below[1].Kind, tree.Below[1].Name, tree.Below[1].Queued, math.Round(tree.Below[1].OldestWaiting)), "key -1 5 1\n")
		equal(s, "keys", len(tree.Below)-1+tree.Others, 1001)
		equal(s, "oldest", math.Round(tree.OldestWaiting), 61)
		equal(s, "holders", fmt.Sprint(len(got.Holders), got.OtherHolders, got.Kinds), "100 50 [{pooldebug_test.(*scene).hang 150}]")
		runtime.KeepAlive(idle)
	})
}

func TestHistoryIsKeptUnseenForTenMinutes(t *testing.T) {
	play(t, 2, with(workpool.WithQueue(20)), func(s *scene) {
		for end := time.Now().Add(15 * time.Minute); time.Now().Before(end); {
			ok(s, s.pool.Submit(s.ctx, func() { time.Sleep(20 * time.Millisecond) }))
		}
		history := s.after(0).History
		equal(s, "seconds", len(history), 601)
		p := history[300]
		equal(s, "counts", fmt.Sprint(p.Limit, p.Running, p.Failed, p.Shed, p.Run), "2 2 0 0 0.02")
		if p.Succeeded < 98 || p.Succeeded > 102 || p.Queued < 19 || p.Queued > 21 || math.Abs(p.Wait-0.2) > 0.03 {
			s.Errorf("got %+v, want about 100 a second, which wait 0.2 s behind 20", p)
		}
		mentions(s, get(s.page, "").Body.String(), "10 min ago")
	})
}

func TestHistoryCountsCallsBetweenIdleSpells(t *testing.T) {
	play(t, 2, nil, func(s *scene) {
		for range 3 {
			for range 1000 {
				ok(s, workpool.Do(s.ctx, s.pool, func(context.Context) error { return nil }))
			}
			time.Sleep(time.Minute)
		}
		var counts []int
		for _, p := range s.after(0).History {
			counts = append(counts, p.Succeeded)
		}
		equal(s, "seconds", strings.ReplaceAll(fmt.Sprint(counts), " 0", ""), "[1000 1000 1000]")
	})
}

func TestHistoryHasNoMoreRunningThanItsLimit(t *testing.T) {
	play(t, 4, nil, func(s *scene) {
		for range 4 {
			ok(s, s.pool.Submit(s.ctx, func() { time.Sleep(250 * time.Millisecond) }))
		}
		time.Sleep(280 * time.Millisecond)
		ok(s, s.pool.Resize(1))
		p := s.after(time.Second).History[0]
		equal(s, "running and limit", fmt.Sprint(p.Running, p.Limit), "4 4")
	})
}

func TestDecisionsDoNotKeepAClosedChild(t *testing.T) {
	play(t, 4, nil, func(s *scene) {
		state := new([64]byte)
		kept := weak.Make(state)
		child := must(s.pool.Child(4, workpool.WithName("tuned"), workpool.WithAutoTune(), workpool.WithErrorHandler(func(error) { runtime.KeepAlive(state) })))
		for range 100 {
			ok(s, child.Submit(s.ctx, func() { time.Sleep(100 * time.Millisecond) }))
		}
		ok(s, child.Close())
		equal(s, "pool", s.after(2 * time.Minute).Decisions[0].Pool, "tuned")
		for range 3 {
			runtime.GC()
		}
		equal(s, "kept", kept.Value() != nil, false)
	})
}

// A pending timer keeps its pool alive, so this finds those too.
func TestPoolsAreLetGo(t *testing.T) {
	for name, end := range map[string]func(*workpool.Pool) error{"closed": (*workpool.Pool).Close, "idle": func(*workpool.Pool) error { return nil }} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := must(workpool.New(2))
				page := pooldebug.Handler(pool, must(pool.Child(1)))
				ok(t, pool.Submit(t.Context(), func() {}))
				ok(t, pool.Wait(t.Context()))
				ok(t, workpool.Do(context.Background(), pool, func(context.Context) error { return nil }))
				ok(t, end(pool))
				time.Sleep(3 * time.Second) // until when the runtime may keep even a timer that was stopped
				synctest.Wait()
				for range 3 {
					runtime.GC()
				}
				equal(t, "gone", read(t, page, "").Gone, 2)
			})
		})
	}
}

type panicky struct{}

func (panicky) String() string { panic("no name") }

func TestUsersTextStaysText(t *testing.T) {
	const markup = `</script><img src=x onerror="alert(1)">`
	play(t, 9, nil, func(s *scene) {
		child := must(s.pool.Child(9, workpool.WithName(markup)))
		keys := must(workpool.NewKeyed[any](child))
		s.page = pooldebug.Handler(child)
		ctx := pprof.WithLabels(s.ctx, pprof.Labels(markup, markup, "url", "https://ann:secret@host/path?q=secret", "path", "/a?q=secret"))
		link := must(url.Parse("https://ann:secret@host/?secret"))
		for _, key := range []any{markup, "\xff" + strings.Repeat("long", 1e5), link, *link, "postgres://ann:secret@db/", "a\u202eb", panicky{}, nil} {
			ok(s, keys.Submit(ctx, key, s.hang))
			ok(s, keys.Submit(ctx, key, s.hang))
		}
		equal(s, "name", s.after(time.Minute).Name, markup)
		page := get(s.page, "stacks=1").Body.String()
		mentions(s, page, "&lt;/script&gt;&lt;img", "https://host/path", "postgres://db/", "*url.URL(0x")
		omits(s, page, "<img", "secret", "\u202e", strings.Repeat("long", 100))
	})
}

func TestTasksValueIsNotShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		var last atomic.Int32
		pool := must(workpool.NewFunc(1, func(pin int32) {
			<-release
			last.Store(pin)
		}))
		page := pooldebug.Handler(pool)
		ok(t, pool.TrySubmit(0x5ec2e7))
		synctest.Wait()
		body := get(page, "stacks=1").Body.String()
		mentions(t, body, "TestTasksValueIsNotShown.func1.1(...)")
		omits(t, body, "5ec2e7")
		close(release)
		ok(t, pool.Close())
	})
}

func TestFirstResponseHoldsTheData(t *testing.T) {
	play(t, 1, nil, func(s *scene) {
		s.submit(s.pool, 2)
		time.Sleep(5500 * time.Millisecond)
		w := get(s.page, "")
		page, _, _ := strings.Cut(w.Body.String(), "<script>")
		mentions(s, page, "<strong>full:</strong> 1 of 1 place, 1 waiting", "(*scene).hang", `class="line" d="M600 0H550"`, `href="?stacks=1#`)
		omits(s, w.Body.String(), "http://", "https://", "ZgotmplZ")
		mentions(s, w.Header().Get("Content-Security-Policy"), "default-src 'none'")
	})
}

func TestBadRequestsAreNamed(t *testing.T) {
	page := pooldebug.Handler()
	mentions(t, get(page, "").Body.String(), "No pools.")
	for query, want := range map[string]string{"format=xml": `format is "xml"`, "stacks=yes": `stacks is "yes"`} {
		w := get(page, query)
		equal(t, "status", w.Code, http.StatusBadRequest)
		mentions(t, w.Body.String(), want)
	}
	w := httptest.NewRecorder()
	page.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil))
	equal(t, "status", w.Code, http.StatusMethodNotAllowed)
}

type impostor struct{}

func (impostor) Stats() workpool.Stats { return workpool.Stats{} }

func TestWhatIsNoPoolIsRefused(t *testing.T) {
	for _, pool := range []pooldebug.Pool{nil, (*workpool.Pool)(nil), impostor{}} {
		func() {
			defer func() { mentions(t, fmt.Sprint(recover()), "pool 1 is nil or not a *workpool.Of") }()
			pooldebug.Handler(pool)
		}()
	}
}

func TestEachPoolIsShownOnceBelowItsRoot(t *testing.T) {
	root := must(workpool.NewFunc(1, func(int) {}))
	child := must(root.Child(1))
	var names []string
	for _, p := range read(t, pooldebug.Handler(child, root, must(workpool.NewKeyed[int](child)).For(1), child), "").Pools {
		names = append(names, p.Parent+"/"+p.Name)
	}
	equal(t, "pools", fmt.Sprint(names), "[/pool 1 pool 1/child 1]")
	ok(t, child.Close())
}

// The race detector judges, and the counts show that no walk has left a key behind.
func TestLooksDoNotDisturbABusyPool(t *testing.T) {
	pool := must(workpool.New(8, workpool.WithRetry(2, 0, 0), workpool.WithSlowTask(time.Microsecond, func(workpool.SlowTask) {})))
	keys, ctx := must(workpool.NewKeyed[string](pool)), t.Context()
	var load sync.WaitGroup
	var looks atomic.Int32
	for caller := range 4 {
		load.Go(func() {
			for i := 0; looks.Load() < 30; i++ {
				key := keys.For(fmt.Sprint(caller, i%400))
				_ = key.Submit(ctx, runtime.Gosched) // these are checked by the counts
				_ = workpool.Do(ctx, key, func(ctx context.Context) error {
					_, _ = workpool.MapSlice(ctx, pool, []int{1, 2}, double, workpool.WithWindow(1))
					done, _ := pool.Acquire(ctx)
					done(nil)
					return errFailed
				})
				for n := range 200 * (i % 2) {
					_ = keys.Submit(ctx, fmt.Sprint(n), func() {})
				}
			}
		})
	}
	page := pooldebug.Handler(pool)
	for ; looks.Load() < 30; looks.Add(1) {
		equal(t, "status", get(page, fmt.Sprint("stacks=", looks.Load()%2)).Code, http.StatusOK)
	}
	load.Wait()
	ok(t, pool.Wait(ctx))
	got := read(t, page, "").Pools[0]
	equal(t, "left", len(got.Tree.Below)+got.Tree.Others+len(got.Holders), 0)
	equal(t, "completed", pool.Stats().Completed, pool.Stats().Submitted)
}

// BenchmarkPermit prices the noting of where a permit was taken.
func BenchmarkPermit(b *testing.B) {
	for _, watched := range []bool{false, true} {
		b.Run(fmt.Sprint("watched=", watched), func(b *testing.B) {
			pool := must(workpool.New(1))
			if watched {
				pooldebug.Handler(pool)
			}
			for b.Loop() {
				must(pool.Acquire(context.Background()))(nil)
			}
		})
	}
}
