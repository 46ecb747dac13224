package runner

import (
	"errors"
	"io"
	"log/slog"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/task"
)

// An Engine is one worker's way to the lock.
type Engine interface {
	// Next ends the task in hand, if there is one, and sets another, parking until there is some. It returns
	// false when the worker should retire.
	Next() bool

	// Exit ends the task in hand, if there is one, and forgets the worker.
	Exit()

	// Opening comes before a call of the factory, and Opened after, with its error.
	Opening()
	Opened(err error)

	// Closed takes the error of the Handler's Close.
	Closed(err error)
}

// A Worker is a goroutine that runs tasks.
type Worker[T any] struct {
	Tasks[T]
	Reader queue.Reader[bypass.Cell[T]]
	ID     int

	// The task in hand, which the engine sets.
	bypass.Slot[T]
	Pool    *Pool
	Home    *task.Home // of a Handler's task
	Attempt int
	Sample  observe.Sample
	Simple  bool         // it is plain, came from a ring, and needs no token, watch or Handler
	Pops    bool         // it came from the root's queue, and may be followed by the next there
	Watched observe.Work // has a Subject if it is watched
	Allow   rate.Allower // that a pop needs the leave of, or nil

	// What became of it.
	Failure   task.Failure
	Token     bool   // it has the leave for a pop, which has failed
	Uncounted uint64 // jobs of its batch that ended just before it, and which that still counts

	Run      observe.Run // if its task is watched
	handler  Handler[T]  // in a pool with a factory
	retiring bool        // that has asked to be
}

// HasHandler reports whether the factory has made a Handler for w.
func (w *Worker[T]) HasHandler() bool { return w.handler != nil }

// PoppedPlain reports whether the task in hand came from the root's queue, and has left nothing to do but count
// its success.
func (w *Worker[T]) PoppedPlain() bool {
	return w.Pops && w.Job == nil && w.Failure.Err == nil && w.Allow == nil && w.Watched.Subject == nil && !w.Sample.Taken()
}

// Live is the goroutine of w. A panic or Goexit ends it, and the engine starts another if one is needed.
func (w *Worker[T]) Live(e Engine, root *Pool) {
	defer e.Exit()
	pprof.SetGoroutineLabels(root.Labeller.Or(nil)) // and not those of whoever happened to start it
	root.Sampling.Debug.Store(root.Log.WantsDebug())
	w.logDebug(root, "workpool: worker started")
	defer w.logDebug(root, "workpool: worker retired")
	if w.Factory != nil {
		defer w.close(e, root)
		e.Opening()
		root.Catch.Guard(func() { e.Opened(w.open()) }, e.Opened)
		if w.handler == nil {
			return
		}
	}
	work := func() { w.work(e) }
	root.Catch.Guard(func() { w.Run.Call(work) }, func(err error) {
		w.fail(task.Failure{Outcome: task.Panicked(err)})
		w.noteEnd()
	})
}

func (w *Worker[T]) logDebug(root *Pool, msg string) {
	if root.Sampling.Debug.Load() {
		root.Log.Debug(msg, slog.Int("worker", w.ID))
	}
}

func (w *Worker[T]) open() error {
	handler, err := w.Factory(w.ID)
	switch {
	case err != nil:
		return err
	case handler == nil:
		return errors.New("it returned a nil Worker and no error")
	}
	w.handler = handler
	return nil
}

func (w *Worker[T]) close(e Engine, root *Pool) {
	if closer, ok := w.handler.(io.Closer); ok {
		root.Catch.Guard(func() { e.Closed(closer.Close()) }, e.Closed)
	}
}

func (w *Worker[T]) work(e Engine) {
	for !w.retiring && e.Next() {
		switch {
		case w.Simple && w.Labels == nil:
			pprof.SetGoroutineLabels(w.Pool.Labeller.Or(nil))
			w.handle(w.Task)
		case w.Sample.Taken():
			w.Pool.Sampling.Start(&w.Sample, w.Pool.Log, slog.Int("worker", w.ID))
			w.runOne()
			w.noteEnd()
		case !w.Pops:
			w.runOne()
		case w.handler != nil:
			for more := true; more && w.runOne(); {
				w.Slot, more = w.pop()
			}
		default:
			w.runQueue()
		}
	}
}

func (w *Worker[T]) noteEnd() {
	if w.Sample.Taken() {
		w.Pool.Sampling.End(&w.Sample, w.Failure.Err, w.Pool.Log, slog.Int("worker", w.ID))
	}
}
