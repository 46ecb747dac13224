package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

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
