package workpool_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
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

// A model says in the plainest way what a pool at rest should look like.
type model struct {
	limit, queue int
	pauses       int
	closed       bool
	overtakes    int

	queued, running []*modelTask
	waiting         []*modelTask // for room

	submitted, completed, rejected, dropped uint64
}

// A modelLane is a child pool or a key.
type modelLane struct{ limit, queue, priority int }

type modelTask struct {
	id     int
	lane   *modelLane // nil for the pool itself
	waiter bool       // it is a future's or a group's
	want   error      // what its submit or its waiter should have returned
	ended  bool       // and whether that should have happened

	release chan struct{}
	cancel  context.CancelFunc
	result  pending
}

func inLane(tasks []*modelTask, l *modelLane) (n int) {
	for _, task := range tasks {
		if task.lane == l {
			n++
		}
	}
	return n
}

func without(tasks []*modelTask, task *modelTask) []*modelTask {
	return slices.DeleteFunc(tasks, func(other *modelTask) bool { return other == task })
}

func (task *modelTask) end(err error) { task.want, task.ended = err, true }

func (task *modelTask) priority() int {
	if task.lane == nil {
		return 0
	}
	return task.lane.priority
}

func (m *model) hasRoom(l *modelLane) bool {
	return len(m.queued)+len(m.running) < m.limit+m.queue &&
		(l == nil || inLane(m.queued, l)+inLane(m.running, l) < l.limit+l.queue)
}

// hasPlace reports whether a task of l could start now.
func (m *model) hasPlace(l *modelLane) bool {
	return len(m.running) < m.limit && (m.pauses == 0 || m.closed) && (l == nil || inLane(m.running, l) < l.limit)
}

// hasExtraRoom reports whether a task of l is let in though the room is full, when no queued task can start.
func (m *model) hasExtraRoom(l *modelLane) bool {
	return m.hasPlace(l) && len(m.queued)+len(m.running) < 2*m.limit+m.queue
}

func (m *model) accept(task *modelTask) {
	m.submitted++
	m.queued = append(m.queued, task)
	if !task.waiter {
		task.end(nil)
	}
}

func (m *model) submit(task *modelTask, try bool) {
	switch {
	case m.closed:
		task.end(workpool.ErrClosed)
	case m.hasRoom(task.lane) || m.hasExtraRoom(task.lane):
		m.accept(task)
	case try:
		m.rejected++
		task.end(workpool.ErrFull)
	default:
		m.waiting = append(m.waiting, task)
	}
}

func (m *model) finish(task *modelTask) {
	m.running = without(m.running, task)
	if m.completed++; task.waiter {
		task.end(nil)
	}
}

func (m *model) cancel(task *modelTask) {
	if slices.Contains(m.waiting, task) {
		m.waiting = without(m.waiting, task)
		task.end(context.Canceled)
	} else if task.waiter && slices.Contains(m.queued, task) {
		m.queued = without(m.queued, task)
		m.dropped++
		task.end(context.Canceled)
	}
}

func (m *model) shutdown() {
	for _, task := range m.waiting {
		task.end(workpool.ErrClosed)
	}
	m.closed, m.waiting = true, nil
}

func (m *model) stop() (left []int) {
	m.shutdown()
	for _, task := range m.queued {
		if m.dropped++; task.waiter {
			task.end(workpool.ErrClosed)
		} else {
			left = append(left, task.id)
		}
	}
	m.queued = nil
	return left
}

// settle lets submitters in and starts tasks until neither can happen.
func (m *model) settle() {
	for len(m.waiting) > 0 && m.hasRoom(nil) {
		m.letIn()
	}
	m.startQueued()
	for len(m.waiting) > 0 && m.hasExtraRoom(nil) {
		m.letIn()
		m.startQueued()
	}
}

func (m *model) letIn() {
	m.accept(m.waiting[0])
	m.waiting = m.waiting[1:]
}

func (m *model) startQueued() {
	for {
		var oldest, next *modelTask
		for _, task := range m.queued {
			if !m.hasPlace(task.lane) {
				continue
			}
			oldest = cmp.Or(oldest, task)
			if next == nil || task.priority() > next.priority() {
				next = task
			}
		}
		if next == nil {
			return
		}
		m.overtakes++
		if next == oldest || m.overtakes > 15 {
			next, m.overtakes = oldest, 0
		}
		m.queued, m.running = without(m.queued, next), append(m.running, next)
	}
}

// TestRandomProgramsKeepEveryLimit runs tasks that work, yield, and call children and keys in random ways.
// Every program ends. One that calls its pools in a fixed order meets no deadlock.
func TestRandomProgramsKeepEveryLimit(t *testing.T) {
	for name, ordered := range map[string]bool{"in a fixed order": true, "in any order": false} {
		t.Run(name, func(t *testing.T) {
			met := 0
			for seed := 0; seed < 5**seeds && !t.Failed(); seed++ {
				synctest.Test(t, func(t *testing.T) {
					p := &program{t: t, seed: uint64(seed), ordered: ordered}
					p.play()
					met += min(len(p.deadlocks.all()), 1)
				})
			}
			if !ordered && met == 0 {
				t.Error("no program met a deadlock")
			}
		})
	}
}

type program struct {
	t         *testing.T
	seed      uint64
	ordered   bool
	pools     []*booked // the root, and then its children and keys
	deadlocks journal[error]

	mu sync.Mutex // guards the books
}

// A booked is a pool, with the books that check it.
type booked struct {
	pool   *workpool.Pool
	parent *booked
	limit  int
	isKey  bool

	executing int
	inside    []*frame
}

// A frame is a task that has begun.
type frame struct {
	parent *frame
	at     *booked
}

func (f *frame) descendsFrom(g *frame) bool { return f != nil && (f == g || f.parent.descendsFrom(g)) }

