package main

import (
	"github.com/alitto/pond/v2"
	"github.com/destel/rill"
	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/stream"
)

func openPondGroup(s setup) (pool, error) {
	tasks := s.closures()
	p := pond.NewPool(s.limit, pondOptions(s)...)
	g := p.NewGroup()
	return pool{
		submit: func(id int) error {
			g.Submit(tasks[id : id+1]...) // a lone argument would be copied to the heap
			return nil
		},
		close: func() error {
			defer p.StopAndWait()
			return g.Wait()
		},
	}, nil
}

func openPondFutures(s setup) (pool, error) {
	calls := perID(s, func(run func(int), id int) func() int {
		return func() int {
			run(id)
			return id
		}
	})
	p := pond.NewResultPool[int](s.limit, pondOptions(s)...)
	return futurePool(
		func(id int) pond.ResultTask[int] { return p.Submit(calls[id]) },
		func(f pond.ResultTask[int]) (int, error) { return f.Wait() },
		infallible(p.StopAndWait),
	), nil
}

// openConcStream reuses a task and a callback per id, where a user would
// allocate both per item. The stream's window is about its limit, far short
// of the ring, so a result is emitted before its place is used again.
func openConcStream(m mapping) (trial, error) {
	tasks := make([]stream.Task, ringSize)
	for id := range tasks {
		var result int
		callback := func() { m.emit(result) }
		tasks[id] = func() stream.Callback {
			result = m.fn(id)
			return callback
		}
	}
	run := func() error {
		s := stream.New().WithMaxGoroutines(m.limit)
		for id := range ringIDs(m.n) {
			s.Go(tasks[id])
		}
		s.Wait()
		return nil
	}
	return trial{run: run, finish: nothing}, nil
}

// openRillStream feeds rill from a channel as deep as workpool's queue. Its
// own FromSeq is unbuffered, and rill.Buffer would add a stage.
func openRillStream(m mapping) (trial, error) {
	run := func() error {
		in := make(chan rill.Try[int], m.queue)
		go func() {
			defer close(in)
			for id := range ringIDs(m.n) {
				in <- rill.Try[int]{Value: id}
			}
		}()
		out := rill.OrderedMap(in, m.limit, func(id int) (int, error) { return m.fn(id), nil })
		return rill.ForEach(out, 1, func(result int) error {
			m.emit(result)
			return nil
		})
	}
	return trial{run: run, finish: nothing}, nil
}

// streamWindow is the most items that workpool.Map keeps in flight at the rows' limits.
const streamWindow = 512

// widened gives a peer's stream the window that workpool's has. A peer's window is its
// number of goroutines, so it gets that many, whatever the row's limit.
func widened(open func(mapping) (trial, error)) func(mapping) (trial, error) {
	return func(m mapping) (trial, error) {
		m.limit = streamWindow
		return open(m)
	}
}

func openConcSlice(m mapping) (trial, error) {
	fn := func(id *int) int { return m.fn(*id) }
	run := func() error {
		m.keep(iter.Mapper[int, int]{MaxGoroutines: m.limit}.Map(m.items, fn))
		return nil
	}
	return trial{run: run, finish: nothing}, nil
}
