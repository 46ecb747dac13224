package cluster_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

// byLastDigit gives tasks ten keys.
var byLastDigit = cluster.WithKey(func(n int) string { return strconv.Itoa(n % 10) })

// An order checks that tasks with the same last digit run one at a time, and records their runs.
type order struct {
	*testing.T
	mu      sync.Mutex
	running [10]bool
	runs    [10][]int
}

func (o *order) handle(then func(context.Context, int) error) func(context.Context, int) error {
	note := func(n int, running bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if running {
			if o.running[n%10] {
				o.Errorf("task %d overlaps another of its key", n)
			}
			o.runs[n%10] = append(o.runs[n%10], n)
		}
		o.running[n%10] = running
	}
	return func(ctx context.Context, n int) error {
		note(n, true)
		defer note(n, false)
		return then(ctx, n)
	}
}

// check wants each of the first n tasks to have run, and none after a later one of its key.
func (o *order) check(n int) {
	o.Helper()
	for key, runs := range o.runs {
		sameTasks(o.T, slices.Compact(runs), slices.DeleteFunc(upTo(n), func(n int) bool { return n%10 != key }))
	}
}

func succeed(context.Context, int) error { return nil }

func TestKeysRunInOrderAcrossWorkersAndRetriesAndLeaveNothing(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q, o := open[int](s, byLastDigit), &order{T: s.T}
		handler := o.handle(func(ctx context.Context, n int) error {
			if n%7 == 0 && workpool.Attempt(ctx) == 1 {
				return errBoom
			}
			return nil
		})
		submit(s, q, upTo(100)...)
		plain := open[int](s) // a worker needs no option
		workers := []job{work(s, q, s.pool(3), handler), work(s, plain, s.pool(3), handler)}
		for n := 100; n < 200; n++ { // while turns come and go
			check(s.T, q.Submit(s.ctx, n))
		}
		check(s.T, q.Wait(s.ctx))
		s.until("idle keys store nothing", func() bool { return s.messages("workpool-turns-q")+s.messages("workpool-history-q") == 0 })
		for _, j := range workers {
			check(s.T, j.stop())
		}
		o.check(200)
	})
}

func TestKeysKeepTheirOrderInAQueueThatIsOftenFull(t *testing.T) {
	s := newSite(t)
	q, o := open[int](s, byLastDigit, cluster.WithCapacity(12)), &order{T: t}
	j := work(s, q, s.pool(4), o.handle(succeed))
	submit(s, q, upTo(60)...)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	o.check(60)
}

func TestSubmitAllRingsForItsKeysBeforeItWaitsForRoom(t *testing.T) {
	s := newSite(t)
	q := open[int](s, byLastDigit, cluster.WithCapacity(3))
	blocked := s.spawn(func(ctx context.Context) error {
		_, err := q.SubmitAll(ctx, upTo(5))
		return err
	})
	s.until("three keys have turns", func() bool { return s.messages("workpool-turns-q") == 3 }) // with no scheduler
	wantError(t, blocked.stop(), context.Canceled, "")
}

func TestKeyInBackOffHoldsUpNoOtherAndGoesOnWhenTold(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, byLastDigit, cluster.WithBackoff(never, never), cluster.WithAttempts(2))
		first, second, third := enqueue(s, q, 0), enqueue(s, q, 10), enqueue(s, q, 20)
		submit(s, q, 30, 1, 11)
		ran := make(chan int, 16)
		j := work(s, q, s.pool(1), func(_ context.Context, n int) error {
			ran <- n
			if n == 0 || n == 10 {
				return errBoom
			}
			return nil
		})
		sameTasks(s.T, []int{receive(s.T, ran), receive(s.T, ran), receive(s.T, ran)}, []int{0, 1, 11})
		resting := func() bool { return !tasks(s, q)[0].Start.IsZero() }
		s.until("one is taken, and three wait behind it", func() bool {
			got := status(s, q)
			return got.Taken == 1 && got.Queued == 3 && got.Retrying == 1
		})
		equal(s.T, "a task behind another is stopped", must(q.Cancel(s.ctx, third)), s.replicas == 1)

		check(s.T, q.RunNow(s.ctx, first)) // and it becomes a dead letter
		sameTasks(s.T, []int{receive(s.T, ran), receive(s.T, ran)}, []int{0, 10})
		s.until("the second is in back-off", resting)
		equal(s.T, "a task in back-off is stopped", must(q.Cancel(s.ctx, second)), true)
		equal(s.T, "next", receive(s.T, ran), 30)
		check(s.T, q.Wait(s.ctx))
		check(s.T, j.stop())
		equal(s.T, "dead letters and further runs", [2]int{len(deadLetters(s, q)), len(ran)}, [2]int{1, 0})
	})
}