func (p *program) errorf(format string, args ...any) {
	p.t.Errorf("seed %d: %s", p.seed, fmt.Sprintf(format, args...))
}

func (p *program) play() {
	d := dice{rand.New(rand.NewPCG(p.seed, 2))}
	root := &booked{limit: 1 + d.IntN(4)}
	root.pool = newPool(p.t, root.limit, workpool.WithQueue(oneOf(d, []int{0, 2, 1000})), workpool.WithErrorHandler(p.note))
	p.pools = []*booked{root}
	keys := must(workpool.NewKeyed[int](root.pool))
	for i := range d.IntN(4) {
		b := &booked{pool: keys.For(i), parent: root, limit: 1, isKey: true}
		if d.oneIn(2) {
			b.limit, b.isKey = 1+d.IntN(2), false
			b.pool = must(root.pool.Child(b.limit))
		}
		p.pools = append(p.pools, b)
	}

	var clients sync.WaitGroup
	for range 1 + d.IntN(6) {
		to := d.IntN(len(p.pools))
		run := p.task(d.fork(), nil, to, 3)
		clients.Go(func() { p.note(workpool.Do(bg, p.pools[to].pool, run)) })
	}
	closing := start(func() error {
		clients.Wait()
		return root.pool.Close()
	})
	time.Sleep(10 * time.Minute)
	if len(closing) == 0 {
		p.errorf("it hangs with %v", root.pool.Stats())
		return
	}
	ok(p.t, <-closing)
	balanced(p.t, root.pool)
}

func (p *program) note(err error) {
	switch {
	case err == nil:
	case errors.Is(err, workpool.ErrDeadlock) && !p.ordered:
		p.deadlocks.add(err)
	default:
		p.errorf("%v", err)
	}
}

// task returns a function for the pool at index that works, calls other pools, and works again.
func (p *program) task(d dice, parent *frame, index, depth int) task {
	return func(ctx context.Context) error {
		f := &frame{parent, p.pools[index]}
		p.enter(f)
		defer p.leave(f)
		p.execute(f, d.while())
		for range d.IntN(3) * min(depth, 1) {
			to := d.IntN(len(p.pools))
			if p.ordered {
				to = index + d.IntN(len(p.pools)-index)
			}
			p.call(ctx, d, f, to, depth-1)
			p.execute(f, d.while()/2)
		}
		return nil
	}
}

// call has f yield, or run subtasks on the pool at index.
func (p *program) call(ctx context.Context, d dice, f *frame, index, depth int) {
	pool := p.pools[index].pool
	subtask := func() task { return p.task(d.fork(), f, index, depth) }
	switch d.IntN(5) {
	case 0:
		p.note(workpool.Do(ctx, pool, subtask()))
	case 1:
		g := workpool.NewGroup(ctx, pool, workpool.WithAllErrors())
		for range 1 + d.IntN(3) {
			g.Go(ctx, detached(subtask()))
		}
		p.note(g.Wait())
	case 2:
		future := launch(ctx, pool, subtask())
		p.execute(f, time.Millisecond)
		p.note(second(future.Wait(ctx)))
	case 3:
		launch(ctx, pool, subtask())
	case 4:
		p.note(yielding(2 * time.Millisecond)(ctx))
	}
}

// detached keeps the end of a group from cancelling the subtasks that f leaves behind.
func detached(f task) task {
	return func(ctx context.Context) error { return f(context.WithoutCancel(ctx)) }
}

func (p *program) enter(f *frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(f.at.inside); f.at.isKey && n > 0 && !f.descendsFrom(f.at.inside[n-1]) {
		p.errorf("unrelated tasks of one key overlap")
	}
	f.at.inside = append(f.at.inside, f)
}

func (p *program) leave(f *frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f.at.inside = slices.DeleteFunc(f.at.inside, func(g *frame) bool { return g == f })
}

func (p *program) execute(f *frame, d time.Duration) {
	p.count(f, 1)
	time.Sleep(d)
	p.count(f, -1)
}

func (p *program) count(f *frame, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for b := f.at; b != nil; b = b.parent {
		b.executing += change
		if b.executing > b.limit {
			p.errorf("%d execute under a limit of %d", b.executing, b.limit)
		}
	}
}

// TestRandomTreesOfNestedWork runs trees in which each node waits for its children in a
// way of its own, through failures, deadlines, pauses, resizing and closing.
func TestRandomTreesOfNestedWork(t *testing.T) {
	for seed := range uint64(*seeds) {
		synctest.Test(t, func(t *testing.T) { growTrees(t, seed) })
	}
}

type forest struct {
	*testing.T
	seed   uint64
	pools  []*workpool.Pool
	faulty bool
}

func growTrees(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	opts := []workpool.Option{workpool.WithQueue(rng.IntN(3)), workpool.WithErrorHandler(func(error) {})}
	if rng.IntN(3) == 0 {
		opts = append(opts, workpool.WithTiming(), workpool.WithAutoTune())
	}
	p := newPool(t, 1+rng.IntN(3), opts...)
	child := must(p.Child(1, workpool.WithQueue(rng.IntN(2))))
	f := &forest{t, seed, []*workpool.Pool{p, p, child}, rng.IntN(2) == 0}
	stops, closes := seed%4 == 0, seed%4 == 1

	var wg sync.WaitGroup
	var owed atomic.Int64
	for range 3 {
		id, timeout := rng.Uint64(), []time.Duration{someTime(rng), time.Hour}[rng.IntN(2)]
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(bg, timeout)
			defer cancel()
			var pe *workpool.PanicError
			switch err := f.node(ctx, id, 3); {
			case err == nil:
			case f.faulty && (errors.Is(err, errBoom) || errors.As(err, &pe)):
			case timeout < time.Hour && errors.Is(err, context.DeadlineExceeded):
			case (stops || closes) && errors.Is(err, workpool.ErrClosed):
			default:
				t.Errorf("seed %d: a tree failed for no cause: %v", seed, err)
			}
		})
	}
	for range 12 {
		wg.Go(func() {
			if p.Submit(bg, func() { owed.Add(-1); time.Sleep(time.Millisecond) }) == nil {
				owed.Add(1)
			}
		})
	}
	for range 4 {
		f.meddle(rng)
	}
	if stops {
		owed.Add(-int64(len(f.anyPool(rng).Stop())))
	} else if closes {
		ok(t, f.anyPool(rng).Close())
	}
	wg.Wait()
	ok(t, p.Close())
	equal(t, "accepted less run or returned", owed.Load(), 0)
	balanced(t, p)
}

