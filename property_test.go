package workpool_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

var seeds = flag.Int("seeds", 40, "how many seeds the property test tries")

// A trial drives a pool and a model with the same random operations.
type trial struct {
	*testing.T
	rng   *rand.Rand
	model model
	pool  *workpool.Pool
	lanes []trialLane
	tasks []*modelTask // whose results are still to come

	nextID     int
	started    journal[int]
	resumes    []func()
	identifier *[]int // while set, a task only says which it is
}

type trialLane struct {
	model *modelLane
	try   func(func()) error
}

func TestRandomOperationsMatchTheModel(t *testing.T) {
	for seed := range *seeds {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			tr := newTrial(t, uint64(seed))
			defer tr.stop()
			for step := 0; step < 200 && !t.Failed(); step++ {
				op := tr.step(step > 170)
				tr.check(fmt.Sprintf("after step %d (%s)", step, op))
			}
		})
	}
}

func newTrial(t *testing.T, seed uint64) *trial {
	tr := &trial{T: t, rng: rand.New(rand.NewPCG(seed, 0))}
	tr.model.limit, tr.model.queue = 1+tr.rng.IntN(4), tr.rng.IntN(12)
	opts := []workpool.Option{workpool.WithQueue(tr.model.queue)}
	if seed%4 == 3 {
		opts = append(opts, workpool.WithTiming())
	}
	tr.pool = newPool(t, tr.model.limit, opts...)
	tr.lanes = []trialLane{{nil, tr.pool.TrySubmit}}
	if seed%2 == 0 {
		return tr // only the lock-free queue, until something is cancelled
	}
	keyed := must(workpool.NewKeyed[int](tr.pool, workpool.WithQueue(2)))
	for i := range 2 {
		child := must(tr.pool.Child(2-i, workpool.WithQueue(3), workpool.WithPriority(i)))
		tr.lanes = append(tr.lanes,
			trialLane{&modelLane{2 - i, 3, i}, child.TrySubmit},
			trialLane{&modelLane{1, 2, 0}, func(f func()) error { return keyed.TrySubmit(i, f) }})
	}
	return tr
}

func (tr *trial) step(mayClose bool) string {
	m := &tr.model
	switch n := tr.rng.IntN(100); {
	case n < 45:
		return tr.submit()
	case n < 75 && len(m.running) > 0:
		task := m.running[tr.rng.IntN(len(m.running))]
		close(task.release)
		m.finish(task)
		return "finish"
	case n < 80 && len(tr.tasks) > 0:
		task := tr.tasks[tr.rng.IntN(len(tr.tasks))]
		task.cancel()
		m.cancel(task)
		return "cancel"
	case n < 84:
		m.limit = 1 + tr.rng.IntN(5)
		ok(tr.T, tr.pool.Resize(m.limit))
		return "Resize"
	case n < 87:
		m.queue = tr.rng.IntN(12)
		ok(tr.T, tr.pool.ResizeQueue(m.queue))
		return "ResizeQueue"
	case n < 90:
		tr.pause()
		return "Pause"
	case n < 96 && len(tr.resumes) > 0:
		tr.resumes[0]()
		tr.resumes = tr.resumes[1:]
		m.pauses--
		return "resume"
	case n == 99 && mayClose:
		start(tr.pool.Close)
		m.shutdown()
		return "Close"
	}
	time.Sleep(time.Duration(tr.rng.IntN(3)) * time.Second)
	return "sleep"
}

func (tr *trial) submit() string {
	task := &modelTask{id: tr.nextID, release: make(chan struct{})}
	tr.nextID++
	tr.tasks = append(tr.tasks, task)
	var ctx context.Context
	ctx, task.cancel = context.WithCancel(bg)
	run := func() {
		if tr.identifier != nil {
			*tr.identifier = append(*tr.identifier, task.id)
			return
		}
		tr.started.add(task.id)
		select {
		case <-task.release:
		case <-tr.Context().Done(): // the model did not expect it to start
		}
	}

	op := []string{"TrySubmit", "TrySubmit", "Submit", "Do", "Group"}[tr.rng.IntN(5)]
	lane := tr.lanes[tr.rng.IntN(len(tr.lanes))]
	task.result = start(func() error {
		switch op {
		case "TrySubmit":
			return lane.try(run)
		case "Submit":
			return tr.pool.Submit(ctx, run)
		case "Do":
			return workpool.Do(ctx, tr.pool, job(run))
		}
		g := workpool.NewGroup(ctx, tr.pool)
		g.Go(bg, job(run))
		return g.Wait()
	})
	if task.waiter = op == "Do" || op == "Group"; op == "TrySubmit" {
		task.lane = lane.model
	}
	tr.model.submit(task, op == "TrySubmit")
	return op
}

// pause leaves a pause in force, whether or not it has returned yet.
func (tr *trial) pause() {
	ctx, cancel := context.WithCancel(bg)
	resume := make(chan func(), 1)
	start(func() error {
		f, err := tr.pool.Pause(ctx)
		resume <- f
		return err
	})
	tr.resumes = append(tr.resumes, func() { cancel(); (<-resume)() })
	tr.model.pauses++
}

func (tr *trial) check(when string) {
	m := &tr.model
	m.settle()
	synctest.Wait()

	got := tr.pool.Stats()
	want := got
	want.Limit, want.Running, want.Queued = m.limit, len(m.running), len(m.queued)
	want.Submitted, want.Completed, want.Rejected, want.Dropped = m.submitted, m.completed, m.rejected, m.dropped
	equal(tr.T, "stats "+when, got, want)

	started := tr.started.all()
	equal(tr.T, "starts "+when, len(started), len(m.running)+int(m.completed))
	for _, task := range m.running {
		equal(tr.T, "the right task started "+when, slices.Contains(started, task.id), true)
	}
	tr.tasks = slices.DeleteFunc(tr.tasks, func(task *modelTask) bool {
		if equal(tr.T, "returned "+when, len(task.result) > 0, task.ended); task.ended && len(task.result) > 0 {
			is(tr.T, <-task.result, task.want)
		}
		return task.ended
	})
}

func (tr *trial) stop() {
	left := tr.pool.Stop()
	synctest.Wait()
	var ids []int
	tr.identifier = &ids
	for _, task := range left {
		task()
	}
	equalSlices(tr.T, "handed back", ids, tr.model.stop())
	tr.check("after Stop")
	for _, task := range tr.model.running {
		close(task.release)
	}
}
