package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/workpool/workpool"
)

// A growth sets a scene in which one dimension has the given size, and returns the
// timed part: n operations, each of which marks the ledger once.
type growth func(s *scene, size, n int) (run func() error)

// A scene is the pools and contexts of one run of a growth. It keeps the first
// error from setting it, and releases everything when the run is over.
type scene struct {
	ledger
	setup    setup
	err      error
	cleanups []func() error // called last first
}

// at returns the entrant that runs g at one size.
func (g growth) at(c contender, size int) entrant {
	return entrant{contender: c, prepare: func(n int) (trial, error) {
		l := newRingLedger(n)
		s := &scene{ledger: l, setup: setup{ids: l.ids, run: l.mark}}
		run := g(s, size, n)
		return trial{run: run, finish: s.finish}, s.err
	}}
}

func (s *scene) finish() error {
	err := s.check()
	for i := range s.cleanups {
		err = errors.Join(err, s.cleanups[len(s.cleanups)-1-i]())
	}
	return err
}

func (s *scene) note(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scene) cleanup(f func() error) { s.cleanups = append(s.cleanups, f) }

func (s *scene) pool(limit, queue int) *workpool.Pool {
	p, err := workpool.New(limit, workpool.WithQueue(queue))
	s.note(err)
	s.cleanup(p.Close)
	return p
}

func (s *scene) child(p *workpool.Pool, opts ...workpool.Option) *workpool.Pool {
	child, err := p.Child(2, opts...)
	s.note(err)
	return child
}

func (s *scene) pause(p *workpool.Pool) {
	_, err := p.Pause(context.Background())
	s.note(err)
}

func (s *scene) jobs() []func(context.Context) error { return serving{setup: s.setup}.jobs() }

// backlog queues size plain tasks on p, which must not start any of them.
func (s *scene) backlog(ctx context.Context, p *workpool.Pool, size int) {
	for range size {
		s.note(p.Submit(ctx, func() {}))
	}
	s.cleanup(func() error {
		if left := len(p.Stop()); left != size {
			return fmt.Errorf("%d tasks are left of a backlog of %d", left, size)
		}
		return nil
	})
}

// each returns a run that calls op for 0 to n-1.
func each(n int, op func(i int) error) func() error {
	return inBatches(n, 1, func(i, _ int) error { return op(i) })
}

// inBatches returns a run that cuts 0 to n-1 into batches of the given size.
func inBatches(n, size int, batch func(from, to int) error) func() error {
	return func() error {
		for from := 0; from < n; from += size {
			if err := batch(from, min(from+size, n)); err != nil {
				return err
			}
		}
		return nil
	}
}

// fillAndDrain returns a run that queues size tasks behind a pause, lets them run,
// and repeats.
func fillAndDrain(p *workpool.Pool, size, n int, submit func(i int) error) func() error {
	ctx := context.Background()
	return inBatches(n, size, func(from, to int) error {
		resume, err := p.Pause(ctx)
		for i := from; i < to && err == nil; i++ {
			err = submit(i)
		}
		resume()
		return errors.Join(err, p.Wait(ctx))
	})
}

func queuedTasks(s *scene, size, n int) func() error {
	ctx, p, tasks := context.Background(), s.pool(2, workpool.Unbounded), s.setup.closures()
	return fillAndDrain(p, size, n, func(i int) error { return p.Submit(ctx, tasks[i&s.mask]) })
}

// yieldingJobs let other goroutines run while they hold a place. An empty task that
// runs on its caller would give its place back before anyone had to wait for it.
func (s *scene) yieldingJobs() []func(context.Context) error {
	return perID(s.setup, func(run func(int), id int) func(context.Context) error {
		return func(context.Context) error {
			runtime.Gosched()
			run(id)
			return nil
		}
	})
}

// takeTurns returns a run in which size callers share out n calls of Do on p.
func (s *scene) takeTurns(p *workpool.Pool, size, n int, jobs []func(context.Context) error) func() error {
	return func() error {
		return split(n, size, func(_, from, to int) error {
			ctx, cancel := fresh()
			defer cancel()
			return each(to-from, func(i int) error { return workpool.Do(ctx, p, jobs[(from+i)&s.mask]) })()
		})
	}
}

// waiters has size callers of Do take turns at a pool with no queue.
func waiters(s *scene, size, n int) func() error {
	return s.takeTurns(s.pool(2, 0), size, n, s.yieldingJobs())
}

