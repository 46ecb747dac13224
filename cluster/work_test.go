package cluster_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

// A gate is a handler that reports each start, and waits to be let through.
type gate struct {
	started chan int
	open    chan struct{}
}

func newGate() gate { return gate{make(chan int, 1<<12), make(chan struct{})} }

func (g gate) handle(ctx context.Context, n int) error {
	g.started <- n
	select {
	case <-g.open:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) awaitStarts(t *testing.T, n int) {
	t.Helper()
	for range n {
		receive(t, g.started)
	}
}

// finishElsewhere starts a second worker, and waits until it has run n tasks.
func finishElsewhere(s *site, q *cluster.Queue[int], n int) {
	s.Helper()
	other := newGate()
	close(other.open)
	j := work(s, q, s.pool(4), other.handle)
	other.awaitStarts(s.T, n)
	check(s.T, j.stop())
	equal(s.T, "further tasks run", len(other.started), 0)
}

func TestBusyWorkerFetchesLittleAndHoardsNothing(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(200)...)
	slow := newGate()
	j := work(s, q, s.pool(4), slow.handle)
	slow.awaitStarts(t, 4)
	if taken := must(q.Status(s.ctx)).Taken; taken > 2*4 {
		t.Errorf("a pool of 4 took %d tasks", taken)
	}
	finishElsewhere(s, q, 196)
	close(slow.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

func TestPausedPoolHoardsNothingAndResumes(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(20)...)
	pool, g := s.pool(100), newGate()
	close(g.open)
	resume := must(pool.Pause(s.ctx))
	j := work(s, q, pool, g.handle)
	s.until("a task is taken", func() bool { return must(q.Status(s.ctx)).Taken > 0 })
	finishElsewhere(s, q, 20)

	submit(s, q, 20)
	resume()
	equal(t, "task", receive(t, g.started), 20)
	check(t, j.stop())
	check(t, pool.Wait(s.ctx))
	equal(t, "completions that the pool counted", pool.Stats().Completed, 1)
}

func TestWorkerFollowsItsPoolsLimit(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(100)...)
	pool, g := s.pool(1, workpool.WithQueue(0)), newGate()
	j := work(s, q, pool, g.handle)
	g.awaitStarts(t, 1)
	check(t, pool.Resize(60))
	g.awaitStarts(t, 59)
	close(g.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "peak running", pool.Stats().PeakRunning, 60)
	equal(t, "later starts", len(g.started), 40)
}

func TestMoreThanAThousandTasksRunAtOnce(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(1100)...)
	g := newGate()
	j := work(s, q, s.pool(1100), g.handle)
	g.awaitStarts(t, 1100)
	close(g.open)
	check(t, j.stop())
	equal(t, "tasks left after the shutdown", s.messages("workpool-tasks-q"), 0)
}

func TestLongTaskKeepsItsLeaseThroughAShutdown(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithLease(4*time.Second))
	submit(s, q, 1)
	renewed, g := s.overhear("+WPI"), newGate()
	first := work(s, q, s.pool(1), g.handle)
	g.awaitStarts(t, 1)
	second := work(s, q, s.pool(1), g.handle)
	first.cancel()
	for range 6 { // four to a lease
		receive(t, renewed)
	}
	close(g.open)
	check(t, first.wait())
	check(t, q.Wait(s.ctx))
	check(t, second.stop())
	equal(t, "further runs", len(g.started), 0)
}

func TestShutdownReleasesWaitingTasksBeforeRunningOnesEnd(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(10)...)
	g := newGate()
	j := work(s, q, s.pool(2), g.handle)
	g.awaitStarts(t, 2)
	s.until("a task waits", func() bool { return must(q.Status(s.ctx)).Taken > 2 })
	j.cancel()
	finishElsewhere(s, q, 8)

	close(g.open)
	check(t, j.wait())
	equal(t, "tasks left", s.messages("workpool-tasks-q"), 0)
	equal(t, "further starts", len(g.started), 0)
}

