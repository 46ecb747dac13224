package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

// A chore tells workerProcess what to do.
type chore struct {
	N     int
	Takes time.Duration
	Kills bool // its process, at the end
}

// workerProcess takes a URL, a number of attempts, and queues. It prints "+N" as
// chore N starts, and "N" as it ends.
func workerProcess(ctx context.Context, args []string) error {
	conn, err := rig.Connect(args[0])
	if err != nil {
		return err
	}
	pool := must(workpool.New(32))
	queues := workpool.NewGroup(ctx, must(workpool.New(len(args))))
	for _, name := range args[2:] {
		queues.Go(ctx, func(ctx context.Context) error {
			q, err := cluster.Open[chore](ctx, conn, name, cluster.WithAttempts(must(strconv.Atoi(args[1]))), cluster.WithLogger(discard))
			if err != nil {
				return err
			}
			return q.Work(ctx, pool, func(_ context.Context, c chore) error {
				fmt.Printf("+%d\n", c.N)
				time.Sleep(c.Takes)
				if c.Kills {
					os.Exit(2)
				}
				fmt.Println(c.N)
				return nil
			})
		})
	}
	if err := queues.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func TestTaskThatKillsItsWorkerBecomesADeadLetterAndItsNeighboursDoNot(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	const lease = 2 * time.Second
	q := open[chore](s, cluster.WithLease(lease))
	other := must(cluster.Open[chore](s.ctx, s.conn, "other", cluster.WithLease(lease)))

	// No neighbour can finish beside the killer, and each has a single attempt.
	submit(s, q, chore{N: 1, Takes: time.Second}, chore{N: 0, Takes: 300 * time.Millisecond, Kills: true}, chore{N: 2, Takes: time.Second})
	submit(s, other, chore{N: 3, Takes: time.Second})

	drained := make(chan error, 1)
	go func() { drained <- errors.Join(q.Wait(s.ctx), other.Wait(s.ctx)) }()
	printed := map[string]int{}
	for running := true; running; {
		worker := must(rig.Start("worker", func(line string) { printed[line]++ }, servers.URL(), "1", "q", "other"))
		select {
		case <-worker.Exited():
		case err := <-drained:
			check(t, errors.Join(err, worker.Stop()))
			running = false
		}
	}

	equal(t, "the killer ran unmarked, marked twice and on trial", printed["+0"] >= 4, true)
	for _, n := range []string{"1", "2", "3"} {
		equal(t, "neighbour "+n+" finished", printed[n] > 0, true)
	}
	letters := append(deadLetters(s, q), deadLetters(s, other)...)
	equal(t, "dead letters", len(letters), 1)
	equal(t, "cause", letters[0].Cause, "its worker died while it was on trial")
}

func TestKillDuringAShutdownCostsNoAttempt(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	q := open[chore](s, cluster.WithLease(time.Second), cluster.WithAttempts(1))
	submit(s, q, chore{Takes: never})
	history := must(s.js.Stream(s.ctx, "workpool-history-q"))

	for restart := range 4 {
		started := make(chan string, 1)
		worker := must(rig.Start("worker", func(line string) { started <- line }, servers.URL(), "1", "q"))
		t.Cleanup(worker.Kill)
		receive(t, started)
		worker.Interrupt()
		s.until("the shutdown is on record", func() bool {
			record, err := history.GetLastMsgForSubject(s.ctx, "workpool.q.history.*")
			return restart == 0 || err == nil && string(record.Data) == `{"failures":0}`
		})
		worker.Kill()
	}
	equal(t, "tasks run", len(collect(s, q)), 1)
	equal(t, "dead letters", len(deadLetters(s, q)), 0)
}

func TestCallsOutlastARestartOfTheServer(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	q := open[int](s, cluster.WithLease(2*time.Second))
	g := newGate()
	j := serve(s, q, func(ctx context.Context, n int) (int, error) { return n * n, g.handle(ctx, n) })
	before := must(cluster.Go[int](s.ctx, q, 3))
	g.awaitStarts(t, 1)

	servers.KillAll()
	s.until("the connection is down", s.conn.IsReconnecting)
	results := make(chan int, 2)
	go func() { results <- must(before.Wait(s.ctx)) }()
	go func() { results <- must(must(cluster.Go[int](s.ctx, q, 4)).Wait(s.ctx)) }()
	close(g.open)
	check(t, servers.Revive())

	equal(t, "sum of the results", receive(t, results)+receive(t, results), 9+16)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

// crashOnce has a worker process start n tasks, and kills it.
func crashOnce(s *site, url string, n int) {
	started := make(chan string, n)
	worker := must(rig.Start("worker", func(line string) { started <- line }, url, "5", "q"))
	defer worker.Kill()
	for range n {
		receive(s.T, started)
	}
}

func TestOneCrashDrainsNoOtherWorker(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	log := newJournal()
	q := open[chore](s, cluster.WithLease(3*time.Second), log.option())
	const victims = 8
	for n := range victims {
		submit(s, q, chore{N: n, Takes: never})
	}
	crashOnce(s, servers.URL(), victims) // on their first delivery, which leaves no mark
	crashOnce(s, servers.URL(), victims)

	submit(s, q, chore{N: victims})
	g := newGate()
	j := work(s, q, s.pool(2*victims), func(ctx context.Context, c chore) error { return g.handle(ctx, c.N) })
	g.awaitStarts(t, victims+1) // all at once
	log.await(t, `msg="workpool: task was under way in a crash" queue=q crashes=1`)
	equal(t, "suspects", status(s, q).Suspects, 0)
	close(g.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
}

func TestInnocentSuspectsAreClearedWhileOtherTasksGoOn(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	log := newJournal()
	q := open[chore](s, cluster.WithLease(3*time.Second), cluster.WithAttempts(1), log.option())
	const suspects = 4
	for n := range suspects {
		submit(s, q, chore{N: n, Takes: never})
	}
	for range 3 {
		crashOnce(s, servers.URL(), suspects)
	}

	g := newGate()
	j := work(s, q, s.pool(2*suspects), func(ctx context.Context, c chore) error { return g.handle(ctx, c.N) })
	log.await(t, `is a suspect after repeated crashes" queue=q crashes=2`)
	submit(s, q, chore{N: suspects})
	s.until("suspects show", func() bool { return status(s, q).Suspects > 0 })
	g.awaitStarts(t, suspects+1) // though none has ended
	s.until("all are cleared", func() bool { return status(s, q).Suspects == 0 })
	equal(t, "crashes", tasks(s, q)[0].Crashes, 2)
	close(g.open)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "dead letters", len(deadLetters(s, q)), 0)
}

func TestHandlerIsInterruptedWhenItsLeaseIsLost(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	q := open[int](s, cluster.WithLease(2*time.Second), cluster.WithAttempts(1))
	submit(s, q, 1)
	g, causes := newGate(), make(chan error, 16)
	j := work(s, q, s.pool(1), func(ctx context.Context, n int) error {
		err := g.handle(ctx, n)
		causes <- context.Cause(ctx)
		return err
	})
	g.awaitStarts(t, 1)
	servers.KillAll()
	wantError(t, receive(t, causes), cluster.ErrLeaseLost, "")
	close(g.open)
	check(t, servers.Revive())
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "dead letters", len(deadLetters(s, q)), 0)
}
