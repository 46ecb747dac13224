package cluster_test

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

var chaosTasks = flag.Int("chaos.tasks", 3000, "how many tasks TestChaos submits; the full size is 100000")

// A tally counts the runs that worker processes have finished.
type tally struct {
	mu       sync.Mutex
	runs     map[string]int
	finished int
}

func (t *tally) add(line string) {
	if !strings.HasPrefix(line, "+") {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.runs[line]++
		t.finished++
	}
}

func (t *tally) counts() (distinct, duplicates int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.runs), t.finished - len(t.runs)
}

// TestChaos submits its tasks in rounds, and strikes a blow in each, while tasks
// are being submitted and run.
func TestChaos(t *testing.T) {
	s, servers := newProcessSite(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), 2*hung)
	defer cancel()
	s.ctx = ctx
	q := must(cluster.Open[chore](ctx, s.conn, "q", cluster.WithLease(3*time.Second)))

	done := tally{runs: map[string]int{}}
	var workers [3]*rig.Process
	replaceWorker := func(i int) {
		if workers[i] != nil {
			workers[i].Kill()
		}
		workers[i] = must(rig.Start("worker", done.add, servers.URL(), "5", "q"))
		t.Cleanup(workers[i].Kill)
	}
	replaceWorkers := func() {
		for i := range workers {
			replaceWorker(i)
		}
	}
	blows := []struct {
		name   string
		strike func()
	}{
		{"one worker", func() { replaceWorker(0) }},
		{"the stream's leader", func() { servers.Kill(leader(s)) }}, // and the other two go on alone
		{"another worker", func() { replaceWorker(1); check(t, servers.Revive()) }},
		{"every server", func() { servers.KillAll(); check(t, servers.Revive()) }},
		{"every worker", replaceWorkers},
	}

	replaceWorkers()
	start, acknowledged := time.Now(), 0
	cancelled := map[int]bool{} // and whether it was stopped
	for round, blow := range blows {
		chores := make([]chore, (*chaosTasks-acknowledged)/(len(blows)-round))
		for i := range chores {
			chores[i] = chore{N: acknowledged + i, Takes: 10 * time.Millisecond}
		}
		producer := s.spawn(func(ctx context.Context) error {
			// Small batches, so that the producer is still at it when the blow comes.
			for batch := range slices.Chunk(chores, 16) {
				if err := submitMixed(ctx, q, batch, cancelled); err != nil {
					return err
				}
			}
			return nil
		})
		s.until("the round is under way", func() bool {
			distinct, _ := done.counts()
			return distinct >= acknowledged*9/10+len(chores)/5
		})
		distinct, _ := done.counts()
		t.Logf("%5.1fs: killing %s, with %d tasks finished", time.Since(start).Seconds(), blow.name, distinct)
		blow.strike()
		check(t, producer.wait())
		acknowledged += len(chores)
	}
	check(t, q.Wait(ctx))
	for _, worker := range workers {
		check(t, worker.Stop())
	}

	lost, stops, unstopped := 0, 0, 0
	for n := range acknowledged {
		stopped, isCancelled := cancelled[n]
		if stopped {
			stops++
		}
		switch ran := done.runs[strconv.Itoa(n)] > 0; {
		case !ran && !isCancelled:
			lost++
		case ran && stopped:
			unstopped++
		}
	}
	_, duplicates := done.counts()
	dead := len(deadLetters(s, q))
	t.Logf("%5.1fs: %d acknowledged, %d cancelled, %d of them stopped, %d lost, %d dead letters, %d duplicates",
		time.Since(start).Seconds(), acknowledged, len(cancelled), stops, lost, dead, duplicates)
	equal(t, "tasks acknowledged", acknowledged, *chaosTasks)
	equal(t, "tasks lost", lost, 0)
	equal(t, "tasks that ran though Cancel had stopped them", unstopped, 0)
	equal(t, "dead letters", dead, 0)
}

// submitMixed delays the first chore of a batch by up to 3 seconds. In one batch of four
// it cancels the second, which is by turns not delayed, nearly due, and far off.
func submitMixed(ctx context.Context, q *cluster.Queue[chore], batch []chore, cancelled map[int]bool) error {
	first := batch[0].N / 16
	if _, _, err := q.Enqueue(ctx, batch[0], after(time.Duration(first%30)*100*time.Millisecond)); err != nil {
		return err
	}
	if batch = batch[1:]; first%4 == 0 && len(batch) > 0 {
		starts := []time.Time{{}, time.Now().Add(time.Second), time.Now().Add(never)}
		handle, _, err := q.Enqueue(ctx, batch[0], cluster.WithStart(starts[first/4%len(starts)]))
		if err != nil {
			return err
		}
		switch stopped, err := q.Cancel(ctx, handle); {
		case err == nil && !stopped && first/4%len(starts) == len(starts)-1:
			return errors.New("a task that was far off was not stopped")
		case err == nil:
			cancelled[batch[0].N] = stopped
		case !errors.Is(err, cluster.ErrNotFound): // or else it must have run
			return err
		}
		batch = batch[1:]
	}
	_, err := q.SubmitAll(ctx, batch)
	return err
}

func leader(s *site) (server int) {
	s.until("the stream has a leader", func() bool {
		stream, err := s.js.Stream(s.ctx, "workpool-tasks-q")
		if err == nil {
			server, err = strconv.Atoi(stream.CachedInfo().Cluster.Leader)
		}
		return err == nil
	})
	return server
}

// A cluster refuses, remembers ids and deletes by other code than a lone server.
func TestThreeServersBehaveAsOne(t *testing.T) {
	s, _ := newProcessSite(t, 3)
	q := must(cluster.Open[int](s.ctx, s.conn, "q", cluster.WithCapacity(2), cluster.WithID(strconv.Itoa),
		cluster.WithAttempts(2), cluster.WithBackoff(time.Millisecond, time.Millisecond), cluster.WithLogger(discard)))
	good := must(cluster.Go[int](s.ctx, q, 3))
	submit(s, q, 0, 0, 3)
	wantError(t, q.TrySubmit(s.ctx, 4), workpool.ErrFull, "")

	j := serve(s, q, func(_ context.Context, n int) (int, error) { return 12 / n, nil })
	equal(t, "result", must(good.Wait(s.ctx)), 4)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "histories left", s.messages("workpool-history-q"), 0)

	letters := deadLetters(s, q)
	equal(t, "dead letters", len(letters), 1)
	equal(t, "attempts", letters[0].Attempts, 2)
	check(t, q.RetryDead(s.ctx, letters[0].Seq))
	status := must(q.Status(s.ctx))
	equal(t, "replicas, unfinished tasks and dead letters", [3]int{status.Replicas, status.Queued + status.Taken, status.Dead}, [3]int{3, 1, 0})
}
