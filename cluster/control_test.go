package cluster_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

func TestEnqueueSaysWhenItsIDIsADuplicate(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithID(strconv.Itoa))
		for n, delay := range []time.Duration{0, never} {
			start := func() (t time.Time) {
				if delay > 0 {
					delay += time.Minute
					t = time.Now().Add(delay)
				}
				return t
			}
			first := enqueue(s, q, n, cluster.WithStart(start()))
			again, duplicate, err := q.Enqueue(s.ctx, n, cluster.WithStart(start()))
			equal(s.T, "second submit", fmt.Sprintln(again, duplicate, err), fmt.Sprintln(first, true, nil))
		}
		equal(s.T, "tasks", len(tasks(s, q)), 2)
	})
}

// inEveryState leaves task 1 in back-off, 2 running, 3 delayed, and 4 queued.
func inEveryState(s *site) (q *cluster.Queue[int], handles []cluster.Handle, finish func()) {
	q = open[int](s, cluster.WithID(strconv.Itoa), cluster.WithBackoff(never, never))
	handles = append(handles, enqueue(s, q, 1), enqueue(s, q, 2), enqueue(s, q, 3, after(never)))
	g := newGate()
	j := work(s, q, s.pool(1), func(ctx context.Context, n int) error {
		if n == 1 {
			return errBoom
		}
		_ = g.handle(context.WithoutCancel(ctx), n)
		return workpool.Permanent(errBoom)
	})
	g.awaitStarts(s.T, 1)
	j.cancel()
	s.until("the worker has stopped pulling", func() bool {
		info := must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo()
		return info.NumWaiting == 0 && info.NumAckPending == 2
	})
	return q, append(handles, enqueue(s, q, 4)), func() {
		close(g.open)
		check(s.T, j.wait())
	}
}

func TestTasksStatusAndGaugesShowEveryState(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q, handles, finish := inEveryState(s)
		defer finish()
		var got []string
		var all []cluster.Task
		s.until("the worker answers in time", func() bool {
			all = tasks(s, q)
			return all[1].Running
		})
		equal(s.T, "since when they have waited or run", all[0].Submitted.Before(all[0].Since) && !all[0].Running && all[1].Since.Before(all[2].Since), true)
		for _, task := range all {
			got = append(got, fmt.Sprintln(task.Handle, task.ID, string(task.Data), task.Taken, task.Failures, task.Cause, time.Until(task.Start) > never/2))
		}
		sameTasks(s.T, got, []string{
			fmt.Sprintln(handles[0], "1 1 true 1 boom true"), fmt.Sprintln(handles[1], "2 2 true 0  false"),
			fmt.Sprintln(handles[3], "4 4 false 0  false"), fmt.Sprintln(handles[2], "3 3 false 0  true"),
		})
		equal(s.T, "status", status(s, q), cluster.Status{
			Capacity: workpool.Unbounded, Replicas: s.replicas, Lease: never, Queued: 1, Taken: 2, Delayed: 1, Retrying: 1,
		})
		before := time.Now()
		gauges := must(q.Gauges(s.ctx))
		for gauge, task := range map[string]cluster.Task{"oldest_seconds": all[0], "oldest_queued_seconds": all[2]} {
			age := gauges[gauge] // by the servers' clock, as last read
			equal(s.T, gauge, age >= before.Round(0).Sub(task.Submitted).Seconds()-time.Since(before).Seconds() && age <= time.Since(task.Submitted).Seconds(), true)
		}
		equal(s.T, "ages", gauges["oldest_seconds"] > gauges["oldest_queued_seconds"] && gauges["oldest_queued_seconds"] > 0, true)
		gauges["oldest_seconds"], gauges["oldest_queued_seconds"] = 0, 0
		equal(s.T, "gauges", fmt.Sprint(gauges), fmt.Sprintf(
			"map[bytes:%d dead:0 delayed:1 oldest_queued_seconds:0 oldest_seconds:0 paused:0 queued:1 retrying:1 suspects:0 taken:2]", must(q.Status(s.ctx)).Bytes))
	})
}