func TestNoNumberOfRestartsCostsAnAttempt(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	submit(s, q, upTo(5)...)
	for i := range 12 {
		pool, g := s.pool(2), newGate()
		j := work(s, q, pool, g.handle)
		g.awaitStarts(t, 2)
		if i%2 == 0 {
			j.cancel()
			pool.Stop()
			check(t, j.wait())
		} else {
			pool.Stop()
			wantError(t, j.wait(), workpool.ErrClosed, "")
		}
	}
	equal(t, "tasks run", len(collect(s, q)), 5)
	equal(t, "dead letters", len(deadLetters(s, q)), 0)
	equal(t, "histories left", s.messages("workpool-history-q"), 0)
}

func TestHandlerThatEndsWithWorksContextLosesNoAttempt(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	submit(s, q, 1)
	g := newGate()
	j := s.spawn(func(ctx context.Context) error {
		return q.Work(ctx, s.pool(1), func(_ context.Context, n int) error { return g.handle(ctx, n) })
	})
	g.awaitStarts(t, 1)
	check(t, j.stop())
	sameTasks(t, collect(s, q), []int{1})
}

func TestShutdownsUnderLoadRunEachTaskOnce(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	const tasks = 3000
	submit(s, q, upTo(tasks)...)
	var runs [tasks]atomic.Int32
	var total atomic.Int32
	pool := s.pool(8)
	for total.Load() < tasks {
		ctx, cancel := context.WithCancel(s.ctx)
		check(t, q.Work(ctx, pool, func(_ context.Context, n int) error {
			runs[n].Add(1)
			if total.Add(1)%250 == 0 {
				cancel()
			}
			return nil
		}))
		cancel()
		check(t, s.ctx.Err())
	}
	for n := range runs {
		equal(t, "runs of a task", runs[n].Load(), 1)
	}
	check(t, pool.Wait(s.ctx))
	equal(t, "completions that the pool counted", pool.Stats().Completed, tasks)
	equal(t, "tasks left", s.messages("workpool-tasks-q"), 0)
}

func TestHandlerHasTheValuesOfWorksContext(t *testing.T) {
	type key struct{}
	s := newSite(t)
	q := open[int](s)
	submit(s, q, 1)
	s.ctx = context.WithValue(s.ctx, key{}, "value")
	var got string
	drain(s, q, 1, func(ctx context.Context, _ int) error {
		got, _ = ctx.Value(key{}).(string)
		return nil
	})
	equal(t, "value", got, "value")
}

func TestHandlerMayWaitForItsOwnPool(t *testing.T) {
	s := newSite(t)
	q, pool := open[int](s, cluster.WithTimeout(never)), s.pool(1, workpool.WithQueue(0))
	submit(s, q, 1, 2)
	nested := 0
	j := work(s, q, pool, func(ctx context.Context, _ int) error {
		return workpool.Do(ctx, pool, func(context.Context) error { nested++; return nil })
	})
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "nested runs", nested, 2)
}

func TestWorkRefusesBadArguments(t *testing.T) {
	s := newSite(t)
	q, handler := open[int](s), newGate().handle
	wantError(t, q.Work(s.ctx, nil, handler), nil, "pool is nil")
	wantError(t, q.Work(s.ctx, s.pool(1), nil), nil, "handler is nil")
	wantError(t, cluster.Serve[int, int](s.ctx, q, s.pool(1), nil), nil, "handler is nil")
	wantError(t, q.Work(s.ctx, must(workpool.NewFunc(1, func(func()) {})), handler), nil, "made by New")
	closed := s.pool(1)
	check(t, closed.Close())
	wantError(t, q.Work(s.ctx, closed, handler), workpool.ErrClosed, "")
}

func TestWorkEndsWhenItsQueueOrConnectionDoes(t *testing.T) {
	for name, end := range map[string]func(*site){
		"it was deleted":                 func(s *site) { check(s.T, s.js.DeleteStream(s.ctx, "workpool-tasks-q")) },
		nats.ErrConnectionClosed.Error(): func(s *site) { s.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			j := work(s, open[int](s), s.pool(1), newGate().handle)
			s.until("the worker pulls", func() bool {
				return must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().NumWaiting > 0
			})
			end(s)
			wantError(t, j.wait(), nil, name)
		})
	}
}

// The tuner sees a backlog only in its pool's queue, of which the worker keeps
// little.
func TestSelfTuningPoolGrowsUntilBlockedTasksFinish(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	pool, g := s.pool(1024, workpool.WithAutoTune()), newGate()
	tasks := 3*pool.Stats().Limit + 8
	submit(s, q, upTo(tasks)...)
	j := work(s, q, pool, g.handle)
	g.awaitStarts(t, tasks)
	close(g.open)
	check(t, j.stop())
	equal(t, "tasks left", s.messages("workpool-tasks-q"), 0)
}

