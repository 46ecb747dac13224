package observe

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// Watching who holds the places.
//
// Each worker has a Run, and a call or a permit borrows one. Its goroutine writes there what it has begun, under a
// mutex that nobody else is likely to want, so a watched task needs no more of the engine's lock than any other.
// The Watcher lists a Run when it is first used, and drops it when a look finds it idle.
//
// Between two looks a Run reads the clock only so often. After that it only numbers its tasks, and a task's age
// counts from the first look that saw it.

const clocksPerLook = 256

// A Subject is a pool, as those who watch it know it. Its keys and groups share it.
type Subject struct {
	Watcher  *Watcher
	Slow     *SlowWatch // or nil
	Above    *Subject   // or nil
	Name     string
	Serial   int // among the pools of its engine
	Labeller *task.Labeller

	Alias atomic.Pointer[string]   // stands for a name that it has from its parent
	Times atomic.Pointer[RunTimes] // if it has a history
}

// An Owner is the owner of a node.
type Owner interface {
	Subject() *Subject

	// KeyValue returns the key that the node is or lies below, or nil. It needs the engine's lock, or a task there.
	KeyValue() any
}

// Work is what has a place.
type Work struct {
	Subject *Subject // nil if there is none
	Node    *admit.Node
	Cost    int64
	Attempt int

	// Each may be nil.
	Job     *task.Job
	Labels  *task.Labels
	Func    any // the user's
	Request *Request
	Callers *Callers // of a permit
}

// A Run is what a Watcher knows of one worker, call or permit.
type Run struct {
	clocks  atomic.Int32  // that have been read since the last look
	repeats atomic.Uint64 // see Repeat

	mu sync.Mutex

	// Only its own goroutine writes these, and may read them without the mutex.
	work   Work
	serial uint64
	timed  bool
	began  time.Duration // if it is timed

	listed   bool
	seen     runID         // at the last look,
	seenAt   time.Duration // and when it first was
	reported bool
}

// A runID tells the tasks of a Run apart.
type runID struct{ serial, repeats uint64 }

// Call calls f, and has the stack of this goroutine stand for r meanwhile. A trace shows the address of r
// in this frame, which spares each call the microseconds that it takes to learn its goroutine's number.
//
//go:noinline
func (r *Run) Call(f func()) {
	f()
	runtime.KeepAlive(r)
}

// Begin notes the start of w, and the end of the work before it, if there was any.
func (r *Run) Begin(w *Work) {
	var now time.Duration
	watcher, timed := w.Subject.Watcher, r.clocks.Load() < clocksPerLook
	if timed || r.timed {
		r.clocks.Add(1)
		now = watcher.now()
		r.noteTime(now)
	}
	r.mu.Lock()
	r.work, r.timed, r.began = *w, timed, now
	r.serial++
	listed := r.listed
	r.listed = true
	r.mu.Unlock()
	if !listed {
		watcher.add(r)
	}
}

// Quick reports whether r has begun so many tasks since the last look that the next will not be timed.
func (r *Run) Quick() bool { return r.clocks.Load() >= clocksPerLook }

// Repeat is Begin for a quick plain task with those labels, in the same node. It fails unless the work before was such
// a one too.
func (r *Run) Repeat(labels *task.Labels) (ok bool) {
	w := &r.work
	ok = w.Subject != nil && w.Func == nil && w.Labels == labels && !r.timed && r.Quick()
	if ok {
		r.repeats.Add(1)
	}
	return ok
}

// End notes the end of the work of r, if it has any. That work must still have its places.
func (r *Run) End() {
	if r.timed {
		r.noteTime(r.work.Subject.Watcher.now())
	}
	r.mu.Lock()
	r.work, r.timed = Work{}, false
	r.mu.Unlock()
}

func (r *Run) noteTime(now time.Duration) {
	for s := r.work.Subject; s != nil && r.timed; s = s.Above {
		if times := s.Times.Load(); times != nil {
			times.add(now - r.began)
		}
	}
}

func (r *Run) idLocked() runID { return runID{r.serial, r.repeats.Load()} }

// ageLocked returns that of the work of r.
func (r *Run) ageLocked(now time.Duration) time.Duration {
	if id := r.idLocked(); id != r.seen {
		r.seen, r.seenAt, r.reported = id, now, false
	}
	if r.timed {
		return max(now-r.began, 0)
	}
	return max(now-r.seenAt, 0)
}
