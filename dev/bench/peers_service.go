package main

import (
	"context"

	"github.com/alitto/pond/v2"
	"golang.org/x/sync/errgroup"
)

// servePond does not watch the request's context, since pond's Wait takes none.
func servePond(s serving) (handler, error) {
	bind := s.binder()
	p := pond.NewPool(s.limit, pondOptions(s.setup)...)
	return handler{
		serve: func(ctx context.Context, id int) error { return p.SubmitErr(bind(ctx, id)).Wait() },
		close: infallible(p.StopAndWait),
	}, nil
}

func servePondGroup(s serving) (handler, error) {
	p := pond.NewPool(s.limit, pondOptions(s.setup)...)
	tasks := s.errorClosures()
	return handler{
		serve: func(ctx context.Context, first int) error {
			g := p.NewGroupContext(ctx)
			for i := range s.tasks {
				id := (first + i) % ringSize
				g.SubmitErr(tasks[id : id+1]...) // a lone argument would be copied to the heap
			}
			return g.Wait()
		},
		close: infallible(p.StopAndWait),
	}, nil
}

// serveErrgroup sets no limit: errgroup has none that requests could share.
func serveErrgroup(s serving) (handler, error) {
	tasks := s.errorClosures()
	return handler{
		serve: func(ctx context.Context, first int) error {
			g, _ := errgroup.WithContext(ctx)
			for i := range s.tasks {
				g.Go(tasks[(first+i)%ringSize])
			}
			return g.Wait()
		},
		close: nothing,
	}, nil
}

func openPondSubpool(s setup) (pool, error) {
	tasks := s.closures()
	parent := pond.NewPool(2*s.limit, pondOptions(s)...)
	child := parent.NewSubpool(s.limit, pondOptions(s)...)
	return pool{
		submit: func(id int) error { return child.Go(tasks[id]) },
		close: infallible(func() {
			child.StopAndWait()
			parent.StopAndWait()
		}),
	}, nil
}
