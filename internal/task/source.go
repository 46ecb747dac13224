package task

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/fault"
)

// Cancellation.
//
// A task's context ends when its submitter's does or its pool stops. The standard way to join two such
// causes, a context.WithCancel for each task, is wrong here twice over. It costs more than the rest of a
// call, though most tasks never look at Done. And it stays on the submitter's context until it is
// cancelled, which the pool must not do: a response body or a goroutine may still depend on it when the
// task has returned.
//
// So a Source answers Err by asking both causes, and makes a channel only when Done is called. What it
// leaves on a long-lived context does not grow (link.go).

// A Source is the cancellation of some tasks' contexts: it ends when a base context does, or a
// signal fires. Its methods call the base's, which are users' code, unless they say otherwise.
type Source struct {
	base   Base
	signal *Signal
	links  *Links // nil if the signal is sure to fire

	ended   atomic.Pointer[context.Context] // the first ending that was seen
	channel atomic.Pointer[channel]
}

// A channel is what Done returns, with whatever closes it.
type channel struct {
	done   <-chan struct{}
	signal *Signal
	link   *weakLink // or else:

	std      context.Context
	cancel   context.CancelCauseFunc
	parent   severable
	listener Listener
}

func (c *channel) Fire(ended context.Context) { c.cancel(context.Cause(ended)) }

// Init readies s. If the caller will fire signal when it has finished, links is nil, and s is built
// on a standard context.
func (s *Source) Init(base Base, signal *Signal, links *Links) {
	s.base, s.signal, s.links = base, signal, links
}

// A sourceContext is a Source as a context with no values.
type sourceContext struct{ *Source }

func (sourceContext) String() string { return "workpool.batch" }

func (c sourceContext) Value(key any) any {
	v, _ := c.Source.Value(key)
	return v
}

// Over reports whether s has ended. It runs no code of a user's.
func (s *Source) Over() bool {
	for signal := s.signal; signal != nil; signal = signal.Parent {
		if signal.Fired() {
			return true
		}
	}
	return (s.base.CanEnd() || s.signal.Other != nil) && s.overElsewhere()
}

func (s *Source) overElsewhere() bool {
	return s.base.Over() || s.signal.Other != nil && s.signal.Other.firstFired() != nil
}

// Ended returns a context with the error and the cause of s, or nil while s is live.
func (s *Source) Ended() context.Context {
	if ended := s.ended.Load(); ended != nil {
		return *ended
	}
	if !s.Over() {
		return nil
	}
	ended := s.firstEnding()
	s.ended.CompareAndSwap(nil, &ended)
	return *s.ended.Load()
}

// firstEnding returns whichever of the signal and the base ended first, given that one has.
func (s *Source) firstEnding() context.Context {
	fired := s.signal.Ended()
	if fired == nil {
		return s.base.Context
	}
	stop, isStop := fired.(*stopping)
	if !isStop || !s.base.Over() {
		return fired
	}
	if c := s.channel.Load(); c != nil && c.firedFirst() {
		return fired
	}
	if deadline, ok := s.base.Context.Deadline(); ok && deadline.After(stop.at) && errors.Is(s.base.Context.Err(), context.DeadlineExceeded) {
		return fired
	}
	// The base came first, or nobody watched. Then that is the likelier order: a program cancels
	// its work, and stops its pools.
	return s.base.Context
}

// firedFirst reports whether it was the signal that closed c.
func (c *channel) firedFirst() bool {
	if c.link != nil {
		return c.link.firedFirst.Load()
	}
	return c.std.Err() != nil && fault.Equal(context.Cause(c.std), context.Cause(c.signal.Ended()))
}

// Cancel ends a Source whose signal is its own, unless it has ended already.
func (s *Source) Cancel(cause error) {
	if ended := s.Ended(); ended != nil {
		s.signal.Fire(ended) // which may not have reached its listeners yet
	} else {
		s.signal.Cancel(cause)
	}
}

// Deadline is the method of a context.
func (s *Source) Deadline() (time.Time, bool) { return s.base.Context.Deadline() }

// Err is the method of a context.
func (s *Source) Err() error {
	ended := s.Ended()
	if ended == nil {
		return nil
	}
	s.closeChannel(ended)
	return ended.Err()
}

// closeChannel keeps Done from lagging behind Err.
func (s *Source) closeChannel(ended context.Context) {
	switch c := s.channel.Load(); {
	case c == nil || IsClosed(c.done):
	case c.link != nil:
		c.link.close()
	default:
		c.Fire(ended)
	}
}

// Done is the method of a context.
func (s *Source) Done() <-chan struct{} { return s.open().done }

func (s *Source) open() *channel {
	if c := s.channel.Load(); c != nil {
		return c
	}
	if s.links != nil {
		s.channel.CompareAndSwap(nil, s.links.channel(s))
	} else {
		c := &channel{signal: s.signal}
		c.std, c.cancel = context.WithCancelCause(s.base.Context)
		c.done = c.std.Done()
		if !s.channel.CompareAndSwap(nil, c) {
			c.cancel(nil)
		} else if ended := s.signal.Listen(&c.listener, c); ended != nil {
			c.Fire(ended)
		}
	}
	if ended := s.Ended(); ended != nil {
		s.closeChannel(ended)
	}
	return s.channel.Load()
}

// AfterFunc is the method by which package context attaches a derived context without a
// goroutine.
func (s *Source) AfterFunc(f func()) (stop func() bool) {
	c := s.open()
	if c.link == nil {
		return context.AfterFunc(c.std, f)
	}
	a := &afterFunc{f: f, channel: c}
	if c.link.fired.Listen(&a.listener, a) != nil {
		go f()
	}
	return a.stop
}

type afterFunc struct {
	f        func()
	channel  *channel // which must not be forgotten before f has run
	listener Listener
}

func (a *afterFunc) Fire(context.Context) { a.f() }
func (a *afterFunc) stop() bool           { return a.channel.link.fired.Forget(&a.listener) }

// Value answers the one key by which package context finds the cause of a cancellation. For
// any other, ok is false.
func (s *Source) Value(key any) (v any, ok bool) {
	if key != causeKey {
		return nil, false
	}
	if ended := s.Ended(); ended != nil {
		return ended.Value(key), true
	}
	if c := s.channel.Load(); c != nil && c.std != nil {
		return c.std.Value(key), true
	}
	return nil, true
}

// IsClosed reports whether done, which may be nil, is closed.
func IsClosed(done <-chan struct{}) bool {
	if done == nil {
		return false
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}
