//go:build explore

package explore_test

import (
	"context"
	"errors"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// A program is tasks that nest at random. They call sibling pools in a fixed order, so none may see ErrDeadlock.
type program struct {
	*world
	sites []*site // the root, and then its children and keys in that order
	tasks int     // that may yet be made
}

// A site is a pool, with a count of its tasks that are executing.
type site struct {
	*workpool.Pool
	limit, executing int
}

// randomProgram runs a program while something else happens to one of its pools.
func randomProgram(w *world) {
	w.open(1+w.choose(3), w.queue)
	keyed := w.keyed()
	p := &program{world: w, tasks: 6}
	p.sites = []*site{
		{Pool: w.pool, limit: w.limit},
		{Pool: w.child(1), limit: 1},
		{Pool: keyed.For(0), limit: 1},
		{Pool: w.child(2), limit: 2},
		{Pool: keyed.For(1), limit: 1},
	}
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	w.together(func() { p.act(bg, 0) }, func() { p.act(bg, 0) }, func() { p.act(ctx, 0) }, func() {
		w.dawdle(200)
		p.meddle(cancel)
	})
}

func (p *program) meddle(cancel func()) {
	s := p.sites[p.choose(len(p.sites))]
	switch p.choose(6) {
	case 0:
		cancel()
	case 1:
		s.Stop()
	case 2:
		p.check(s.Shutdown(bg))
	case 3:
		ctx, giveUp := context.WithCancel(bg)
		go func() { // a pause may well wait for a task that needs what it holds back
			stepper.Settle()
			giveUp()
		}()
		resume, err := s.Pause(ctx)
		p.tolerate(err)
		resume()
	case 4:
		p.check(s.Wait(bg))
	}
}

func (p *program) tolerate(err error) {
	p.t.Helper()
	if !errors.Is(err, workpool.ErrClosed) {
		p.checkOrCancelled(err)
	}
}

// act makes one random call, of the root or of a site from first on.
func (p *program) act(ctx context.Context, first int) {
	at := first + p.choose(len(p.sites)-first)
	if p.choose(4) == 0 {
		at = 0
	}
	s, task := p.sites[at], p.task(at, max(at, first))
	p.tasks--
	var err error
	switch p.choose(8) {
	case 0:
		g := workpool.NewGroup(ctx, s.Pool, workpool.WithGroupLimit(1+p.choose(2)))
		g.Go(ctx, task)
		g.Go(ctx, task)
		err = g.Wait()
	case 1:
		timed, cancel := context.WithCancel(ctx)
		go p.soon(cancel)
		_, err = future(ctx, s.Pool, task).Wait(timed)
	case 2:
		var done func(error)
		done, err = s.Acquire(ctx)
		p.dawdle(10)
		done(nil)
	case 3:
		err = s.Submit(ctx, func() { p.execute(s) })
	case 4:
		err = workpool.Yield(ctx, func() error {
			p.dawdle(40)
			return nil
		})
	default:
		err = p.start(ctx, s.Pool, task)
	}
	p.tolerate(err)
}

func (p *program) task(at, first int) func(context.Context) error {
	return func(ctx context.Context) error {
		p.execute(p.sites[at])
		for p.tasks > 0 && p.choose(3) > 0 {
			p.act(ctx, first)
			p.execute(p.sites[at])
		}
		return nil
	}
}

func (p *program) execute(s *site) {
	s.executing++
	p.expect(s.executing <= s.limit, "%d tasks execute in a pool of %d", s.executing, s.limit)
	p.busy(func() { p.dawdle(5) })
	s.executing--
}