func TestCancelRemovesATaskInAnyState(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q, handles, finish := inEveryState(s)
		for i, handle := range handles {
			equal(s.T, fmt.Sprint("task ", i+1, " stopped"), must(q.Cancel(s.ctx, handle)), i != 1 && (i != 3 || s.replicas == 1))
		}
		finish()
		for _, handle := range append(handles, "", "0", "99", "d99", "d", "*", "1.2", "q:", "q:q:1") {
			_, err := q.Cancel(s.ctx, handle)
			wantError(s.T, err, cluster.ErrNotFound, strconv.Quote(string(handle)))
		}
		equal(s.T, "status", status(s, q), cluster.Status{Capacity: workpool.Unbounded, Replicas: s.replicas, Lease: never})
		equal(s.T, "histories left", s.messages("workpool-history-q"), 0)
	})
}

func TestTaskCancelledWhileItRunsLeavesNothing(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		log := newJournal()
		q := open[int](s, log.option())
		endings := []error{nil, errBoom, workpool.Permanent(errBoom)}
		submit(s, q, upTo(len(endings))...)
		drain(s, q, 1, func(ctx context.Context, n int) error {
			if workpool.Attempt(ctx) == 1 {
				return errBoom
			}
			task, _ := cluster.Current(ctx)
			if stopped, err := q.Cancel(ctx, task.Handle); stopped || err != nil {
				s.Errorf("Cancel returned %v, %v", stopped, err)
			}
			return endings[n]
		})
		equal(s.T, "dead letters", len(deadLetters(s, q)), 0)
		equal(s.T, "histories left", s.messages("workpool-history-q"), 0)
		for len(log) > 0 {
			if line := <-log; !strings.Contains(line, "task failed") {
				s.Error(line)
			}
		}
	})
}

// A task in back-off is delivered early if its nak is lost, or the lease is cut.
func TestTaskCancelledInBackOffDoesNotStartThoughItIsOnItsWayToAWorker(t *testing.T) {
	srv := customServer(t, server.Options{JetStream: true})
	s := siteOn(t, connectTo(t, srv))
	q := open[string](s, cluster.WithCodec(text{}))
	handle := enqueue(s, q, strings.Repeat("x", 512<<10))
	giveHistory(s, `{"failures":1,"retry_at":"2200-01-01T00:00:00Z"}`)

	link := newJam(srv, 256<<10)
	far := siteOn(t, connectTo(t, link, nats.NoReconnect()))
	settled := make(chan *nats.Msg, 16)
	j := work(far, open[string](far, cluster.WithCodec(text{})), s.pool(1), func(context.Context, string) error {
		t.Error("the task ran")
		settled <- nil
		return nil
	})
	receive(t, link.jammed)
	equal(t, "stopped", must(q.Cancel(s.ctx, handle)), true)

	must(s.conn.ChanSubscribe("$JS.API.DIRECT.GET.workpool-tasks-q", settled))
	check(t, s.conn.FlushWithContext(s.ctx))
	close(link.cleared)
	receive(t, settled) // the worker has looked for the task, or run it
	check(t, j.stop())
	equal(t, "histories left", s.messages("workpool-history-q"), 0)
}

func TestCancelPromisesNothingForALargeTaskThatAReplicaMayStillServe(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[string](s, cluster.WithCodec(text{}))
		for size, want := range map[int]bool{maxTask / 2: true, maxTask/2 + 1: s.replicas == 1} {
			handle := enqueue(s, q, strings.Repeat("x", size), after(never))
			equal(s.T, fmt.Sprint("task of ", size, " bytes stopped"), must(q.Cancel(s.ctx, handle)), want)
		}
		equal(s.T, "delayed", status(s, q).Delayed, 0)
	})
}

func TestCancelFollowsTasksThatAreBeingMoved(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithBackoff(never, never))
	var handles []cluster.Handle
	for n := range 300 {
		handles = append(handles, enqueue(s, q, n, after(0)))
	}
	reads := must(s.conn.SubscribeSync("$JS.API.DIRECT.GET.workpool-delayed-q"))
	j := work(s, q, s.pool(4), fail)
	for range 100 { // more than a sweep that finds nothing
		must(reads.NextMsgWithContext(s.ctx))
	}
	must(workpool.MapSlice(s.ctx, s.pool(len(handles)), handles, q.Cancel))
	check(t, j.stop())
	equal(t, "tasks left", len(tasks(s, q)), 0)
}