func someTime(rng *rand.Rand) time.Duration { return time.Duration(rng.IntN(4)) * time.Millisecond }

func (f *forest) anyPool(rng *rand.Rand) *workpool.Pool { return f.pools[rng.IntN(len(f.pools))] }

func (f *forest) meddle(rng *rand.Rand) {
	time.Sleep(someTime(rng))
	switch p := f.anyPool(rng); rng.IntN(3) {
	case 0:
		resume := must(p.Pause(bg))
		time.Sleep(time.Millisecond)
		resume()
	case 1:
		ok(f.T, p.Resize(1+rng.IntN(3)))
	case 2:
		ok(f.T, p.ResizeQueue(rng.IntN(3)))
	}
}

func (f *forest) node(ctx context.Context, id uint64, depth int) error {
	rng := rand.New(rand.NewPCG(id, 2))
	if rng.IntN(3) == 0 {
		time.Sleep(someTime(rng))
	}
	if depth == 0 {
		switch fate := rng.IntN(20); {
		case !f.faulty:
		case fate == 0:
			return errBoom
		case fate == 1:
			explode()
		case fate == 2:
			vanish()
		}
		return ctx.Err()
	}

	var live, succeeded atomic.Int32
	children := []uint64{rng.Uint64(), rng.Uint64(), rng.Uint64()}
	way := rng.IntN(len(waysToWait))
	err := waysToWait[way](ctx, f.anyPool(rng), children, func(ctx context.Context, id uint64) error {
		live.Add(1)
		defer live.Add(-1)
		err := f.node(ctx, id, depth-1)
		if err == nil {
			succeeded.Add(1)
		}
		return err
	})
	if live.Load() != 0 || err == nil && succeeded.Load() != 3 {
		f.Errorf("seed %d: way %d returned %v with %d running and %d of 3 done", f.seed, way, err, live.Load(), succeeded.Load())
	}
	return err
}

type visitor func(context.Context, uint64) error

func (v visitor) task(id uint64) func(context.Context) error {
	return func(ctx context.Context) error { return v(ctx, id) }
}

func (v visitor) mapped(ctx context.Context, id uint64) (uint64, error) { return id, v(ctx, id) }

// Each of waysToWait visits ids on p, and returns the first error.
var waysToWait = []func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error{
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			err = workpool.Do(ctx, p, visit.task(ids[i]))
		}
		return err
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) (first error) {
		var futures []*workpool.Future[uint64]
		for _, id := range ids {
			futures = append(futures, workpool.Go(ctx, p, func(ctx context.Context) (uint64, error) { return visit.mapped(ctx, id) }))
		}
		for _, future := range futures {
			if _, err := future.Wait(context.WithoutCancel(ctx)); first == nil {
				first = err
			}
		}
		return first
	},
	inGroup(),
	inGroup(workpool.WithGroupLimit(1)),
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		_, err := workpool.MapSlice(ctx, p, ids, visit.mapped)
		return err
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return workpool.ForEach(ctx, p, slices.Values(ids), visit)
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return firstError(workpool.MapUnordered(ctx, p, slices.Values(ids), visit.mapped))
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return firstError(workpool.Then(ctx, p, workpool.Map(ctx, p, slices.Values(ids), identity), visit.mapped))
	},
}

func inGroup(opts ...workpool.GroupOption) func(context.Context, *workpool.Pool, []uint64, visitor) error {
	return func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		g := workpool.NewGroup(ctx, p, opts...)
		for _, id := range ids {
			g.Go(ctx, visit.task(id))
		}
		return g.Wait()
	}
}

func firstError[R any](results iter.Seq2[R, error]) error {
	for _, err := range results {
		if err != nil {
			return err
		}
	}
	return nil
}

// TestRandomMix has several clients use every feature at once, on two pools with random options.
// The seed fixes what they ask for; the runtime still chooses how they interleave.
func TestRandomMix(t *testing.T) {
	for seed := range uint64(*seeds) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) { runMix(t, dice{rand.New(rand.NewPCG(seed, 0))}) })
	}
}

// dice belong to one goroutine.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool     { return d.IntN(n) == 0 }
func (d dice) fork() dice           { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }
func (d dice) while() time.Duration { return time.Duration(d.IntN(4)) * time.Millisecond }
func oneOf[V any](d dice, of []V) V { return of[d.IntN(len(of))] }

// maybe adds opt to opts once in n times.
func (d dice) maybe(opts []workpool.Option, n int, opt workpool.Option) []workpool.Option {
	if d.oneIn(n) {
		return append(opts, opt)
	}
	return opts
}

// A site is a pool, a child or a key, with what the test has seen of its tasks.
type site struct {
	pool   *workpool.Pool
	parent *site
	name   string
	limit  int64
	isKey  bool
	future atomic.Pointer[workpool.Future[int]] // from outside, for tasks to wait for

	working atomic.Int64 // tasks that are sure to hold a place
	begun   atomic.Int64 // attempts of outside tasks that have begun and not ended
	placed  atomic.Int64 // those of them that have a place here, which cannot be a lent one
	pauses  atomic.Int64 // that have returned, and have not been resumed
}