func TestCancelOfARunningTaskLetsItsKeyGoOnOnceItHasReturned(t *testing.T) {
	s := newSite(t)
	q, o, g := open[int](s, byLastDigit), &order{T: t}, newGate()
	first := enqueue(s, q, 0)
	submit(s, q, 10)
	j := work(s, q, s.pool(4), o.handle(g.handle))
	equal(t, "first", receive(t, g.started), 0)
	s.until("it is listed as running", func() bool { return tasks(s, q)[0].Running })
	equal(t, "stopped", must(q.Cancel(s.ctx, first)), false)
	equal(t, "second", receive(t, g.started), 10)
	close(g.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

func TestAnyStringIsAKeyOfItsOwn(t *testing.T) {
	s := newSite(t)
	keys := []string{"", " ", "*", ">", "a.b", "a", "A", "\xff\r\n", strings.Repeat("k", 1<<20)}
	q, g := open[int](s, cluster.WithKey(func(n int) string { return keys[n%len(keys)] })), newGate()
	submit(s, q, upTo(2*len(keys))...)
	j := work(s, q, s.pool(32), g.handle)
	var first []int
	for range keys {
		first = append(first, receive(t, g.started))
	}
	sameTasks(t, slices.Sorted(slices.Values(first)), upTo(len(keys)))
	close(g.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

func TestKeyFollowsATaskThroughItsDelayItsDeadLetterAndItsResult(t *testing.T) {
	s := newSite(t)
	q := open[int](s, byLastDigit, cluster.WithAttempts(1))
	submit(s, q, 0)
	drain(s, q, 1, fail)

	g := newGate()
	f := must(cluster.Go[int](s.ctx, q, 10))
	plain := open[int](s)
	j := serve(s, plain, func(ctx context.Context, n int) (int, error) { return -n, g.handle(ctx, n) })
	equal(t, "first", receive(t, g.started), 10)
	check(t, plain.RetryDead(s.ctx, 1))
	enqueue(s, q, 20, after(0))
	s.until("it has been moved", func() bool { return status(s, q).Delayed == 0 })
	submit(s, q, 1)
	equal(t, "next to start", receive(t, g.started), 1)
	close(g.open)
	sameTasks(t, []int{receive(t, g.started), receive(t, g.started), must(f.Wait(s.ctx))}, []int{0, 20, -10})
	check(t, j.stop())
}

func TestOpenWithKeysMayRace(t *testing.T) {
	s := newSite(t)
	var openers sync.WaitGroup
	for n := range 4 {
		openers.Go(func() {
			q, err := cluster.Open[int](s.ctx, s.conn, "q", byLastDigit, cluster.WithLease(never))
			if err == nil {
				err = q.Submit(s.ctx, n)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	openers.Wait()
	sameTasks(t, slices.Sorted(slices.Values(collect(s, open[int](s)))), upTo(4))
}

func TestQueueInUseGainsKeys(t *testing.T) {
	s := newSite(t)
	plain, g := open[int](s), newGate()
	submit(s, plain, 1)
	j := work(s, plain, s.pool(4), g.handle)
	g.awaitStarts(t, 1)
	submit(s, open[int](s, byLastDigit), 0, 10)
	submit(s, plain, 2)
	started := []int{receive(t, g.started), receive(t, g.started)}
	sameTasks(t, slices.Sorted(slices.Values(started)), []int{0, 2})
	close(g.open)
	check(t, plain.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "last, and further starts", [2]int{receive(t, g.started), len(g.started)}, [2]int{10, 0})
}

// A new leader deletes what its consumer has finished with, and must leave other subjects alone.
func TestKeysOutlastAnElectionAmongTasksThatHaveNone(t *testing.T) {
	s, _ := newProcessSite(t, 3)
	q, err := cluster.Open[int](s.ctx, s.conn, "q", byLastDigit, cluster.WithBackoff(never, never), cluster.WithLogger(discard))
	if err != nil && regexp.MustCompile(`^2\.10\.(1?[0-8]|9)$`).MatchString(s.conn.ConnectedServerVersion()) {
		wantError(t, err, nil, "keys need NATS 2.10.19 or later")
		return
	}
	check(t, err)
	plain := must(cluster.Open[int](s.ctx, s.conn, "q"))
	submit(s, q, 0, 10, 20)
	submit(s, plain, 1)
	j := work(s, q, s.pool(2), func(_ context.Context, n int) error {
		if n == 0 {
			return errBoom
		}
		return nil
	})
	s.until("the one without a key has gone", func() bool { return s.messages("workpool-tasks-q") <= 3 })
	must(s.conn.RequestWithContext(s.ctx, "$JS.API.CONSUMER.LEADER.STEPDOWN.workpool-tasks-q.workers", nil))
	submit(s, plain, 2)
	s.until("the new leader has handed out another", func() bool { return s.messages("workpool-tasks-q") <= 3 })
	check(t, j.stop())
	equal(t, "tasks", len(tasks(s, q)), 3)
}

func TestKeyWhoseSubmitterDiedBeforeItRangIsFound(t *testing.T) {
	s := newSite(t)
	q := open[int](s, byLastDigit)
	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "workpool.q.keyed.00." + strings.Repeat("0", 30), Data: []byte("7")}))
	sameTasks(t, collect(s, q), []int{7})
}

func TestBusyKeyLetsOthersIn(t *testing.T) {
	s := newSite(t)
	q := open[int](s, byLastDigit)
	submit(s, q, 0, 10, 20, 30, 1, 11, 21, 31, 2, 12, 22, 32, 3, 13, 23, 33, 9)
	last := make(chan struct{})
	j := work(s, q, s.pool(1), func(ctx context.Context, n int) error {
		if n == 9 {
			close(last)
			return nil
		}
		return q.Submit(ctx, n) // so its key never empties
	})
	receive(t, last)
	check(t, j.stop())
}

func TestPauseAndLeaseApplyToKeys(t *testing.T) {
	s := newSite(t)
	check(t, open[int](s).Pause(s.ctx))
	q := open[int](s, byLastDigit)
	turns := func() string {
		info := must(s.js.Consumer(s.ctx, "workpool-turns-q", "workers")).CachedInfo()
		return fmt.Sprint(info.Paused, info.Config.AckWait)
	}
	equal(t, "turns", turns(), "true 1h0m0s")
	check(t, q.Update(s.ctx, cluster.WithLease(time.Minute)))
	equal(t, "turns", turns(), "true 1m0s")
	check(t, q.Resume(s.ctx))
	equal(t, "turns", turns(), "false 1m0s")
	check(t, q.Delete(s.ctx))
	equal(t, "streams", must(s.js.AccountInfo(s.ctx)).Streams, 0)
}