func TestFutureOfACancelledTaskEnds(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	f := must(cluster.Go[int](s.ctx, q, 1))
	must(q.Cancel(s.ctx, tasks(s, q)[0].Handle))
	_, err := f.Wait(s.ctx)
	wantError(t, err, cluster.ErrNotFound, "has left the queue")
}

func TestPausedQueueHandsOutNothingUntilItResumes(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s)
		check(s.T, q.Resume(s.ctx))
		if err := q.Pause(s.ctx); strings.HasPrefix(s.conn.ConnectedServerVersion(), "2.10.") {
			wantError(s.T, err, nil, "needs NATS 2.11")
			return
		}
		check(s.T, q.Update(s.ctx, cluster.WithLease(2*never)))
		submit(s, q, 1)
		pulls, g := must(s.conn.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.>")), newGate()
		close(g.open)
		j := work(s, q, s.pool(1), g.handle)
		for range 2 { // so the first has come to nothing
			must(pulls.NextMsgWithContext(s.ctx))
		}
		got := status(s, q)
		equal(s.T, "paused, queued and started", fmt.Sprint(got.Paused, got.Queued, len(g.started)), "true 1 0")
		check(s.T, q.Resume(s.ctx))
		g.awaitStarts(s.T, 1)
		equal(s.T, "paused", status(s, q).Paused, false)
		check(s.T, j.stop())
	})
}

func TestCapacityChangesAndDropsNothing(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithCapacity(2))
		submit(s, q, 0, 1)
		check(s.T, q.Update(s.ctx, cluster.WithCapacity(workpool.Unbounded)))
		check(s.T, q.TrySubmit(s.ctx, 2))
		check(s.T, q.Update(s.ctx, cluster.WithCapacity(1)))
		wantError(s.T, q.TrySubmit(s.ctx, 3), workpool.ErrFull, "")

		equal(s.T, "capacity for a program that asks for the first", status(s, open[int](s, cluster.WithCapacity(2))).Capacity, 1)
		_, err := cluster.Open[int](s.ctx, s.conn, "q", cluster.WithCapacity(3))
		wantError(s.T, err, cluster.ErrMismatch, "capacity is 1, want 3")
		wantError(s.T, q.Update(s.ctx, cluster.WithCapacity(0)), nil, "capacity is 0")
		wantError(s.T, q.Update(s.ctx, cluster.WithCapacity(9), cluster.WithAttempts(1)), nil, "only the capacity, the lease and the replicas")
		sameTasks(s.T, collect(s, q), upTo(3))
	})
}

func TestLeaseIsCutOnlyAsFarAsWorkersKeepUp(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s)
		submit(s, q, 1)
		g := newGate()
		j := work(s, q, s.pool(1), g.handle)
		g.awaitStarts(s.T, 1)
		check(s.T, q.Update(s.ctx, cluster.WithLease(never/2)))
		wantError(s.T, q.Update(s.ctx, cluster.WithLease(never/4)), nil, "want at least 30m0s while the queue has workers")
		equal(s.T, "lease for a program that asks for the first", status(s, open[int](s)).Lease, never/2)
		close(g.open)
		check(s.T, j.stop())

		s.until("a lease of a second is allowed", func() bool { return q.Update(s.ctx, cluster.WithLease(time.Second)) == nil })
		submit(s, q, 2)
		renewed, g := s.overhear("+WPI"), newGate()
		j = work(s, q, s.pool(1), g.handle)
		receive(s.T, renewed)
		close(g.open)
		check(s.T, j.stop())
	})
}

func TestCancelInterruptsARunningTask(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	handles := []cluster.Handle{enqueue(s, q, 0), enqueue(s, q, 1, after(0))}
	g, causes := newGate(), make(chan error, 2)
	j := work(s, q, s.pool(2), func(ctx context.Context, n int) error {
		err := g.handle(ctx, n)
		causes <- context.Cause(ctx)
		return err
	})
	g.awaitStarts(t, 2)
	for _, handle := range handles {
		equal(t, "stopped", must(q.Cancel(s.ctx, handle)), false)
		wantError(t, receive(t, causes), cluster.ErrCancelled, "")
	}
	check(t, j.stop())
	equal(t, "status", status(s, q), cluster.Status{Capacity: workpool.Unbounded, Replicas: s.replicas, Lease: never})
	equal(t, "histories left", s.messages("workpool-history-q"), 0)
}