// A ticket follows one task.
type ticket struct {
	at       *site
	outside  bool
	failures int64 // attempts that fail, before one succeeds
	attempts atomic.Int64
	refused  atomic.Bool
}

type mix struct {
	t       *testing.T
	ctx     context.Context // lives as long as the test
	roots   []*site
	sites   []*site // those of the first root, and then as many of the second
	adopts  bool    // tasks wait for outside work, which may then borrow their places
	ordered bool    // no task calls a site that comes before its own, so there is no deadlock
	closing atomic.Bool
	tickets journal[*ticket]

	plain, ranPlain, returned atomic.Int64 // tasks with no waiter: accepted, run, and back from Stop
}

const (
	mixAttempts = 3
	maxMixDepth = 3
)

func runMix(t *testing.T, d dice) {
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	m := &mix{t: t, ctx: ctx, adopts: d.oneIn(3)}
	m.ordered = !m.adopts && d.oneIn(2)
	m.plant(d, "p")
	m.plant(d, "q")

	var clients sync.WaitGroup
	for range 2 + d.IntN(5) {
		d := d.fork()
		clients.Go(func() {
			for range 20 {
				m.act(d)
			}
		})
	}
	if d.oneIn(3) {
		time.Sleep(20 * d.while())
		m.close(d, oneOf(d, m.sites))
	}
	m.finishes("the clients", clients.Wait)
	m.closing.Store(true)
	for _, root := range m.roots {
		m.finishes("Close", func() { is(t, root.pool.Close(), nil) })
	}
	m.audit()
}

// finishes fails the test if f hangs. Timers may keep a bubble from seeing that by itself.
func (m *mix) finishes(what string, f func()) {
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	select {
	case <-done:
	case <-time.After(10 * time.Minute):
		m.t.Errorf("%s did not return", what)
		for _, s := range m.sites {
			m.t.Logf("%s (limit %d): %v", s.name, s.limit, s.pool.Stats())
		}
		for _, root := range m.roots {
			m.close(dice{}, root)
		}
		<-done
	}
}

// everyMillisecond is a limiter that makes each caller wait.
type everyMillisecond struct{}

func (everyMillisecond) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (m *mix) newSite(d dice, parent *site, name string) (*site, error) {
	s := &site{parent: parent, name: name, limit: 1 + d.Int64N(4)}
	opts := d.maybe(nil, 2, workpool.WithQueue(oneOf(d, []int{0, 2, 50, 200})))
	opts = d.maybe(opts, 3, workpool.WithRetry(mixAttempts, time.Millisecond, 4*time.Millisecond))
	opts = d.maybe(opts, 4, workpool.WithMaxWait(time.Millisecond+2*d.while()))
	opts = d.maybe(opts, 4, workpool.WithFairShare())
	opts = d.maybe(opts, 8, workpool.WithRateLimit(everyMillisecond{}))
	opts = d.maybe(opts, 8, workpool.WithSlowTask(time.Second, func(workpool.SlowTask) {}))
	var err error
	if parent == nil {
		opts = d.maybe(opts, 3, workpool.WithIdleTimeout(time.Millisecond))
		opts = d.maybe(opts, 8, workpool.WithTiming())
		s.pool, err = workpool.New(int(s.limit), append(opts, workpool.WithErrorHandler(m.reported))...)
	} else {
		s.pool, err = parent.pool.Child(int(s.limit), d.maybe(opts, 8, workpool.WithPriority(1))...)
	}
	return s, err
}

func (m *mix) reported(err error) {
	if m.ordered && errors.Is(err, workpool.ErrDeadlock) {
		m.t.Errorf("calls in a fixed order met %v", err)
	}
}

// plant adds a pool with two children and three keys. Each site is followed by those within it.
func (m *mix) plant(d dice, name string) {
	root := must(m.newSite(d, nil, name))
	a := must(m.newSite(d, root, name+".a"))
	b := must(m.newSite(d, oneOf(d, []*site{root, a}), name+".b"))
	m.roots, m.sites = append(m.roots, root), append(m.sites, root, a)

	under, limit := oneOf(d, []*site{root, a}), 1+d.IntN(3)/2
	opts := d.maybe([]workpool.Option{workpool.WithKeyLimit(limit)}, 3, workpool.WithFairShare())
	keys := must(workpool.NewKeyed[int](under.pool, d.maybe(opts, 3, workpool.WithQueue(d.IntN(60)))...))
	if under == root {
		m.sites = append(m.sites, b)
	}
	for key := range 3 {
		m.sites = append(m.sites, &site{
			pool: keys.For(key), parent: under, name: fmt.Sprint(under.name, "#", key),
			limit: int64(limit), isKey: true,
		})
	}
	if under == a {
		m.sites = append(m.sites, b)
	}
}

// close closes s in either way, or with no dice stops it.
func (m *mix) close(d dice, s *site) {
	m.closing.Store(true)
	if d.Rand == nil || d.oneIn(2) {
		m.returned.Add(int64(len(s.pool.Stop())))
	} else {
		m.finishes("Close of "+s.name, func() { is(m.t, s.pool.Close(), nil) })
	}
}

// context returns one that never ends, a long-lived one, or a request's, which may time out.
func (m *mix) context(d dice) (context.Context, func()) {
	switch d.IntN(4) {
	case 0:
		return bg, noop
	case 1:
		return m.ctx, noop
	case 2:
		return context.WithCancel(m.ctx)
	}
	return context.WithTimeout(m.ctx, 3*d.while())
}

