package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/workpool/workpool"
)

const (
	hostCount   = 50
	narrowLimit = 3
	keyLimit    = 2
	hotKeys     = 4
)

// A service is the part of a mix that a server would have: permits, keys as pools, and
// work that goes from child to child. All its pools are below the mix's main one.
type service struct {
	*mix
	hosts   [hostCount]*workpool.Pool // tasks call them in this order, so none may see ErrDeadlock
	narrow  *workpool.Pool
	tenants *workpool.Keyed[uint32, func()]
	evicted *workpool.Keyed[uint32, func()] // its keys are stopped and closed at any moment

	// Outside tasks that have begun and not finished.
	inNarrow atomic.Int64
	inKey    [hotKeys]atomic.Int64
}

func newService(m *mix) (*service, error) {
	s := &service{mix: m}
	errs := make([]error, hostCount+3)
	for i := range s.hosts {
		s.hosts[i], errs[i] = m.pool.Child(2, workpool.WithPriority(i%5))
	}
	s.narrow, errs[hostCount] = m.pool.Child(narrowLimit)
	s.tenants, errs[hostCount+1] = workpool.NewKeyed[uint32](m.pool, workpool.WithKeyLimit(keyLimit), workpool.WithQueue(4))
	s.evicted, errs[hostCount+2] = workpool.NewKeyed[uint32](m.pool)
	return s, errors.Join(errs...)
}

// serve does one random thing on p or on the service's own pools.
func (s *service) serve(ctx context.Context, rng *rand.Rand, p *workpool.Pool) error {
	hot := rng.Uint32N(hotKeys)
	switch rng.IntN(14) {
	case 0:
		return s.permit(ctx, p, s.job)
	case 1:
		done, err := p.TryAcquire()
		if err == nil {
			done(s.job(ctx))
		}
		done(errPlanned) // refused or given back already, so this does nothing
		return err
	case 2:
		return workpool.Do(ctx, p, func(ctx context.Context) error { return s.permit(ctx, p, s.job) })
	case 3:
		return s.droppedChild(ctx, p)
	case 4:
		return s.hop(ctx, rng.Perm(hostCount)[:rng.IntN(12)])
	case 5:
		a, b := rng.IntN(hostCount), rng.IntN(hostCount)
		route := []*workpool.Pool{s.bare, s.hosts[min(a, b)], s.pool, s.hosts[max(a, b)], s.bare}
		return s.descend(ctx, route[:1+rng.IntN(len(route))])
	case 6:
		return workpool.Do(ctx, s.narrow, s.holding(&s.inNarrow, narrowLimit, s.narrow, s.pool))
	case 7:
		key := s.tenants.For(hot)
		return workpool.Do(ctx, key, s.holding(&s.inKey[hot], keyLimit, key, s.pool))
	case 8:
		return s.permit(ctx, s.tenants.For(hot), s.holding(&s.inKey[hot], keyLimit))
	case 9:
		resume, err := s.tenants.For(rng.Uint32N(2 * hotKeys)).Pause(ctx)
		resume()
		return err
	case 10:
		return s.evict(ctx, s.evicted.For(hot), rng.IntN(2) == 0)
	case 11, 12:
		return s.nest(ctx, rng, p)
	}
	return s.future(ctx, s.tenants.For(hotKeys+rng.Uint32()/2)) // a key that is never seen again
}

func (s *service) permit(ctx context.Context, p *workpool.Pool, work func(context.Context) error) error {
	done, err := p.Acquire(ctx)
	if err == nil {
		err = work(ctx)
	}
	done(err)
	return err
}

// future runs a function that asks for its Done channel, as real ones do.
func (s *service) future(ctx context.Context, p *workpool.Pool) error {
	_, err := workpool.Go(ctx, p, func(ctx context.Context) (int, error) {
		ctx.Done()
		return s.echo(ctx, 0)
	}).Wait(ctx)
	return err
}

// droppedChild uses a child, and never closes it.
func (s *service) droppedChild(ctx context.Context, p *workpool.Pool) error {
	child, err := p.Child(2)
	if err != nil {
		return err
	}
	return errors.Join(workpool.Do(ctx, child, s.job), s.future(ctx, child), s.accepted(child.Submit(ctx, s.plain)))
}

// hop has each task submit the next to another host, and end. Nobody waits for them.
func (s *service) hop(ctx context.Context, route []int) error {
	if len(route) == 0 {
		return s.accepted(s.pool.Submit(ctx, s.plain))
	}
	_, err := workpool.TryGo(ctx, s.hosts[route[0]], func(ctx context.Context) (int, error) { return 0, s.hop(ctx, route[1:]) })
	return err
}

// descend has each task wait for the next, on the next pool of the route.
func (s *service) descend(ctx context.Context, route []*workpool.Pool) error {
	if len(route) == 0 {
		return s.job(ctx)
	}
	return workpool.Do(ctx, route[0], func(ctx context.Context) error { return s.descend(ctx, route[1:]) })
}

// holding returns a task that counts itself against a limit while it descends.
func (s *service) holding(begun *atomic.Int64, limit int64, route ...*workpool.Pool) func(context.Context) error {
	return func(ctx context.Context) error {
		defer begun.Add(-1)
		if n := begun.Add(1); n > limit {
			s.overshot.Store(true)
			return fmt.Errorf("%d tasks have begun under a limit of %d", n, limit)
		}
		return s.descend(ctx, route)
	}
}

// evict gives a key work, and then stops or drains it. Other clients do the same meanwhile.
func (s *service) evict(ctx context.Context, key *workpool.Pool, stop bool) error {
	for _, err := range []error{s.future(ctx, key), s.accepted(key.Submit(ctx, s.plain))} {
		if err != nil && !errors.Is(err, workpool.ErrClosed) {
			return err
		}
	}
	if stop {
		s.owed.Add(-int64(len(key.Stop())))
		return nil
	}
	return key.Shutdown(ctx)
}
