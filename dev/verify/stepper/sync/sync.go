// Package sync stands in for the standard package of that name under the stepper, which
// runs one goroutine at a time.
package sync

import (
	"sync"

	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// Locker is the standard Locker.
type Locker = sync.Locker

// WaitGroup is the standard WaitGroup.
type WaitGroup = sync.WaitGroup

// OnceFunc returns a function that calls f the first time. Other callers wait for that.
func OnceFunc(f func()) func() {
	var mu Mutex
	called := false
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if !called {
			called = true
			f()
		}
	}
}

// A Cond stands in for sync.Cond.
type Cond struct {
	L        Locker
	sleepers []chan struct{}
}

// Wait releases c.L until c is signalled.
func (c *Cond) Wait() {
	wake := make(chan struct{})
	c.sleepers = append(c.sleepers, wake)
	c.L.Unlock()
	<-wake
	c.L.Lock()
}

// Signal wakes the goroutine that has waited longest, if there is one.
func (c *Cond) Signal() {
	stepper.Point(nil)
	c.wake(min(len(c.sleepers), 1))
}

// Broadcast wakes all that wait.
func (c *Cond) Broadcast() {
	stepper.Point(nil)
	c.wake(len(c.sleepers))
}

func (c *Cond) wake(n int) {
	for _, wake := range c.sleepers[:n] {
		close(wake)
	}
	c.sleepers = c.sleepers[n:]
}

// A Map is the standard one, with a point before each of its commonest operations.
type Map struct{ sync.Map }

// Load returns the value under key.
func (m *Map) Load(key any) (value any, ok bool) {
	stepper.Point(nil)
	return m.Map.Load(key)
}

// Store sets the value under key.
func (m *Map) Store(key, value any) {
	stepper.Point(nil)
	m.Map.Store(key, value)
}

// Delete removes key.
func (m *Map) Delete(key any) {
	stepper.Point(nil)
	m.Map.Delete(key)
}

// A Pool always reuses the last value, which is the hardest on stale pointers.
type Pool struct {
	New    func() any
	values []any
}

// Put adds v.
func (p *Pool) Put(v any) { p.values = append(p.values, v) }

// Get removes the value that was put last. If there is none, it returns a new one or nil.
func (p *Pool) Get() (v any) {
	switch n := len(p.values) - 1; {
	case n >= 0:
		v, p.values = p.values[n], p.values[:n]
	case p.New != nil:
		v = p.New()
	}
	return v
}
