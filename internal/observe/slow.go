package observe

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/task"
)

// Slow tasks.
//
// One timer looks at every running task, ten times in the shortest time that counts as slow. A worker notes
// when each task starts, but between two looks it reads the clock only so often. After that it only numbers
// its tasks, and a task's age counts from the first look that saw it.

const (
	looksPerSlow   = 10
	clocksPerLook  = 256
	minLookSpacing = time.Millisecond
)

// A SlowWatch says what is slow for a pool, and whom to tell.
type SlowWatch struct {
	Age  time.Duration
	Log  *Log
	Tell func(Slow)
}

// A Slow is a task that has run for long.
type Slow struct {
	Pool   string
	Age    time.Duration
	Labels context.Context
	Stack  []byte // nil for a permit

	run *Run
}

// A Watched is a pool whose tasks are watched.
type Watched struct {
	*SlowWatch
	Watcher  *Watcher
	Name     string
	Labeller *task.Labeller
}

// Watch returns that of p, or nil if p is.
func (p *Watched) Watch() *SlowWatch {
	if p == nil {
		return nil
	}
	return p.SlowWatch
}

// A Run is what the timer knows of a worker's task, a call or a permit.
type Run struct {
	mark   atomic.Int64 // 1 more than when it started, or a negative number of its own; 0 for none
	labels atomic.Pointer[task.Labels]
	clocks atomic.Int32 // that have been read since the last look
	serial int64        // the goroutine's own

	// Under the Watcher's mutex.
	node     *admit.Node
	pool     *Watched
	seen     int64 // the mark at the last look,
	started  time.Duration
	reported bool
	inRuns   list.Node[Run]
}

// Call calls f, and has the stack of this goroutine stand for r meanwhile. A trace shows the address of r
// in this frame, which spares each call the microseconds that it takes to learn its goroutine's number.
//
//go:noinline
func (r *Run) Call(f func()) {
	f()
	runtime.KeepAlive(r)
}

// A Watcher looks at the runs of one engine.
type Watcher struct {
	Epoch time.Time

	mu      sync.Mutex // taken after the engine's lock
	runs    list.List[Run]
	spacing time.Duration // of the looks
	timer   *time.Timer
}

// Add has w look at r, which is in that node and pool, until Remove.
func (w *Watcher) Add(r *Run, node *admit.Node, pool *Watched) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.node, r.pool = node, pool
	w.runs.PushBack(&r.inRuns, r)
	if spacing := max(pool.Age/looksPerSlow, minLookSpacing); w.timer == nil || spacing < w.spacing {
		w.spacing = spacing
		w.lookAfterLocked(spacing)
	}
}

// Remove undoes Add.
func (w *Watcher) Remove(r *Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs.Remove(&r.inRuns)
	r.node, r.pool, r.seen = nil, nil, 0
	r.mark.Store(0)
	if r.labels.Load() != nil {
		r.labels.Store(nil)
	}
}

// Rest stops the timer, unless there are runs.
func (w *Watcher) Rest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.runs.Len() == 0 && w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *Watcher) lookAfterLocked(d time.Duration) {
	if w.timer == nil {
		w.timer = time.AfterFunc(d, w.look)
	} else {
		w.timer.Reset(d)
	}
}

// Begin notes the start of a task on r. The labels may be nil.
func (w *Watcher) Begin(r *Run, labels *task.Labels) {
	if r.labels.Load() != labels {
		r.mark.Store(0)
		r.labels.Store(labels)
	}
	if r.clocks.Load() < clocksPerLook {
		r.clocks.Add(1)
		r.mark.Store(int64(time.Since(w.Epoch)) + 1)
		return
	}
	r.serial--
	r.mark.Store(r.serial)
}

// agedLocked yields the runs that have a task, with its age.
func (w *Watcher) agedLocked() iter.Seq2[*Run, time.Duration] {
	return func(yield func(*Run, time.Duration) bool) {
		now := time.Since(w.Epoch)
		for r := range w.runs.All() {
			mark := r.mark.Load()
			if mark != r.seen {
				r.seen, r.started, r.reported = mark, now, false
				if mark > 0 {
					r.started = min(time.Duration(mark-1), now)
				}
			}
			if mark != 0 && !yield(r, now-r.started) {
				return
			}
		}
	}
}

// Oldest returns the age of the oldest task of n that is watched. It needs the engine's lock.
func (w *Watcher) Oldest(n *admit.Node) (oldest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for r, age := range w.agedLocked() {
		if r.node.Within(n) {
			oldest = max(oldest, age)
		}
	}
	return oldest
}

func (w *Watcher) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	next, found := w.spacing, map[*SlowWatch][]Slow{}
	for r, age := range w.agedLocked() {
		r.clocks.Store(0)
		pool, labels := r.pool, r.labels.Load()
		switch {
		case age < pool.Age:
			next = min(next, pool.Age-age)
		case !r.reported && r.mark.Load() == r.seen:
			r.reported = true
			found[pool.SlowWatch] = append(found[pool.SlowWatch], Slow{Pool: pool.Name, Age: age, Labels: pool.Labeller.Or(labels), run: r})
		}
	}
	for watch, tasks := range found {
		go watch.report(tasks) // it may block, and must hold up nothing
	}
	if w.runs.Len() > 0 {
		w.lookAfterLocked(max(next, min(w.spacing, minLookSpacing)))
	} else {
		w.timer = nil
	}
}

// report adds the stack to each task. The runtime gives another goroutine's stack only among all of them,
// which stops the world, so that is done once for all tasks.
func (w *SlowWatch) report(tasks []Slow) {
	stacks := stacksByRun()
	for _, t := range tasks {
		t.Stack = bytes.Clone(stacks[fmt.Sprintf("%p", t.run)])
		if fault := w.Log.Catch.Isolate(func() { w.Tell(t) }); fault != nil {
			w.Log.Report(fault)
		}
	}
}

// stacksByRun returns the stacks that are in [Run.Call], by the address of the Run.
func stacksByRun() map[string][]byte {
	stacks := make(map[string][]byte)
	for stack := range bytes.SplitSeq(allStacks(), []byte("\n\n")) {
		for _, frame := range bytes.Split(stack, []byte("/observe.(*Run).Call("))[1:] {
			if end := bytes.IndexAny(frame, ",?)"); end >= 0 {
				stacks[string(frame[:end])] = stack
			}
		}
	}
	return stacks
}

func allStacks() []byte {
	for size := 1024 * runtime.NumGoroutine(); ; size *= 2 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size {
			return buffer[:n]
		}
	}
}