// act is one step of a client.
func (m *mix) act(d dice) {
	ctx, cancel := m.context(d)
	defer cancel()
	switch s := oneOf(d, m.sites); d.IntN(15) {
	case 0, 1:
		m.flood(ctx, d, s)
	case 2:
		m.pause(ctx, d, s)
	case 3:
		m.expected(s.pool.Wait(ctx))
	case 4:
		if child, err := m.newSite(d, oneOf(d, m.roots), "brief"); m.expected(err) {
			m.call(ctx, d, child, 0)
			m.flood(ctx, d, child)
			if d.oneIn(2) {
				is(m.t, child.pool.Close(), nil)
			}
		}
	case 5:
		time.Sleep(d.while())
	case 6:
		m.chain(ctx, d, s)
	case 7, 8:
		tk, fn := m.function(d, s, maxMixDepth)
		tk.outside = true
		s.future.Store(workpool.Go(m.ctx, s.pool, func(ctx context.Context) (int, error) { return 0, fn(ctx) }))
	case 9:
		if !s.isKey {
			is(m.t, s.pool.ResizeQueue(oneOf(d, []int{0, 50, workpool.Unbounded})), nil)
		}
	default:
		m.call(ctx, d, s, 0)
	}
}

// expected reports whether err is nil, and fails the test if nothing in it explains err.
func (m *mix) expected(err error) bool {
	for _, want := range []error{nil, errBoom, workpool.ErrFull, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, want) {
			return err == nil
		}
	}
	switch {
	case errors.Is(err, workpool.ErrClosed) && m.closing.Load():
	case errors.Is(err, workpool.ErrDeadlock) && !m.ordered:
	default:
		m.t.Errorf("unexpected error: %v", err)
	}
	return false
}

// flood submits enough plain tasks in a row to change how s is served.
func (m *mix) flood(ctx context.Context, d dice, s *site) {
	var last atomic.Int64
	for i := range 1 + d.Int64N(80) {
		tk, length := m.newTicket(s, 0), d.while()*time.Duration(d.IntN(8)/7)
		task := func() {
			defer m.begin(tk)()
			if before := last.Swap(i); s.limit == 1 && before > i {
				m.t.Errorf("%s ran task %d after task %d", s.name, i, before)
			}
			m.work(s, length)
			m.ranPlain.Add(1)
		}
		var err error
		if d.oneIn(8) {
			err = s.pool.TrySubmit(task)
		} else {
			err = s.pool.Submit(ctx, task)
		}
		if tk.refused.Store(err != nil); m.expected(err) {
			m.plain.Add(1)
		}
	}
}

func (m *mix) pause(ctx context.Context, d dice, s *site) {
	resume, err := s.pool.Pause(ctx)
	defer resume()
	if m.expected(err) {
		s.pauses.Add(1)
		defer s.pauses.Add(-1)
		if n := s.begun.Load() + s.working.Load(); n > 0 && !m.closing.Load() {
			m.t.Errorf("Pause of %s returned with tasks under way", s.name)
		}
		time.Sleep(2 * d.while())
	}
}

func (m *mix) newTicket(s *site, depth int) *ticket {
	tk := &ticket{at: s, outside: depth == 0}
	m.tickets.add(tk)
	return tk
}

// begin checks that an attempt may start now, and returns what to call at its end.
func (m *mix) begin(tk *ticket) (end func()) {
	if n := tk.attempts.Add(1); n > min(tk.failures+1, mixAttempts) {
		m.t.Errorf("a task of %s that fails %d times ran %d times", tk.at.name, tk.failures, n)
	}
	for s := tk.at; s != nil; s = s.parent {
		if s.pauses.Load() > 0 && !m.closing.Load() {
			m.t.Errorf("a task of %s started while %s was paused", tk.at.name, s.name)
		}
		if tk.outside {
			s.begun.Add(1)
		}
		m.place(tk, s, 1)
	}
	return func() {
		for s := tk.at; s != nil && tk.outside; s = s.parent {
			s.begun.Add(-1)
			m.place(tk, s, -1)
		}
	}
}

// place counts a place that tk takes in s, or gives up, unless that could be a lent one. Outside work never
// borrows a key. It may borrow other places if a task waits for it, or for one after it under its key.
func (m *mix) place(tk *ticket, s *site, change int64) {
	mayBorrow := !tk.outside || !s.isKey && (m.adopts || tk.at.isKey)
	if !mayBorrow && s.placed.Add(change) > s.limit {
		m.t.Errorf("more than %d tasks of %s are under way", s.limit, s.name)
	}
}

// yield has tk do without its places for a while, but for its key.
func (m *mix) yield(ctx context.Context, d dice, tk *ticket) (placed bool) {
	count := func(change int64) {
		for s := tk.at; s != nil; s = s.parent {
			if !s.isKey {
				m.place(tk, s, change)
			}
		}
	}
	count(-1)
	defer count(1)
	return m.expected(yielding(d.while())(ctx))
}

// work takes some time, and checks the limits.
func (m *mix) work(s *site, length time.Duration) {
	for ; s != nil; s = s.parent {
		if s.working.Add(1) > s.limit {
			m.t.Errorf("more than %d tasks of %s are running", s.limit, s.name)
		}
		defer s.working.Add(-1)
	}
	time.Sleep(length)
}

// function returns a task that may fail at first, and may call on other sites.
func (m *mix) function(d dice, s *site, depth int) (*ticket, func(context.Context) error) {
	tk, d := m.newTicket(s, depth), d.fork()
	tk.failures = max(d.Int64N(12)-8, 0)
	return tk, func(ctx context.Context) error {
		defer m.begin(tk)()
		if got, want := workpool.Attempt(ctx), tk.attempts.Load(); int64(got) != want {
			m.t.Errorf("Attempt = %d, want %d", got, want)
		}
		if d.oneIn(3) {
			ctx.Done()
		}
		m.work(s, d.while())
		if d.oneIn(6) && !m.yield(ctx, d, tk) {
			return workpool.Permanent(workpool.ErrDeadlock)
		}
		if depth < maxMixDepth && d.oneIn(3) {
			m.nest(ctx, d, s, depth+1)
			m.work(s, d.while())
		}
		if tk.attempts.Load() <= tk.failures {
			if d.oneIn(8) {
				panic(errBoom)
			}
			return errBoom
		}
		return nil
	}
}

