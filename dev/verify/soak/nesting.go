package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

// nest runs a task on p that lends its places or gives them up, in one of the ways that there are.
func (s *service) nest(ctx context.Context, rng *rand.Rand, p *workpool.Pool) error {
	hot, size := rng.Uint32N(hotKeys), rng.IntN(12)
	patience := time.Duration(rng.IntN(100_000))
	var task func(context.Context) error
	switch rng.IntN(6) {
	case 0:
		task = func(ctx context.Context) error { return s.tree(ctx, p, size%4) }
	case 1:
		task = func(ctx context.Context) error { return s.impatient(ctx, p, patience) }
	case 2:
		task = func(ctx context.Context) error { return s.produce(ctx, p, 4*size) }
	case 3:
		task = func(ctx context.Context) error { return s.awaitOutsider(ctx, p) }
	case 4:
		task = s.yield
	default: // a key stays with a task that yields
		p = s.tenants.For(hot)
		task = func(ctx context.Context) error {
			defer s.inKey[hot].Add(-1)
			if s.inKey[hot].Add(1) > keyLimit {
				s.overshot.Store(true)
			}
			return s.yield(ctx)
		}
	}
	return workpool.Do(ctx, p, func(ctx context.Context) error { return errors.Join(task(ctx), s.job(ctx)) })
}

// tree has each task wait for a group of two, down to that depth.
func (s *service) tree(ctx context.Context, p *workpool.Pool, depth int) error {
	if depth == 0 {
		return s.job(ctx)
	}
	g := workpool.NewGroup(ctx, p)
	for range 2 {
		g.Go(ctx, func(ctx context.Context) error { return s.tree(ctx, p, depth-1) })
	}
	return g.Wait()
}

// impatient waits for a subtask for a while, and then leaves it to run.
func (s *service) impatient(ctx context.Context, p *workpool.Pool, patience time.Duration) error {
	f := workpool.Go(ctx, p, func(ctx context.Context) (int, error) { return s.echo(ctx, 0) })
	timed, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := f.Wait(timed)
	return err
}

// produce submits subtasks, which may be more than there is room for.
func (s *service) produce(ctx context.Context, p *workpool.Pool, n int) error {
	for range n {
		if err := s.accepted(p.Submit(ctx, s.plain)); err != nil {
			return err
		}
	}
	return nil
}

// awaitOutsider waits for a future that is no subtask.
func (s *service) awaitOutsider(ctx context.Context, p *workpool.Pool) error {
	f, err := workpool.TryGo(context.Background(), p, func(ctx context.Context) (int, error) { return s.echo(ctx, 0) })
	if err == nil {
		_, err = f.Wait(ctx)
	}
	return err
}

func (*service) yield(ctx context.Context) error {
	return workpool.Yield(ctx, func() error {
		runtime.Gosched()
		return nil
	})
}

// deadlockTime is more than a pool takes to end a deadlock.
const deadlockTime = 2 * time.Second

// deadlock has two keys of a new pool call each other. One call must fail, and be reported.
func deadlock(ctx context.Context) error {
	var failed, reported atomic.Int32
	p, err := workpool.New(2, workpool.WithErrorHandler(func(error) { reported.Add(1) }))
	if err != nil {
		return err
	}
	keyed, err := workpool.NewKeyed[int](p)
	if err != nil {
		return err
	}
	var begun sync.WaitGroup
	begun.Add(2)
	g := workpool.NewGroup(ctx, p, workpool.WithAllErrors())
	for key := range 2 {
		g.Go(ctx, func(ctx context.Context) error {
			return workpool.Do(ctx, keyed.For(key), func(ctx context.Context) error {
				begun.Done()
				begun.Wait()
				err := workpool.Do(ctx, keyed.For(1-key), func(context.Context) error { return nil })
				if errors.Is(err, workpool.ErrDeadlock) {
					failed.Add(1)
					return nil
				}
				return err
			})
		})
	}
	if err := errors.Join(g.Wait(), p.Close()); err != nil {
		return err
	}
	if failed.Load() != 1 || reported.Load() != 1 {
		return fmt.Errorf("a deadlock failed %d calls, and was reported %d times", failed.Load(), reported.Load())
	}
	return nil
}
