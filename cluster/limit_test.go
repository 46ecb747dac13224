package cluster_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

// limit opens the limit "l". Each that it returns is as a process of its own to the others.
func (s *site) limit(size int, lease time.Duration) *cluster.Limit {
	s.Helper()
	l, err := cluster.OpenLimit(s.ctx, s.conn, "l", size, cluster.WithLease(lease))
	check(s.T, err)
	return l
}

// awaitLine waits until the servers know of so many holders and waiters.
func (s *site) awaitLine(l *cluster.Limit, places, waiting int) {
	s.Helper()
	s.until(fmt.Sprint(places, " hold and ", waiting, " wait"), func() bool {
		var sum cluster.Holder
		for _, h := range must(l.Status(s.ctx)).Holders {
			sum.Places += h.Places
			sum.Waiting += h.Waiting
		}
		return sum.Places == places && sum.Waiting == waiting
	})
}

// hold calls g's handler under l.
func (s *site) hold(l *cluster.Limit, g gate, n int) job {
	return s.spawn(func(ctx context.Context) error {
		return l.Do(ctx, func(ctx context.Context) error { return g.handle(ctx, n) })
	})
}

func TestSharedLimitIsNeverPassedAndLeavesOnlyItsSettings(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		var running atomic.Int32
		var callers sync.WaitGroup
		for range 3 {
			l := s.limit(3, never)
			for range 4 {
				callers.Go(func() {
					for range 15 {
						err := l.Do(s.ctx, func(context.Context) error {
							defer running.Add(-1)
							if n := running.Add(1); n > 3 {
								return fmt.Errorf("%d calls at once", n)
							}
							return s.conn.FlushWithContext(s.ctx) // which takes a while
						})
						if err != nil {
							s.Error(err)
						}
					}
				})
			}
		}
		callers.Wait()
		s.until("the records have gone", func() bool { return s.messages("workpool-limit-l") == 1 })
	})
}

func TestSharedLimitServesWaitersInOrder(t *testing.T) {
	s := newSite(t)
	limits, g := []*cluster.Limit{s.limit(1, never), s.limit(1, never), s.limit(1, never)}, newGate()
	var calls []job
	for n, process := range []int{0, 1, 1, 2, 0, 2, 1} {
		calls = append(calls, s.hold(limits[process], g, n))
		s.awaitLine(limits[0], 1, n)
	}
	wantError(t, calls[3].stop(), context.Canceled, `limit "l"`)
	close(g.open)
	for _, n := range []int{0, 1, 2, 4, 5, 6} {
		equal(t, "next", receive(t, g.started), n)
		check(t, calls[n].wait())
	}
}

func TestProcessThatExitsAsItsCallsReturnLeavesTheSharedLimitFree(t *testing.T) {
	srv := customServer(t, server.Options{JetStream: true})
	s, exiting := siteOn(t, connectTo(t, srv)), siteOn(t, connectTo(t, srv))
	l, g := exiting.limit(1, never), newGate()
	holder := exiting.hold(s.limit(1, never), g, 0)
	g.awaitStarts(t, 1)
	waiter := exiting.spawn(func(ctx context.Context) error {
		defer exiting.conn.Close()
		return l.Do(ctx, func(context.Context) error { return errBoom })
	})
	s.awaitLine(s.limit(1, never), 1, 1)
	wantError(t, waiter.stop(), context.Canceled, "")
	s.awaitLine(s.limit(1, never), 1, 0)
	wantError(t, holder.stop(), context.Canceled, "")
	s.awaitLine(s.limit(1, never), 0, 0)
}

func TestSharedLimitChangesWhileInUse(t *testing.T) {
	s := newSite(t)
	l, operator, g := s.limit(1, never), must(cluster.OpenLimit(s.ctx, s.conn, "l", 0, cluster.WithoutCreate())), newGate()
	calls := make([]job, 4)
	for n := range calls {
		calls[n] = s.hold(l, g, n)
		s.awaitLine(l, 1, n)
	}
	check(t, operator.Resize(s.ctx, 3))
	g.awaitStarts(t, 3)
	check(t, operator.Resize(s.ctx, 2))
	wantError(t, calls[0].stop(), context.Canceled, "")
	s.awaitLine(l, 2, 1)
	got := must(s.limit(1, never).Status(s.ctx)) // a program that asks for the first size
	equal(t, "size, lease and starts", fmt.Sprint(got.Size, got.Lease, len(g.started)), "2 1h0m0s 0")
	equal(t, "holder", strings.HasSuffix(got.Holders[0].Process, fmt.Sprint("/", os.Getpid())), true)
	wantError(t, calls[1].stop(), context.Canceled, "")
	equal(t, "next", receive(t, g.started), 3)
}

// holderProcess holds a place of the limit "l" at a URL for good.
func holderProcess(ctx context.Context, args []string) error {
	l, err := cluster.OpenLimit(ctx, must(rig.Connect(args[0])), "l", 1)
	if err != nil {
		return err
	}
	return l.Do(ctx, func(context.Context) error {
		fmt.Println("holding")
		<-ctx.Done()
		return nil
	})
}