// waitersForChild has size tasks hold every place in the root while they wait for one
// small child, as a server's handlers do for its database.
func waitersForChild(s *scene, size, n int) func() error {
	// Subtasks use room, so a bounded queue would keep some of the tasks outside.
	p := s.pool(size, workpool.Unbounded)
	child, inner := s.child(p), s.yieldingJobs()
	outer := perID(s.setup, func(_ func(int), id int) func(context.Context) error {
		return func(ctx context.Context) error { return workpool.Do(ctx, child, inner[id]) }
	})
	return s.takeTurns(p, size, n, outer)
}

// children queues a task on each of size children.
func children(priority func(i int) int) growth {
	return func(s *scene, size, n int) func() error {
		ctx, p, tasks := context.Background(), s.pool(2, workpool.Unbounded), s.setup.closures()
		pools := make([]*workpool.Pool, size)
		for i := range pools {
			pools[i] = s.child(p, workpool.WithPriority(priority(i)))
		}
		return fillAndDrain(p, size, n, func(i int) error { return pools[i%size].Submit(ctx, tasks[i&s.mask]) })
	}
}

// costlyKeys queues a task under each key. Every other one needs the whole budget, and the rest pass them.
func costlyKeys(s *scene, size, n int) func() error {
	ctx, tasks := context.Background(), s.setup.closures()
	p, err := workpool.New(2, workpool.WithQueue(workpool.Unbounded), workpool.WithBudget(1))
	s.note(err)
	s.cleanup(p.Close)
	keys, err := workpool.NewKeyed[int](p)
	s.note(err)
	return fillAndDrain(p, size, n, func(i int) error { return keys.For(i%size).Costing(int64(i%2)).Submit(ctx, tasks[i&s.mask]) })
}

// busyKeys queues two tasks under each key, so that one waits behind the other.
func busyKeys(s *scene, size, n int) func() error {
	ctx, p, tasks := context.Background(), s.pool(2, workpool.Unbounded), s.setup.closures()
	keyed, err := workpool.NewKeyed[int](p)
	s.note(err)
	return fillAndDrain(p, 2*size, n, func(i int) error { return keyed.Submit(ctx, i%size, tasks[i&s.mask]) })
}

func asFuture(job func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, job(ctx) }
}

// queuedContexts queues size futures, each under a fresh context.
func queuedContexts(s *scene, size, n int) func() error {
	p, jobs := s.pool(2, workpool.Unbounded), s.jobs()
	cancels := make([]context.CancelFunc, size)
	return fillAndDrain(p, size, n, func(i int) error {
		if cancel := cancels[i%size]; cancel != nil {
			cancel() // of a future in the batch before, which has ended
		}
		var ctx context.Context
		ctx, cancels[i%size] = fresh()
		_, err := workpool.TryGo(ctx, p, asFuture(jobs[i&s.mask]))
		return err
	})
}

// A call runs job on p, and waits for it.
type call func(ctx context.Context, p *workpool.Pool, job func(context.Context) error) error

var callDo call = workpool.Do

func callFuture(ctx context.Context, p *workpool.Pool, job func(context.Context) error) error {
	_, err := workpool.Go(ctx, p, asFuture(job)).Wait(ctx)
	return err
}

// longLived makes calls under size contexts in turn, as a server does that has one
// for each connection. One function in three asks for its Done channel.
func longLived(c call) growth {
	return func(s *scene, size, n int) func() error {
		p := s.pool(4, defaultQueue)
		jobs := perID(s.setup, func(run func(int), id int) func(context.Context) error {
			return func(ctx context.Context) error {
				if id%3 == 0 {
					ctx.Done()
				}
				run(id)
				return nil
			}
		})
		contexts := make([]context.Context, size)
		for i := range contexts {
			ctx, cancel := fresh()
			contexts[i] = ctx
			s.cleanup(infallible(cancel))
		}
		return each(n, func(i int) error { return c(contexts[i%size], p, jobs[i&s.mask]) })
	}
}

// deriving makes each call under a context of its own, so that a task's context is not
// the one that its subtask comes with. It sets no deadline: the context package itself
// takes time in step with the depth to find one.
func deriving(c call) call {
	return func(ctx context.Context, p *workpool.Pool, job func(context.Context) error) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return c(ctx, p, job)
	}
}