// nest has a task of from call on any site of its own pool or a later one. Two pools that wait
// for each other have no protection.
func (m *mix) nest(ctx context.Context, d dice, from *site, depth int) {
	sites := m.sites
	switch at := slices.Index(sites, from); {
	case m.ordered && at >= 0:
		sites = sites[at:]
	case from.within(m.roots[1]):
		sites = sites[len(sites)/2:]
	}
	if d.oneIn(4) {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 2*d.while())
		defer cancel()
	}
	switch to := oneOf(d, sites); {
	case !m.adopts:
		m.call(ctx, d, to, depth)
	case depth == 1 && from.parent == nil && to.parent == from && d.oneIn(2):
		m.expected(to.pool.Wait(ctx))
	case to.future.Load() != nil && d.oneIn(3):
		m.expected(second(to.future.Load().Wait(ctx)))
	default:
		m.call(ctx, d, to, depth)
	}
}

func (s *site) within(outer *site) bool { return s != nil && (s == outer || s.parent.within(outer)) }

// chain has each of some plain tasks submit the next, so that s is not empty until the last.
func (m *mix) chain(ctx context.Context, d dice, s *site) {
	var left atomic.Int64
	left.Store(d.Int64N(40))
	var submit func()
	submit = func() {
		err := s.pool.TrySubmit(func() {
			if m.ranPlain.Add(1); left.Add(-1) >= 0 {
				submit()
			}
		})
		if m.expected(err) {
			m.plain.Add(1)
		} else {
			left.Store(-1)
		}
	}
	if submit(); m.expected(s.pool.Wait(ctx)) && left.Load() >= 0 && !m.closing.Load() {
		m.t.Errorf("Wait of %s returned with %d tasks to come", s.name, left.Load()+1)
	}
}

// call runs functions on s in one of the ways that have a waiter.
func (m *mix) call(ctx context.Context, d dice, s *site, depth int) {
	var tickets []*ticket
	var fns []func(context.Context) error
	prepare := func(n int) {
		for range n {
			tk, fn := m.function(d, s, depth)
			tickets, fns = append(tickets, tk), append(fns, fn)
		}
	}
	item := func(ctx context.Context, i int) (int, error) { return i, fns[i](ctx) }
	n, way := 1+d.IntN(4), d.IntN(7)
	if way == 0 {
		m.permit(ctx, d, s, depth)
		return
	}
	if way == 1 {
		n = 1
	}
	prepare(n)

	var err error
	switch way {
	case 1:
		err = workpool.Do(ctx, s.pool, fns[0])
	case 2:
		var futures []*workpool.Future[int]
		for i := range n {
			futures = append(futures, workpool.Go(ctx, s.pool, func(ctx context.Context) (int, error) { return item(ctx, i) }))
		}
		for _, i := range d.Perm(n) {
			err = errors.Join(err, second(futures[i].Wait(context.WithoutCancel(ctx))))
		}
	case 3, 4:
		opts := []workpool.GroupOption{workpool.WithGroupLimit(1 + d.IntN(2)), workpool.WithAllErrors()}
		g := workpool.NewGroup(ctx, s.pool, opts[d.IntN(3):]...)
		for _, fn := range fns {
			g.Go(ctx, fn)
		}
		err = g.Wait()
	case 5:
		err = second(workpool.MapSlice(ctx, s.pool, upTo(n), item))
	case 6:
		for _, itemErr := range workpool.Batch(context.WithoutCancel(ctx), workpool.Map(ctx, s.pool, count(n), item), 2, time.Millisecond) {
			err = errors.Join(err, itemErr)
		}
	}
	for _, tk := range tickets {
		if m.expected(err) && tk.attempts.Load() != tk.failures+1 {
			m.t.Errorf("way %d on %s reported success for a task that had none", way, s.name)
		}
	}
}

func (m *mix) permit(ctx context.Context, d dice, s *site, depth int) {
	acquire := func() (func(error), error) { return s.pool.Acquire(ctx) }
	if depth == 0 && d.oneIn(3) {
		acquire = s.pool.TryAcquire
	}
	done, err := acquire()
	defer done(oneOf(d, []error{nil, nil, errBoom}))
	if m.expected(err) {
		defer m.begin(m.newTicket(s, depth))()
		m.work(s, d.while())
	}
}

// audit checks the books, once the pools have closed.
func (m *mix) audit() {
	synctest.Wait()
	for _, tk := range m.tickets.all() {
		if tk.refused.Load() && tk.attempts.Load() > 0 {
			m.t.Errorf("a task that %s refused has run", tk.at.name)
		}
	}
	equal(m.t, "plain tasks run or returned", m.ranPlain.Load()+m.returned.Load(), m.plain.Load())
	for _, s := range m.sites {
		stats := balanced(m.t, s.pool)
		if stats.Queued+stats.Waiting+stats.Workers > 0 || stats.PeakRunning > int(s.limit) {
			m.t.Errorf("%s has closed with %v", s.name, stats)
		}
	}
}

// TestRandomPipelinesAccountForEveryResult runs chains of stages, and ends them in every way. Each result
// must reach the caller, a later stage or its discard function once, and the budget must hold and come back.
func TestRandomPipelinesAccountForEveryResult(t *testing.T) {
	discarded := 0
	for seed := 0; seed < 25**seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			p := &pipeline{t: t, seed: seed, dice: dice{rand.New(rand.NewPCG(uint64(seed), 3))}}
			p.play()
			discarded += p.discarded
		})
	}
	if discarded == 0 {
		t.Error("nothing was discarded")
	}
}

const pipelineBudget = 20

// An ending is how a pipeline is to end, unless its input does first.
type ending int

const (
	byInput ending = iota
	byBreak
	byBreakAtError
	byPanicInLoop
	byPanicInInput
	byCancel
	byStop
	byShutdown
	endings
)

