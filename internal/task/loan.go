package task

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/workpool/workpool/internal/admit"
)

// A Loan is a task's wait, during which its places are lent to the work that it waits for.
type Loan interface {
	// End returns when the task has its places back.
	End()

	// EndAt is End once either channel is closed. It returns early, with an error, to end a deadlock.
	EndAt(ready, cancelled <-chan struct{}) error
}

// Loans are those of one wait. Each may be nil.
type Loans struct {
	here Loan // by a task in the engine of the awaited work
	away Loan // by a task in another
	note *Note
}

// lend begins a wait for j, or else b, through the context of via. That may be nil.
func (h *Home) lend(via, j *Job, b *Batch) (l Loans) {
	if via == nil {
		return l
	}
	if via.Watched() && j != nil {
		l.note = via.Note(Awaited{Need: NeedFuture, Node: h.Node})
	} else if via.Watched() {
		l.note = via.Note(Awaited{Need: NeedBatch, Node: h.Node})
	}
	l.away = h.Away(via)
	if caller := h.Caller(via); caller != nil {
		l.here = h.Engine.Lend(caller, caller.Where(via), j, b)
	}
	return l
}

// End returns when the tasks have their places back.
func (l Loans) End() {
	if l.here != nil {
		l.here.End()
	}
	if l.away != nil {
		l.away.End()
	}
	l.note.End()
}

// Await blocks until ready is closed or ctx ends, and lends the places of the task that ctx came through
// to j meanwhile. It returns an error only to end a deadlock.
func (j *Job) Await(ctx context.Context, ready <-chan struct{}) (err error) {
	cancelled := ctx.Done()
	l := j.scope.home.lend(Of(ctx), j, nil)
	if l.here != nil {
		err = l.here.EndAt(ready, cancelled)
	} else {
		select {
		case <-ready:
		case <-cancelled:
		}
	}
	Loans{away: l.away, note: l.note}.End()
	return err
}

// Away tells the engine of via that this goroutine waits for work in the engine of c, if that is another
// and needs to know. Then work that comes back from there may borrow the key of via. Otherwise it
// returns nil.
func (c *Common) Away(via *Job) Loan {
	if via == nil || !via.scope.home.Exclusive || via.scope.home.Common == c || !via.ownsGoroutine() {
		return nil
	}
	return via.scope.home.Engine.Lend(via, admit.Away, nil, nil)
}

// Where returns what is known of this goroutine, which is about to wait through the context of j. It has
// that by way of via.
func (j *Job) Where(via *Job) admit.Where {
	switch {
	case !j.scope.home.Exclusive:
		return admit.Aside
	case j.ownsGoroutine():
		return admit.Own
	case via != j:
		return admit.Relayed
	}
	return admit.Aside
}

// Yield calls f, and has the task that ctx came through give up its places meanwhile.
func Yield(ctx context.Context, f func() error) error {
	j := Of(ctx)
	if j == nil {
		return f()
	}
	if j.Watched() {
		defer j.Note(Awaited{Need: NeedYield}).End()
	}
	return j.scope.home.Engine.Yield(j, f)
}

// holdKey runs a job that has an exclusive key, and leaves a frame on the stack that says so. Go gives a
// goroutine no identity that could be noted as cheaply when each such job starts.
//
//go:noinline
func holdKey(j *Job) (extra int, err error) {
	extra, err = j.work.Run()
	runtime.KeepAlive(j) // so that a trace shows it
	return extra, err
}

// ownsGoroutine reports whether j, which has an exclusive key, is running on this goroutine. It takes some
// microseconds.
func (j *Job) ownsGoroutine() bool {
	stack := make([]byte, 4<<10) // which most often reaches the frame
	stack = stack[:runtime.Stack(stack, false)]
	frame := fmt.Appendf(nil, ".holdKey(%p", j)
	if bytes.Contains(stack, frame) {
		return true
	}
	// A trace leaves out the middle of a very deep stack. There any job's frame has to stand for that of j.
	stack = debug.Stack()
	return bytes.Contains(stack, frame) || bytes.Contains(stack, []byte(" frames elided...")) && inHoldKey()
}

// inHoldKey reports whether holdKey is among the callers.
func inHoldKey() bool {
	entry := reflect.ValueOf(holdKey).Pointer()
	pcs := make([]uintptr, 256)
	for runtime.Callers(0, pcs) == len(pcs) {
		pcs = make([]uintptr, 2*len(pcs))
	}
	return slices.ContainsFunc(pcs, func(pc uintptr) bool { return pc != 0 && runtime.FuncForPC(pc-1).Entry() == entry })
}