func TestWorkerThatMissedTheNoticeOfACancelFindsOut(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithLease(4*time.Second))
	submit(s, q, 1)
	g, causes := newGate(), make(chan error, 1)
	j := work(s, q, s.pool(1), func(ctx context.Context, n int) error {
		err := g.handle(ctx, n)
		causes <- context.Cause(ctx)
		return err
	})
	g.awaitStarts(t, 1)
	check(t, must(s.js.Stream(s.ctx, "workpool-tasks-q")).DeleteMsg(s.ctx, 1))
	must(s.js.Publish(s.ctx, "workpool.q.results.notice", []byte(`{"cancelled":99}`))) // a later one
	wantError(t, receive(t, causes), cluster.ErrCancelled, "")
	check(t, j.stop())
}

func TestCancelledIDCanBeUsedAgain(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithID(func(int) string { return "unused" }))
	id := cluster.WithTaskID("A-17")
	for _, start := range []time.Time{{}, time.Now().Add(never)} {
		for n := range 3 {
			handle := enqueue(s, q, n, id, cluster.WithStart(start))
			again, duplicate, err := q.Enqueue(s.ctx, n, id, cluster.WithStart(start))
			equal(t, "a repeat", fmt.Sprintln(again, duplicate, err), fmt.Sprintln(handle, true, nil))
			must(q.Cancel(s.ctx, handle))
		}
	}
	submit(s, open[int](s, cluster.WithID(func(int) string { return "A-17" })), 7, 8)
	left := tasks(s, q)
	equal(t, "tasks left", fmt.Sprint(len(left), left[0].ID, string(left[0].Data)), "1A-177")
}

func TestHandleOfAnotherQueueNamesNothing(t *testing.T) {
	s := newSite(t)
	q, other := open[int](s), must(cluster.Open[int](s.ctx, s.conn, "other"))
	submit(s, q, 1)
	foreign := enqueue(s, other, 2)
	_, err := q.Cancel(s.ctx, foreign)
	wantError(t, err, cluster.ErrNotFound, "not a handle of this queue")
	wantError(t, q.RunNow(s.ctx, foreign), cluster.ErrNotFound, "not a handle of this queue")
	equal(t, "a bare handle stops the task", must(q.Cancel(s.ctx, "1")), true)
}

func TestRunNowEndsADelayAndABackOff(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithBackoff(never, never), cluster.WithAttempts(3))
		handle := enqueue(s, q, 1, after(never))
		attempts := make(chan int, 8)
		j := work(s, q, s.pool(1), func(ctx context.Context, _ int) error {
			attempts <- workpool.Attempt(ctx)
			return errBoom
		})
		for n := range 3 {
			s.until("it waits", func() bool { return tasks(s, q)[0].Failures == n })
			check(s.T, q.RunNow(s.ctx, handle))
			equal(s.T, "attempt", receive(s.T, attempts), n+1)
		}
		check(s.T, q.Wait(s.ctx))
		check(s.T, j.stop())
		for _, gone := range []cluster.Handle{handle, "99", "d99"} {
			wantError(s.T, q.RunNow(s.ctx, gone), cluster.ErrNotFound, "")
		}
	})
}

func TestDeletedQueueLeavesNothingAndStopsItsWorkers(t *testing.T) {
	s := newSite(t)
	q, g := open[int](s), newGate()
	close(g.open)
	enqueue(s, q, 1, after(0))
	enqueue(s, q, 2, after(never))
	j := work(s, q, s.pool(1), g.handle)
	g.awaitStarts(t, 1)
	check(t, q.Delete(s.ctx))
	wantError(t, j.wait(), cluster.ErrNotFound, "it was deleted")
	equal(t, "streams", must(s.js.AccountInfo(s.ctx)).Streams, 0)
	check(t, q.Delete(s.ctx))
	wantError(t, q.Wait(s.ctx), cluster.ErrNotFound, "it was deleted")
	wantError(t, q.RunNow(s.ctx, "1"), cluster.ErrNotFound, "it was deleted")
	wantError(t, q.Submit(s.ctx, 3), cluster.ErrNotFound, "it was deleted")
}
