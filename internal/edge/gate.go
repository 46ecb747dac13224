package edge

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/observe"
)

const (
	// longestBacklog bounds the estimate, so that one freak request cannot send clients away for the day.
	longestBacklog = 5 * time.Minute

	// memory is about how many requests the mean run time follows.
	memory = 16
)

// A Gate runs a server's requests as tasks of a pool.
type Gate struct {
	pool  inside.Engine
	log   *observe.Log
	times *times
}

// times are those of a pool's recent requests, in nanoseconds. An update that is lost in a race does no harm.
type times struct {
	run  atomic.Int64 // the mean, or 0 until one has ended
	wait atomic.Int64 // of the last to start
}

// timesByPool lets the gates of a pool and its keys share their times, since a gate may be made for each request.
var timesByPool sync.Map // from weak.Pointer[observe.Log] to *times

// NewGate returns a gate for p.
func NewGate(p inside.Pool) Gate {
	key := weak.Make(p.Log)
	t, ok := timesByPool.Load(key)
	if !ok {
		t, ok = timesByPool.LoadOrStore(key, new(times))
	}
	if !ok {
		runtime.AddCleanup(p.Log, func(key weak.Pointer[observe.Log]) { timesByPool.Delete(key) }, key)
	}
	return Gate{p.Engine, p.Log, t.(*times)}
}

// Watched reports whether the pool shows what its tasks are for, so that Serve should be given a request.
func (g Gate) Watched() bool { return g.pool.Watched() }

// Serve calls run once on this goroutine, with a task's context, and tells the pool what it returns. If that has
// to wait its turn, Serve first calls waits, which may be nil. The error says why run was not called. If that
// is the request's cost, the pool's error handler is told too, since a client is not.
func (g Gate) Serve(ctx context.Context, request *observe.Request, waits func(), run func(context.Context) (outcome error)) error {
	var queued, started time.Time
	outcome, returned := ErrPanicked, false
	err := g.pool.Serve(ctx, request, func() {
		queued = time.Now()
		if waits != nil {
			waits()
		}
	}, func(ctx context.Context) {
		started = time.Now()
		g.times.noteStart(queued, started)
		outcome, returned = run(ctx), true
	}, func() error {
		g.times.noteRun(time.Since(started))
		if !returned { // as a proxy does not, when its client has left
			return Failure(ctx, outcome)
		}
		return outcome
	})
	if TooCostly(err) {
		g.log.Report(err)
	}
	return err
}

func (t *times) noteStart(queued, started time.Time) {
	var wait int64
	if !queued.IsZero() {
		wait = int64(started.Sub(queued))
	}
	if t.wait.Load() != wait {
		t.wait.Store(wait)
	}
}

func (t *times) noteRun(d time.Duration) {
	mean := t.run.Load()
	if mean == 0 {
		mean = int64(d)
	}
	t.run.Store(mean + (int64(d)-mean)/memory)
}

// Backlog returns about how long a request that came now would wait, or a second if nothing is known yet. That is
// the time to run those that are queued. But a rate limit, a parent pool or other work may hold them back more, so it
// is at least what the last request did wait.
func (g Gate) Backlog() time.Duration {
	s := g.pool.Snapshot()
	estimate := max(float64(s.Queued+1)*float64(g.times.run.Load())/float64(max(s.Limit, 1)), float64(g.times.wait.Load()))
	if estimate == 0 {
		return time.Second
	}
	return time.Duration(min(estimate, float64(longestBacklog)))
}
