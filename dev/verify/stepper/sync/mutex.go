package sync

import (
	"errors"

	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

var (
	mutexesHeld  int
	enginesHeld  int
	underContext int // goroutines; see UnderContext
)

// A Mutex is a lock whose waiters the stepper can see.
type Mutex struct{ held bool }

// Lock takes m when the stepper allows.
func (m *Mutex) Lock() {
	stepper.Point(func() bool { return !m.held })
	m.take()
}

// TryLock takes m if it is free.
func (m *Mutex) TryLock() (ok bool) {
	stepper.Point(nil)
	if m.held {
		return false
	}
	m.take()
	return true
}

func (m *Mutex) take() {
	m.held = true
	mutexesHeld++
}

// Unlock releases m.
func (m *Mutex) Unlock() {
	if !m.held {
		stepper.Fail(errors.New("unlock of an unlocked Mutex"))
	}
	m.held = false
	mutexesHeld--
	if underContext == 0 {
		stepper.Point(nil)
	}
}

// UnderContext has no step end at an Unlock until leave is called. It is for a context's AfterFunc method, which
// package context calls under a real mutex that the function being registered takes too. The stepper would wait
// for ever for a goroutine that is blocked on that.
func UnderContext() (leave func()) {
	underContext++
	return func() { underContext-- }
}

// An EngineMutex is the lock of an engine.
type EngineMutex struct{ mu Mutex }

// Lock takes m when the stepper allows.
func (m *EngineMutex) Lock() {
	m.mu.Lock()
	enginesHeld++
}

// LockOften is Lock. Standing back changes no order that the stepper cannot choose anyway.
func (m *EngineMutex) LockOften() { m.Lock() }

// CheckAndUnlock ends a turn of m, and fails the run unless the invariants of what m guards hold.
func (m *EngineMutex) CheckAndUnlock(guarded interface{ Check() error }) {
	if err := guarded.Check(); err != nil {
		stepper.Fail(err)
	}
	enginesHeld--
	m.mu.Unlock()
}

// AssertEngineLocked fails the run unless the lock of an engine is held. It cannot tell by whom, but a
// caller that lacks the lock soon meets a schedule in which nobody has it.
func AssertEngineLocked() {
	if enginesHeld == 0 {
		stepper.Fail(errors.New("a function that needs the engine's lock was called without it"))
	}
}

// AssertLocked is AssertEngineLocked for any Mutex.
func AssertLocked() {
	if mutexesHeld == 0 {
		stepper.Fail(errors.New("a function that needs a lock was called without any"))
	}
}