func TestSharedLimitFreesADeadHoldersPlaceAndInterruptsOneThatIsCutOff(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	l, holding := s.limit(1, 2*time.Second), make(chan string, 1)
	holder := must(rig.Start("holder", func(line string) { holding <- line }, servers.URL()))
	t.Cleanup(holder.Kill)
	receive(t, holding)
	holder.Kill()

	err := l.Do(s.ctx, func(ctx context.Context) error {
		servers.KillAll()
		<-ctx.Done()
		return ctx.Err()
	})
	wantError(t, err, cluster.ErrLeaseLost, "")
	g := newGate()
	close(g.open)
	waiter := s.hold(l, g, 0)
	check(t, servers.Revive())
	check(t, waiter.wait())
}

func TestSharedLimitIsFreedByAPanicAndLentToNestedCalls(t *testing.T) {
	s := newSite(t)
	l := s.limit(1, never)
	wantError(t, workpool.Do(s.ctx, s.pool(1), func(ctx context.Context) error {
		return l.Do(ctx, func(context.Context) error { panic("boom") })
	}), nil, "boom")

	var kept context.Context
	inside := 0 // the race detector sees to it that they take turns
	check(t, l.Do(s.ctx, func(ctx context.Context) error {
		kept = context.WithoutCancel(ctx)
		group := workpool.NewGroup(ctx, s.pool(4))
		for range 4 {
			group.Go(ctx, func(ctx context.Context) error {
				return l.Do(ctx, func(ctx context.Context) error {
					return l.Do(ctx, func(context.Context) error { inside++; return nil })
				})
			})
		}
		return group.Wait()
	}))
	equal(t, "nested calls", inside, 4)
	check(t, l.Do(kept, func(context.Context) error { s.awaitLine(l, 1, 0); return nil }))
}

func TestSharedLimitIsLentUntilItsCallReturns(t *testing.T) {
	s := newSite(t)
	l, nothing := s.limit(1, never), func(context.Context) error { return nil }
	// outliving has the values of ctx, and ends if the test hangs.
	outliving := func(ctx context.Context) context.Context {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hung)
		t.Cleanup(cancel)
		return ctx
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	check(t, l.Do(ctx, func(ctx context.Context) error {
		kept := make(chan context.Context, 1)
		check(t, l.Do(ctx, func(ctx context.Context) error {
			kept <- outliving(ctx)
			return nil
		}))
		check(t, l.Do(<-kept, nothing))
		cancel()
		return l.Do(outliving(ctx), nothing)
	}))
}

func TestNestedCallsLoseTheLeaseOfACallThatWasCancelled(t *testing.T) {
	s := siteOn(t, connectTo(t, customServer(t, server.Options{JetStream: true})))
	l := s.limit(1, 3*time.Second)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	check(t, l.Do(ctx, func(ctx context.Context) error {
		cancel()
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), hung)
		defer stop()
		wantError(t, l.Do(ctx, func(ctx context.Context) error {
			s.conn.Close()
			<-ctx.Done()
			return ctx.Err()
		}), cluster.ErrLeaseLost, "")
		wantError(t, l.Do(ctx, func(context.Context) error { return nil }), cluster.ErrLeaseLost, "")
		return nil
	}))
}

func TestOpenLimitRefusesBadArguments(t *testing.T) {
	s := newSite(t)
	try := func(name string, size int, opts ...cluster.Option) error {
		_, err := cluster.OpenLimit(s.ctx, s.conn, name, size, opts...)
		return err
	}
	wantError(t, try("a.*", 1), nil, "limit name is")
	wantError(t, try("l", 0), nil, "size is 0")
	wantError(t, try("l", 10_001), nil, "size is 10001")
	wantError(t, try("l", 1, cluster.WithoutCreate()), cluster.ErrNotFound, `limit "l"`)
	equal(t, "streams", must(s.js.AccountInfo(s.ctx)).Streams, 0)
	l := s.limit(2, never)
	wantError(t, try("l", 3), cluster.ErrMismatch, "size is 2, want 3")
	wantError(t, try("l", 2, cluster.WithLease(time.Minute)), cluster.ErrMismatch, "lease is 1h")
	wantError(t, l.Resize(s.ctx, 0), nil, "size is 0")
	wantError(t, l.Do(s.ctx, nil), nil, "call is nil")
	s.conn.Close()
	wantError(t, l.Do(s.ctx, func(context.Context) error { return nil }), nil, "connection closed")
}

func TestTaskWaitsForItsSharedLimitBeforeItsAttemptBegins(t *testing.T) {
	s := newSite(t)
	l, g := s.limit(1, never), newGate()
	other := s.hold(s.limit(1, never), g, 0)
	g.awaitStarts(t, 1)
	q := open[int](s, cluster.WithLimit(l), cluster.WithTimeout(never), cluster.WithAttempts(1))
	cancelled := enqueue(s, q, 1)
	submit(s, q, 2)

	j := work(s, q, s.pool(2), fail)
	s.awaitLine(l, 1, 2)
	equal(t, "running", tasks(s, q)[0].Running, false)
	must(q.Cancel(s.ctx, cancelled))
	s.awaitLine(l, 1, 1)
	check(t, j.stop()) // which gives the other back

	ran := make(chan time.Time, 2)
	j = work(s, q, s.pool(2), func(ctx context.Context, _ int) error {
		deadline, _ := ctx.Deadline()
		ran <- deadline.Add(-never)
		return l.Do(ctx, func(context.Context) error { return nil })
	})
	s.awaitLine(l, 1, 1)
	freed := time.Now()
	close(g.open)
	check(t, other.wait())
	equal(t, "its time-out began with its place", receive(t, ran).After(freed), true)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "dead letters and further runs", len(deadLetters(s, q))+len(ran), 0)
}