// nesting has each call make the next, to a depth of size.
func nesting(c call) growth {
	return func(s *scene, size, n int) func() error {
		p := s.pool(2, defaultQueue)
		var descend func(ctx context.Context, from, to int) error
		descend = func(ctx context.Context, from, to int) error {
			if from == to {
				return nil
			}
			return c(ctx, p, func(ctx context.Context) error {
				s.mark(from & s.mask)
				return descend(ctx, from+1, to)
			})
		}
		return inBatches(n, size, func(from, to int) error {
			ctx, cancel := fresh()
			defer cancel()
			return descend(ctx, from, to)
		})
	}
}

func hopsAmongChildren(s *scene, size, n int) func() error {
	p := s.pool(8, defaultQueue)
	return hops(s, size, n, func() *workpool.Pool { return s.child(p) })
}

func hopsAmongPools(s *scene, size, n int) func() error {
	return hops(s, size, n, func() *workpool.Pool { return s.pool(2, defaultQueue) })
}

// hops passes a context through size pools, as a crawler does that has one for each
// host: each task submits the next to another pool, and ends.
func hops(s *scene, size, n int, newPool func() *workpool.Pool) func() error {
	pools := make([]*workpool.Pool, size)
	for i := range pools {
		pools[i] = newPool()
	}
	arrived := make(chan error, 1)
	var hop func(ctx context.Context, from, to int)
	hop = func(ctx context.Context, from, to int) {
		if from == to {
			arrived <- nil
			return
		}
		_, err := workpool.TryGo(ctx, pools[from%size], func(ctx context.Context) (struct{}, error) {
			s.mark(from & s.mask)
			hop(ctx, from+1, to)
			return struct{}{}, nil
		})
		if err != nil {
			arrived <- err
		}
	}
	return inBatches(n, size, func(from, to int) error {
		ctx, cancel := fresh()
		defer cancel()
		hop(ctx, from, to)
		return <-arrived
	})
}

// closeBesideBacklog makes and closes children beside a paused one, whose backlog a
// task of their parent has left.
func closeBesideBacklog(s *scene, size, n int) func() error {
	// A task waits once its subtasks fill the root's room, and these never start.
	p := s.pool(2, workpool.Unbounded)
	paused := s.child(p)
	s.pause(paused)
	s.note(workpool.Do(context.Background(), p, func(ctx context.Context) error {
		s.backlog(ctx, paused, size)
		return nil
	}))
	return each(n, func(i int) error {
		child, err := p.Child(1)
		if err != nil {
			return err
		}
		s.mark(i & s.mask)
		return child.Close()
	})
}

// cancelRunning cancels, one by one, futures that hold every worker while size plain
// tasks are queued. It asks for Stats after each, to feel whatever holds up the pool.
func cancelRunning(s *scene, size, n int) func() error {
	p := s.pool(n, workpool.Unbounded)
	cancelled, over := make(chan struct{}), make(chan struct{})
	s.cleanup(infallible(func() { close(over) }))
	cancels := make([]context.CancelFunc, n)
	var started sync.WaitGroup
	for i := range cancels {
		var ctx context.Context
		ctx, cancels[i] = fresh()
		started.Add(1)
		workpool.Go(ctx, p, asFuture(func(ctx context.Context) error {
			done := ctx.Done()
			started.Done()
			<-done
			s.mark(i & s.mask)
			cancelled <- struct{}{}
			<-over
			return nil
		}))
	}
	started.Wait()
	s.backlog(context.Background(), p, size)
	return each(n, func(i int) error {
		cancels[i]()
		<-cancelled
		p.Stats()
		return nil
	})
}

// cancelQueued queues a future behind size plain tasks, and cancels it.
func cancelQueued(s *scene, size, n int) func() error {
	p := s.pool(2, workpool.Unbounded)
	s.pause(p)
	s.backlog(context.Background(), p, size)
	never := asFuture(func(context.Context) error { return nil })
	return each(n, func(i int) error {
		ctx, cancel := fresh()
		f := workpool.Go(ctx, p, never)
		cancel()
		if _, err := f.Wait(context.Background()); !errors.Is(err, context.Canceled) {
			return errors.Join(errors.New("a cancelled future did not report it"), err)
		}
		s.mark(i & s.mask)
		return nil
	})
}
