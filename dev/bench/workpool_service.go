package main

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
)

func serveWorkpoolDo(s serving) (handler, error) {
	jobs := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	return handler{
		serve: func(ctx context.Context, id int) error { return workpool.Do(ctx, p, jobs[id]) },
		close: p.Close,
	}, err
}

// serveWorkpoolNested runs a request's second task in a Do inside that of its first.
func serveWorkpoolNested(s serving) (handler, error) {
	inner := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	outer := perID(s.setup, func(run func(int), id int) func(context.Context) error {
		return func(ctx context.Context) error {
			run(id)
			return workpool.Do(ctx, p, inner[(id+1)%ringSize])
		}
	})
	return handler{
		serve: func(ctx context.Context, first int) error { return workpool.Do(ctx, p, outer[first]) },
		close: p.Close,
	}, err
}

// serveWorkpoolTwice runs a request's two tasks in a Do each, one after the other.
func serveWorkpoolTwice(s serving) (handler, error) {
	jobs := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	return handler{
		serve: func(ctx context.Context, first int) error {
			if err := workpool.Do(ctx, p, jobs[first]); err != nil {
				return err
			}
			return workpool.Do(ctx, p, jobs[(first+1)%ringSize])
		},
		close: p.Close,
	}, err
}

func serveWorkpoolGroup(s serving) (handler, error) {
	jobs := s.jobs()
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	return handler{
		serve: func(ctx context.Context, first int) error {
			g := workpool.NewGroup(ctx, p)
			for i := range s.tasks {
				g.Go(ctx, jobs[(first+i)%ringSize])
			}
			return g.Wait()
		},
		close: p.Close,
	}, err
}

// openWorkpoolChild gives the row's limit and queue to a child that may take half
// of its parent's workers.
func openWorkpoolChild(s setup) (pool, error) {
	ctx, tasks := context.Background(), s.closures()
	parent, err := workpool.New(2*s.limit, workpool.WithQueue(s.queue))
	if err != nil {
		return pool{}, err
	}
	child, err := parent.Child(s.limit, workpool.WithQueue(s.queue))
	return pool{
		submit: func(id int) error { return child.Submit(ctx, tasks[id]) },
		close:  parent.Close,
	}, err
}

// openWorkpoolTenants submits to five children in turn. Their parent has the row's
// limit and queue. As in a service where no tenant may crowd out the rest, each child
// may take half of the places, and has a fifth of the queue.
func openWorkpoolTenants(s setup) (pool, error) {
	ctx, tasks := context.Background(), s.closures()
	parent, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	var children [5]*workpool.Pool
	for i := 0; i < len(children) && err == nil; i++ {
		children[i], err = parent.Child(s.limit/2, workpool.WithQueue(s.queue/len(children)))
	}
	return pool{
		submit: func(id int) error { return children[id%len(children)].Submit(ctx, tasks[id]) },
		close:  parent.Close,
	}, err
}

// openWorkpoolPriorities submits to three children in turn, which share the row's
// limit and queue.
func openWorkpoolPriorities(s setup) (pool, error) {
	ctx, tasks := context.Background(), s.closures()
	parent, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	var children [3]*workpool.Pool
	for i := 0; i < len(children) && err == nil; i++ {
		children[i], err = parent.Child(s.limit, workpool.WithPriority(i))
	}
	return pool{
		submit: func(id int) error { return children[id%len(children)].Submit(ctx, tasks[id]) },
		close:  parent.Close,
	}, err
}

func openWorkpoolKeyed(s setup, keys int) (pool, error) {
	ctx, tasks, names := context.Background(), s.closures(), keyNames(s, keys)
	p, err := workpool.New(s.limit, workpool.WithQueue(s.queue))
	if err != nil {
		return pool{}, err
	}
	keyed, err := workpool.NewKeyed[string](p)
	return pool{
		submit: func(id int) error { return keyed.Submit(ctx, names[id], tasks[id]) },
		close:  p.Close,
	}, err
}

func openWorkpoolLimited(s setup, limiter *rate.Limiter) (pool, error) {
	return openWorkpoolWith(s, workpool.WithRateLimit(limiter))
}