type pipeline struct {
	t *testing.T
	dice
	seed   int
	ending ending
	root   *workpool.Pool

	mu        sync.Mutex
	made      []*parcel
	held      int64 // by parcels that have not left the pipeline
	discarded int
	over      bool
}

// A parcel is a result.
type parcel struct {
	id       int
	cost     int64
	contexts []context.Context // of the functions that led to it
	seen     int
}

func (p *pipeline) errorf(format string, args ...any) {
	p.t.Errorf("seed %d, ending %d: %s", p.seed, p.ending, fmt.Sprintf(format, args...))
}

func costOfID(id int) int64 { return int64(id * 7 % 13) }

// make returns a new result, which takes over the cost of from.
func (p *pipeline) make(ctx context.Context, from ...*parcel) *parcel {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &parcel{id: from[0].id, contexts: []context.Context{ctx}}
	for _, f := range from {
		r.cost += f.cost
		r.contexts = append(r.contexts, f.contexts...)
	}
	p.made = append(p.made, r)
	return r
}

// see notes that results have reached a function, the loop or a discard function.
func (p *pipeline) see(results ...*parcel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range results {
		r.seen++
		if p.over {
			p.errorf("result %d is seen after the loop has ended", r.id)
		}
	}
}

func (p *pipeline) hold(cost int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += cost
	if p.held > pipelineBudget {
		p.errorf("results hold %d", p.held)
	}
}

func (p *pipeline) discard(r *parcel) {
	p.see(r)
	p.hold(-r.cost)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discarded++
}

// work is the function of a stage. It may be slow, fail once or for good, or panic.
func (p *pipeline) work(ctx context.Context, salt uint64, from ...*parcel) (*parcel, error) {
	if workpool.Attempt(ctx) == 1 {
		p.see(from...)
	}
	d := dice{rand.New(rand.NewPCG(salt, uint64(from[0].id)))}
	time.Sleep(d.while())
	lose := func() {
		for _, f := range from {
			p.hold(-f.cost)
		}
	}
	switch choice := d.IntN(24); {
	case choice == 0:
		lose()
		return nil, workpool.Permanent(errBoom)
	case choice == 1:
		lose()
		panic("bang")
	case choice == 2 && workpool.Attempt(ctx) == 1:
		lose()
		for _, f := range from {
			f.cost = 0
		}
		return nil, errBoom
	}
	return p.make(ctx, from...), nil
}

func (p *pipeline) pool() *workpool.Pool {
	switch p.IntN(5) {
	case 0:
		return must(p.root.Child(1 + p.IntN(2)))
	case 1:
		return newKeys(p.root).For("a")
	case 2:
		return newPool(p.t, 2, unheard())
	}
	return p.root
}

func (p *pipeline) options() []workpool.StreamOption {
	opts := []workpool.StreamOption{workpool.WithDiscard(p.discard)}
	if p.oneIn(2) {
		opts = append(opts, workpool.WithWindow(1+p.IntN(6)))
	}
	return opts
}

func (p *pipeline) first(ctx context.Context) iter.Seq2[*parcel, error] {
	n, salt, costs := p.IntN(40), p.Uint64(), !p.oneIn(4)
	input := func(yield func(int) bool) {
		count(n)(yield)
		if p.ending == byPanicInInput {
			panic("bang")
		}
	}
	opts := p.options()
	if costs {
		opts = append(opts, workpool.WithItemCost(costOfID))
	}
	stage := oneOf(p.dice, []func(context.Context, *workpool.Pool, iter.Seq[int], func(context.Context, int) (*parcel, error), ...workpool.StreamOption) iter.Seq2[*parcel, error]{
		workpool.Map[int, *parcel], workpool.MapUnordered[int, *parcel],
	})
	pool := oneOf(p.dice, []*workpool.Pool{p.root, must(p.root.Child(2)), newKeys(p.root).For("b")})
	return stage(ctx, pool, input, func(ctx context.Context, id int) (*parcel, error) {
		in := &parcel{id: id}
		if costs {
			in.cost = costOfID(id)
		}
		p.hold(in.cost)
		return p.work(ctx, salt, in)
	}, opts...)
}

func (p *pipeline) batch(ctx context.Context, in iter.Seq2[*parcel, error]) iter.Seq2[[]*parcel, error] {
	return workpool.Batch(ctx, in, 1+p.IntN(6), oneOf(p.dice, []time.Duration{0, time.Millisecond, 24 * time.Hour}))
}

func (p *pipeline) then(ctx context.Context, in iter.Seq2[*parcel, error]) iter.Seq2[*parcel, error] {
	salt := p.Uint64()
	one := func(ctx context.Context, r *parcel) (*parcel, error) { return p.work(ctx, salt, r) }
	many := func(ctx context.Context, rs []*parcel) (*parcel, error) { return p.work(ctx, salt, rs...) }
	switch p.IntN(3) {
	case 0:
		return workpool.Then(ctx, p.pool(), in, one, p.options()...)
	case 1:
		return workpool.ThenUnordered(ctx, p.pool(), in, one, p.options()...)
	}
	return workpool.Then(ctx, p.pool(), p.batch(ctx, in), many, p.options()...)
}

func (p *pipeline) play() {
	p.ending = ending(p.IntN(int(endings)))
	opts := []workpool.Option{workpool.WithBudget(pipelineBudget), workpool.WithQueue(oneOf(p.dice, []int{0, 2, 1000})), unheard()}
	p.root = newPool(p.t, 1+p.IntN(4), p.maybe(opts, 2, workpool.WithRetry(2, time.Millisecond, time.Millisecond))...)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	if end := map[ending]func(){byCancel: cancel, byStop: func() { p.root.Stop() }, byShutdown: func() { _ = p.root.Close() }}[p.ending]; end != nil {
		defer time.AfterFunc(time.Duration(p.IntN(30))*time.Millisecond, end).Stop()
	}

	began := time.Now()
	if p.oneIn(3) {
		_ = workpool.Do(ctx, p.root, func(ctx context.Context) error { return p.run(ctx) }) // it may be refused
	} else {
		_ = p.run(ctx)
	}
	if took := time.Since(began); took >= time.Second {
		p.errorf("it took %v", took)
	}
	p.check()
}

