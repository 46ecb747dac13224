// Package sync stands in for the standard package of that name under the stepper, which
// runs one goroutine at a time.
package sync

import (
	"sync"

	"github.com/workpool/workpool/verify/stepper"
)

// Map is the standard Map.
type Map = sync.Map

// WaitGroup is the standard WaitGroup.
type WaitGroup = sync.WaitGroup

// OnceFunc is the standard OnceFunc.
func OnceFunc(f func()) func() { return sync.OnceFunc(f) }

// A Mutex is a lock whose waiters the stepper can see.
type Mutex struct{ held bool }

// Lock takes m when the stepper allows.
func (m *Mutex) Lock() {
	stepper.Point(func() bool { return !m.held })
	m.held = true
}

// TryLock takes m if it is free.
func (m *Mutex) TryLock() (ok bool) {
	stepper.Point(nil)
	ok, m.held = !m.held, true
	return ok
}

// Unlock releases m.
func (m *Mutex) Unlock() {
	if !m.held {
		panic("unlock of an unlocked Mutex")
	}
	m.held = false
	stepper.Point(nil)
}

// A Pool always reuses the last value, which is the hardest on stale pointers.
type Pool struct{ values []any }

// Put adds v.
func (p *Pool) Put(v any) { p.values = append(p.values, v) }

// Get removes the value that was put last, or returns nil.
func (p *Pool) Get() (v any) {
	if n := len(p.values) - 1; n >= 0 {
		v, p.values = p.values[n], p.values[:n]
	}
	return v
}
