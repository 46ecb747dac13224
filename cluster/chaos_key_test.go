package cluster_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

var keyedChaosTasks = flag.Int("chaos.keyed", 600, "how many tasks TestChaosUnderKeysAndALimit submits; the full size is 20000")

const (
	chaosKeys  = 200
	chaosLimit = 8
	chaosLease = 3 * time.Second
)

var byChaosKey = cluster.WithKey(func(n int) string { return strconv.Itoa(n % chaosKeys) })

// keyedProcess prints a line as each run starts and ends: the task, when the worker last checked
// its leases, the start, the end or 0, and whether it succeeded. One task in 50 fails at first.
func keyedProcess(ctx context.Context, args []string) error {
	conn := must(rig.Connect(args[0]))
	limit, err := cluster.OpenLimit(ctx, conn, "l", chaosLimit)
	if err != nil {
		return err
	}
	q, err := cluster.Open[int](ctx, conn, "q", cluster.WithLimit(limit), cluster.WithLogger(discard), cluster.WithBackoff(10*time.Millisecond, time.Second))
	if err != nil {
		return err
	}
	return q.Work(ctx, must(workpool.New(16)), func(ctx context.Context, n int) (err error) {
		task, _ := cluster.Current(ctx)
		start := time.Now().UnixNano()
		fmt.Println(n, task.Since.UnixNano(), start, 0, false)
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			err = ctx.Err()
		}
		if n%50 == 7 && workpool.Attempt(ctx) == 1 {
			err = errBoom
		}
		fmt.Println(n, task.Since.UnixNano(), start, time.Now().UnixNano(), err == nil)
		return err
	})
}

// A run is one that a worker process has printed. Times are in Unix nanoseconds.
type run struct {
	task                int
	checked, start, end int64
	worker              *witness
}

// A witness is a worker process, and the times at which it was struck.
type witness struct {
	*rig.Process
	struck []int64
}

type ledger struct {
	mu        sync.Mutex
	runs      map[[2]int64]run // by task and start
	succeeded map[int]bool
}

func (l *ledger) add(w *witness, line string) {
	r, ok := run{worker: w}, false
	must(fmt.Sscan(line, &r.task, &r.checked, &r.start, &r.end, &ok))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[[2]int64{int64(r.task), r.start}] = r
	if ok {
		l.succeeded[r.task] = true
	}
}

func (l *ledger) done() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.succeeded)
}

// leased returns the runs by their starts, each cut short where its worker was killed or stopped.
func (l *ledger) leased() (runs []run) {
	for _, r := range l.runs {
		for _, struck := range r.worker.struck {
			if r.checked < struck && (r.end == 0 || r.end > struck) {
				r.end = max(struck, r.start)
				break
			}
		}
		runs = append(runs, r)
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.start, b.start) })
	return runs
}

func TestChaosUnderKeysAndALimit(t *testing.T) {
	s, servers := newProcessSite(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), 4*hung)
	defer cancel()
	s.ctx = ctx
	must(cluster.OpenLimit(ctx, s.conn, "l", chaosLimit, cluster.WithLease(chaosLease)))
	q := must(cluster.Open[int](ctx, s.conn, "q", byChaosKey, cluster.WithLease(chaosLease)))

	book := ledger{runs: map[[2]int64]run{}, succeeded: map[int]bool{}}
	var workers [3]*witness
	replace := func(i int) {
		if old := workers[i]; old != nil {
			old.struck = append(old.struck, time.Now().UnixNano())
			old.Kill()
			old.struck = append(old.struck, time.Now().UnixNano())
		}
		w := new(witness)
		w.Process = must(rig.Start("keyed", func(line string) { book.add(w, line) }, servers.URL()))
		workers[i] = w
		t.Cleanup(w.Kill)
	}
	outlastLease := func(thaw func() error, err error) {
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		check(t, err)
		time.Sleep(chaosLease * 4 / 3) // the length of the blow
		check(t, thaw())
	}
	blows := []struct {
		name   string
		strike func()
	}{
		{"killing a worker", func() { replace(0) }},
		{"stopping a worker", func() {
			thaw, err := workers[1].Freeze()
			workers[1].struck = append(workers[1].struck, time.Now().Add(100*time.Millisecond).UnixNano()) // once the signal has come
			outlastLease(thaw, err)
		}},
		{"stopping the leader", func() { outlastLease(servers.Freeze(leader(s))) }},
		{"killing the leader", func() { servers.Kill(leader(s)) }},
		{"killing every worker", func() { check(t, servers.Revive()); replace(0); replace(1); replace(2) }},
		{"killing every server", func() { servers.KillAll(); check(t, servers.Revive()) }},
	}
	if *keyedChaosTasks < 5000 {
		blows = blows[:3]
	}

	for i := range workers {
		replace(i)
	}
	start, all := time.Now(), upTo(*keyedChaosTasks)
	for round, blow := range blows {
		from, to := round*len(all)/len(blows), (round+1)*len(all)/len(blows)
		producer := s.spawn(func(ctx context.Context) error {
			for batch := range slices.Chunk(all[from:to], 20) {
				if _, err := q.SubmitAll(ctx, batch); err != nil {
					return err
				}
			}
			return nil
		})
		s.until("the round is under way", func() bool { return book.done() >= from+(to-from)/10 })
		t.Logf("%5.1fs: %s, with %d tasks finished", time.Since(start).Seconds(), blow.name, book.done())
		blow.strike()
		check(t, producer.wait())
	}
	check(t, q.Wait(ctx))
	for _, w := range workers {
		check(t, w.Stop())
	}

	runs := book.leased()
	var live []run
	var firsts [chaosKeys]int // how many tasks of each key have started
	peak := 0
	for _, r := range runs {
		switch turn := r.task / chaosKeys; {
		case turn == firsts[r.task%chaosKeys]:
			firsts[r.task%chaosKeys]++
		case turn > firsts[r.task%chaosKeys]:
			t.Fatalf("task %d started before an earlier one of its key", r.task)
		}
		if r.end == r.start {
			continue // its worker was stopped between checking its leases and starting it
		}
		live = slices.DeleteFunc(live, func(other run) bool { return other.end <= r.start })
		for _, other := range live {
			if other.task%chaosKeys == r.task%chaosKeys {
				t.Errorf("%5.1fs: task %d overlaps task %d", time.Unix(0, r.start).Sub(start).Seconds(), r.task, other.task)
			}
		}
		live = append(live, r)
		peak = max(peak, len(live))
	}
	t.Logf("%5.1fs: %d tasks, %d runs, at most %d at once", time.Since(start).Seconds(), len(all), len(runs), peak)
	equal(t, "tasks that succeeded", book.done(), len(all))
	equal(t, "dead letters", len(deadLetters(s, q)), 0)
	equal(t, "the limit held", peak <= chaosLimit, true)
}