func (p *pipeline) run(ctx context.Context) error {
	defer func() { _ = recover() }()
	results := p.first(ctx)
	for range p.IntN(4) {
		results = p.then(ctx, results)
	}
	left := p.IntN(10)
	body := func(err error, rs ...*parcel) bool {
		if err == nil {
			p.receive(rs)
		}
		left--
		if p.ending == byPanicInLoop && left < 0 {
			panic("bang")
		}
		return (p.ending != byBreak || left >= 0) && (p.ending != byBreakAtError || err == nil)
	}
	if p.oneIn(4) {
		p.batch(ctx, results)(func(rs []*parcel, err error) bool { return body(err, rs...) })
	} else {
		results(func(r *parcel, err error) bool { return body(err, r) })
	}
	return nil
}

func (p *pipeline) receive(rs []*parcel) {
	p.see(rs...)
	time.Sleep(p.while())
	for _, r := range rs {
		p.hold(-r.cost)
		for _, ctx := range r.contexts {
			if ctx.Err() != nil && p.ending < byPanicInInput {
				p.errorf("result %d comes with a context that has ended", r.id)
			}
		}
	}
}

func (p *pipeline) check() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.over = true
	for _, r := range p.made {
		if r.seen != 1 {
			p.errorf("result %d was seen %d times", r.id, r.seen)
		}
		if p.ending == byInput && r.contexts[0].Err() != nil {
			p.errorf("the context of result %d has ended", r.id)
		}
	}
	if cost := p.root.Stats().Cost; cost != 0 || p.held != 0 {
		p.errorf("the pool counts a cost of %d, and the results %d", cost, p.held)
	}
}

var stressOps = flag.Int("stress", 400, "operations per goroutine in the stress test")

// TestStress uses every feature at once, in real time, and checks what must hold
// under any interleaving.
func TestStress(t *testing.T) {
	const maxLimit, goroutines = 6, 8
	for name, opts := range map[string][]workpool.Option{"plain": nil, "observed": everything()} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, maxLimit, append(opts, workpool.WithQueue(32),
				workpool.WithIdleTimeout(50*time.Microsecond), workpool.WithErrorHandler(func(error) {}))...)
			s := &stress{T: t, pool: p, child: must(p.Child(2, workpool.WithQueue(4), workpool.WithPriority(1))), keyed: must(workpool.NewKeyed[int](p))}
			together(goroutines, func(i int) {
				rng := rand.New(rand.NewPCG(uint64(i), 1))
				var last workpool.Stats
				for range *stressOps {
					s.step(rng, maxLimit)
					now := p.Stats()
					if min(now.Running, now.Queued, now.Workers) < 0 || now.Running > maxLimit || now.Submitted < last.Submitted ||
						now.Completed < last.Completed || now.Dropped < last.Dropped || now.Failed+now.Panicked > now.Completed {
						t.Errorf("impossible stats: %v, after %v", now, last)
					}
					last = now
				}
			})
			s.owed.Add(-int64(len(p.Stop())))
			ok(t, p.Close())
			equal(t, "accepted less run or returned", s.owed.Load(), 0)
			s.active.atMost(t, maxLimit)
			balanced(t, p)
			balanced(t, s.child)
		})
	}
}

type stress struct {
	*testing.T
	pool, child *workpool.Pool
	keyed       *workpool.Keyed[int, func()]
	active      gauge
	owed        atomic.Int64
}

func (s *stress) task() {
	s.active.visit()
	s.owed.Add(-1)
}

func (s *stress) submitted(n int, err error) {
	s.owed.Add(int64(n))
	if err != nil && !errors.Is(err, workpool.ErrFull) && !errors.Is(err, context.Canceled) {
		s.Errorf("unexpected error: %v", err)
	}
}

func (s *stress) submittedOne(err error) {
	if err == nil {
		s.owed.Add(1)
	}
	s.submitted(0, err)
}

func (s *stress) step(rng *rand.Rand, maxLimit int) {
	p := []*workpool.Pool{s.pool, s.pool, s.pool, s.child}[rng.IntN(4)]
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	if rng.IntN(4) == 0 {
		go cancel()
	}
	leaf := job(s.active.visit)
	switch n := rng.IntN(40); {
	case n < 12:
		s.submittedOne(p.Submit(ctx, s.task))
	case n < 18:
		s.submittedOne(p.TrySubmit(s.task))
	case n < 22:
		s.submitted(p.SubmitAll(ctx, slices.Repeat([]func(){s.task}, 5)))
	case n < 24:
		s.submittedOne(s.keyed.Submit(ctx, rng.IntN(3), s.task))
	case n < 26:
		s.submittedOne(p.Submit(ctx, func() { s.task(); vanish() }))
	case n < 30:
		s.submitted(0, workpool.Do(ctx, p, leaf))
	case n < 35:
		names := slices.Sorted(maps.Keys(nestings))
		nest := nestings[names[rng.IntN(len(names))]]
		s.submitted(0, workpool.Do(ctx, p, func(ctx context.Context) error { return nest(ctx, s.pool, leaf) }))
	case n < 37:
		s.submitted(0, nestings["Then"](ctx, p, leaf))
	case n == 37:
		s.submitted(0, s.pool.Resize(1+rng.IntN(maxLimit)))
	case n == 38:
		s.submitted(0, s.pool.ResizeQueue(rng.IntN(64)))
	default:
		resume, err := p.Pause(ctx)
		s.submitted(0, err)
		resume()
	}
}