// No pull request is waiting, so the servers have nobody to tell.
func TestWorkEndsWhenItsQueueIsDeletedWhileItIsBusy(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, 1, 2)
	released, g := s.overhear("-NAK"), newGate()
	j := work(s, q, s.pool(1), g.handle)
	receive(t, released)
	s.until("the worker has stopped pulling", func() bool {
		return must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().NumWaiting == 0
	})
	check(t, s.js.DeleteStream(s.ctx, "workpool-tasks-q"))
	close(g.open)
	wantError(t, j.wait(), cluster.ErrNotFound, "it was deleted")
}

// A jam is a connection to a server that stops reading after some bytes, until it
// is cleared.
type jam struct {
	net.Conn
	after, read     int
	jammed, cleared chan struct{}
}

func newJam(srv *server.Server, after int) *jam {
	return &jam{Conn: must(srv.InProcessConn()), after: after, jammed: make(chan struct{}), cleared: make(chan struct{})}
}

func (j *jam) InProcessConn() (net.Conn, error) { return j, nil }

func (j *jam) Read(p []byte) (int, error) {
	n, err := j.Conn.Read(p)
	if j.read += n; j.read >= j.after && j.read-n < j.after {
		close(j.jammed)
		<-j.cleared
	}
	return n, err
}

// A server cuts off a client for which it holds too much, and the tasks among that
// wait out their lease.
func TestLargePoolOnASlowLinkIsNotCutOffByLargeTasks(t *testing.T) {
	srv := customServer(t, server.Options{JetStream: true, MaxPending: 32 << 20})
	s := siteOn(t, connectTo(t, srv))
	q := open[string](s, cluster.WithCodec(text{}))
	submit(s, q, make([]string, 1000)...) // over which the worker learns to ask for many
	submit(s, q, slices.Repeat([]string{strings.Repeat("x", maxTask)}, 40)...)

	link := newJam(srv, 1<<20)
	far := siteOn(t, connectTo(t, link, nats.NoReconnect()))
	j := work(far, open[string](far, cluster.WithCodec(text{})), s.pool(1000), func(context.Context, string) error { return nil })
	receive(t, link.jammed)
	s.until("the server has sent all that was asked for", func() bool {
		return must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().NumWaiting == 0
	})
	close(link.cleared)
	check(t, far.conn.FlushWithContext(s.ctx))
	equal(t, "clients cut off", srv.NumSlowConsumers(), 0)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

func TestPoolThatRetriesLeavesRetriesToTheQueue(t *testing.T) {
	s := newSite(t)
	q, pool := open[int](s, cluster.WithAttempts(2)), s.pool(1, workpool.WithRetry(5, 0, 0))
	submit(s, q, 1)
	var attempts []int
	j := work(s, q, pool, func(ctx context.Context, _ int) error {
		attempts = append(attempts, workpool.Attempt(ctx))
		return errBoom
	})
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	check(t, pool.Wait(s.ctx))
	sameTasks(t, attempts, []int{1, 2})
	stats := pool.Stats()
	equal(t, "completed and failed", [2]uint64{stats.Completed, stats.Failed}, [2]uint64{2, 2})
}

// A drip is a rate limiter that lets a task start only for a value that it is sent.
type drip chan struct{}

func (d drip) Wait(ctx context.Context) error {
	select {
	case <-d:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestTasksThatWaitOutASlowRateAreNotPassedOver(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, upTo(50)...)
	released, g, rate := s.overhear("-NAK"), newGate(), make(drip)
	close(g.open)
	j := work(s, q, s.pool(4, workpool.WithRateLimit(rate)), g.handle)
	var order []int
	for range 4 {
		receive(t, released)
		for len(g.started) == 0 {
			select {
			case rate <- struct{}{}:
			case n := <-g.started:
				g.started <- n
			}
		}
		order = append(order, receive(t, g.started))
	}
	check(t, j.stop())
	equal(t, "the oldest two are among the first to start", slices.Contains(order, 0) && slices.Contains(order, 1), true)
}
