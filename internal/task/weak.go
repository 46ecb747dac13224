package task

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
	"weak"
)

// A weakLink closes a channel when a base context ends or a signal fires. It must do so for as long
// as anyone holds the channel, and only the garbage collector knows how long that is. So it holds
// the channel weakly, and leaves the base and the signal once that has been collected.
//
// Watching the task's context instead would not do, since a goroutine that is blocked in
// <-ctx.Done() holds the channel alone.
type weakLink struct {
	base     Base // only its channel
	signal   *Signal
	listener Listener
	fired    Signal // for derived contexts

	firedFirst atomic.Bool // the signal has ended it, and not the base

	mu      sync.Mutex
	done    weak.Pointer[byte]
	unwatch func() bool
}

// pointerTo returns a channel as the pointer that it is in all but type, for packages weak and
// runtime.
func pointerTo(done <-chan struct{}) *byte { return (*byte)(reflect.ValueOf(done).UnsafePointer()) }

func newWeakChannel(s *Source) *channel {
	done := make(chan struct{})
	l := &weakLink{signal: s.signal, done: weak.Make(pointerTo(done))}
	cleanUp := (*weakLink).leave
	if s.base.CanEnd() {
		base := bare(s.base.Context)
		l.base = Base{done: s.base.Done()}
		if InBubble() && canceller(base) == nil {
			cleanUp = (*weakLink).leaveSignal
		}
		unwatch := context.AfterFunc(base, l.end)
		l.mu.Lock()
		l.unwatch = unwatch
		l.mu.Unlock()
	}
	if s.signal.Listen(&l.listener, l) != nil || s.base.Over() {
		l.end()
	}
	runtime.AddCleanup(pointerTo(done), cleanUp, l)
	return &channel{done: done, signal: s.signal, link: l}
}

// InBubble reports whether the caller is in a synctest bubble, whose clock has no monotonic reading.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the reading
}

// close closes the channel, unless that has been done or it has been collected.
func (l *weakLink) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.done.Value(); p != nil {
		close(*(*chan struct{})(unsafe.Pointer(&p)))
	}
	l.done = weak.Pointer[byte]{}
}

// leaveSignal is the cleanup of a link in a synctest bubble whose base has a Done channel of its own
// making. Package context watches that with a goroutine, and to wake one from a cleanup, which runs outside
// the bubble, is fatal. So the goroutine ends with the base.
func (l *weakLink) leaveSignal() { l.signal.Forget(&l.listener) }

// leave takes l off its base and its signal.
func (l *weakLink) leave() {
	l.leaveSignal()
	l.mu.Lock()
	unwatch := l.unwatch
	l.unwatch = nil
	l.mu.Unlock()
	if unwatch != nil {
		unwatch()
	}
}

func (l *weakLink) end() {
	l.close()
	l.leave()
	l.fired.Cancel(nil)
}

func (l *weakLink) Fire(context.Context) {
	l.firedFirst.Store(!l.base.Over())
	l.end()
}
