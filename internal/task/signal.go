package task

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/brief"
	"github.com/workpool/workpool/internal/list"
)

// canceled is a context that has ended with no cause.
var canceled = endedWith(context.Canceled)

// endedWith returns a context that has been cancelled with cause. Such a context is how this
// package passes an ending around, since context.Cause can read no other kind.
func endedWith(cause error) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(cause)
	return ctx
}

// A Signal fires once, by itself or with its parent. The parent refers to it only while it
// has listeners, so a Signal that is dropped is collected. The zero Signal has no parent.
type Signal struct {
	Parent *Signal // set before use
	Other  *Signal // likewise; a second parent, which has no Other itself

	ended     atomic.Pointer[context.Context]
	mu        brief.Mutex // taken before the parent's
	listeners list.List[Listener]
	inParent  Listener
	inOther   *Listener
}

// A Target is told of an ending, on the goroutine that caused it and with no lock held.
type Target interface{ Fire(ended context.Context) }

// A Func is a Target.
type Func func(ended context.Context)

// Fire calls f.
func (f Func) Fire(ended context.Context) { f(ended) }

// A Listener is a Target's place at one Signal.
type Listener struct {
	node   list.Node[Listener]
	target Target
}

// Ended returns what s fired with, or nil.
func (s *Signal) Ended() context.Context {
	if ended := s.firstFired(); ended != nil {
		return *ended
	}
	return nil
}

func (s *Signal) firstFired() *context.Context {
	for other := s.Other; ; s, other = other, nil {
		for ; s != nil; s = s.Parent {
			if ended := s.ended.Load(); ended != nil {
				return ended
			}
		}
		if other == nil {
			return nil
		}
	}
}

// Fired reports whether s itself has fired. It does not ask the parents.
func (s *Signal) Fired() bool { return s.ended.Load() != nil }

// Follows reports whether s fires whenever other does.
func (s *Signal) Follows(other *Signal) bool {
	for s != nil && s != other {
		s = s.Parent
	}
	return s != nil
}

// Listen has s tell target when it fires. If it has fired already, Listen returns what with.
func (s *Signal) Listen(l *Listener, target Target) (ended context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended = s.Ended()
	if ended == nil && s.Parent != nil && s.listeners.Len() == 0 {
		ended = s.listenToParentsLocked()
	}
	if ended == nil {
		l.target = target
		s.listeners.PushBack(&l.node, l)
	}
	return ended
}

func (s *Signal) listenToParentsLocked() (ended context.Context) {
	ended = s.Parent.Listen(&s.inParent, s)
	if ended == nil && s.Other != nil {
		s.inOther = new(Listener)
		ended = s.Other.Listen(s.inOther, s)
		if ended != nil {
			s.Parent.Forget(&s.inParent)
		}
	}
	return ended
}

// Forget undoes Listen, and reports whether that came before the target was told.
func (s *Signal) Forget(l *Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return l.node.Linked() && s.removeLocked(l) != nil
}

func (s *Signal) removeLocked(l *Listener) (target Target) {
	s.listeners.Remove(&l.node)
	if s.Parent != nil && s.listeners.Len() == 0 {
		s.Parent.Forget(&s.inParent)
		if s.Other != nil {
			s.Other.Forget(s.inOther)
		}
	}
	target, l.target = l.target, nil
	return target
}

// Fire ends s, unless it has ended already, and tells its listeners.
func (s *Signal) Fire(ended context.Context) { s.fire(&ended) }

func (s *Signal) fire(ended *context.Context) {
	s.ended.CompareAndSwap(nil, ended)
	for target := s.nextTarget(); target != nil; target = s.nextTarget() {
		target.Fire(*s.ended.Load())
	}
}

// Cancel is Fire with a cause, which may be nil.
func (s *Signal) Cancel(cause error) {
	if cause == nil || s.ended.Load() != nil {
		s.fire(&canceled)
	} else {
		s.Fire(endedWith(cause))
	}
}

// A stopping is the ending of a signal that cannot ask its sources whether they have ended already.
type stopping struct {
	context.Context
	at time.Time
}

// Stop is Cancel for a signal that many sources share.
func (s *Signal) Stop(cause error) { s.Fire(&stopping{endedWith(cause), time.Now()}) }

func (s *Signal) nextTarget() Target {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.listeners.Front(); l != nil {
		return s.removeLocked(l)
	}
	return nil
}
