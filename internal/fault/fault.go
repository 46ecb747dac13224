// Package fault keeps a panic or a runtime.Goexit in users' code from harming its caller.
package fault

import (
	"errors"
	"runtime/debug"
)

var errGoexit = errors.New("runtime.Goexit was called")

// A Catcher turns the value and the stack of a panic into an error. The public package
// supplies it, since the error's type is declared there.
type Catcher func(value any, stack []byte) error

// Guard calls f, and then caught if f does not return. A panic ends there. After Goexit the
// goroutine goes on exiting, so work that must follow belongs in caught or in a deferred call.
func (c Catcher) Guard(f func(), caught func(error)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		caught(c.Recovered(recover()))
	}()
	f()
	returned = true
}

// Recovered returns the error for what recover has returned to a function that was deferred by one that
// did not return. After Goexit that is nil.
func (c Catcher) Recovered(value any) error {
	if value == nil {
		value = errGoexit
	}
	return c(value, debug.Stack())
}

// Isolate calls f on a goroutine of its own, so that it returns even if f calls Goexit.
func (c Catcher) Isolate(f func()) error {
	ended := make(chan error, 1)
	go c.Guard(func() { f(); ended <- nil }, func(err error) { ended <- err })
	return <-ended
}

// Equal is a == b, but false where that would panic, as it does for an interface that holds
// a slice.
func Equal[V comparable](a, b V) (equal bool) {
	defer func() { _ = recover() }()
	return a == b
}
