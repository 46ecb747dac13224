package task

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	errCancelled = errors.New("the caller has gone")
	errStopped   = errors.New("stopped")
)

// A counter is a Target that counts how often it is told.
type counter struct {
	Listener
	told atomic.Int32
}

func (c *counter) Fire(context.Context) { c.told.Add(1) }

func listenTo(s *Signal) *counter {
	c := new(counter)
	if s.Listen(&c.Listener, c) != nil {
		c.told.Add(1)
	}
	return c
}

func listeners(s *Signal) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listeners.Len()
}

func TestSignalFiresOnceAndKeepsItsFirstCause(t *testing.T) {
	var s Signal
	c := listenTo(&s)
	s.Cancel(errCancelled)
	s.Stop(errStopped)
	if cause := context.Cause(s.Ended()); c.told.Load() != 1 || !errors.Is(cause, errCancelled) {
		t.Errorf("told %d times, with the cause %v", c.told.Load(), cause)
	}
	if s.Listen(new(Listener), c) == nil || s.Forget(&c.Listener) {
		t.Error("a signal that has fired still takes or has listeners")
	}
}

func TestSignalFiresWithEitherParentAndLeavesTheOther(t *testing.T) {
	for first := range 2 {
		var parents [2]Signal
		s := &Signal{Parent: &Signal{Parent: &parents[0]}, Other: &parents[1]}
		c := listenTo(s)
		parents[first].Cancel(errCancelled)
		if c.told.Load() != 1 || !errors.Is(context.Cause(s.Ended()), errCancelled) {
			t.Errorf("parent %d fired, and the listener was told %d times", first, c.told.Load())
		}
		if other := &parents[1-first]; other.Ended() != nil || listeners(other) != 0 {
			t.Errorf("parent %d fired, and the other has ended or still has a listener", first)
		}
	}
}

func TestParentRefersToASignalOnlyWhileThatHasListeners(t *testing.T) {
	var parent Signal
	s := &Signal{Parent: &parent}
	a, b := listenTo(s), listenTo(s)
	if !s.Forget(&a.Listener) || listeners(&parent) != 1 {
		t.Errorf("with one listener left, the parent has %d", listeners(&parent))
	}
	if !s.Forget(&b.Listener) || listeners(&parent) != 0 {
		t.Errorf("with none left, the parent has %d", listeners(&parent))
	}
	parent.Cancel(nil)
	if s.Ended() == nil || a.told.Load()+b.told.Load() != 0 {
		t.Error("want the signal ended, and nobody told")
	}
}

func TestListenerThatRacesWithTheEndIsToldOrForgotten(t *testing.T) {
	for range 1000 {
		var parent Signal
		s := &Signal{Parent: &parent}
		var wg sync.WaitGroup
		wg.Go(func() { parent.Cancel(nil) })
		kept, dropped := listenTo(s), listenTo(s)
		if s.Forget(&dropped.Listener) {
			dropped.told.Add(1)
		}
		wg.Wait()
		if kept.told.Load() != 1 || dropped.told.Load() != 1 {
			t.Fatalf("one was told %d times, and the other told or forgotten %d", kept.told.Load(), dropped.told.Load())
		}
	}
}
