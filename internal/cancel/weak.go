package cancel

import (
	"context"
	"reflect"
	"runtime"
	"sync"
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
	signal   *Signal
	listener Listener
	fired    Signal // for derived contexts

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
	if s.base.CanEnd() {
		unwatch := context.AfterFunc(Bare(s.base.Context), l.end)
		l.mu.Lock()
		l.unwatch = unwatch
		l.mu.Unlock()
	}
	if s.signal.Listen(&l.listener, l) != nil || s.base.Over() {
		l.end()
	}
	runtime.AddCleanup(pointerTo(done), (*weakLink).leave, l)
	return &channel{done: done, signal: s.signal, link: l}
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

// leave takes l off its base and its signal. As a cleanup it runs outside any synctest bubble, so
// it touches no channel.
func (l *weakLink) leave() {
	l.signal.Forget(&l.listener)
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

func (l *weakLink) Fire(context.Context) { l.end() }
