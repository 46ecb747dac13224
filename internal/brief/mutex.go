// Package brief has a mutex for turns that are much shorter than a goroutine's sleep.
package brief

import "sync"

// A Mutex is a sync.Mutex whose waiter tries again for a fraction of a microsecond before it sleeps.
//
// A sync.Mutex does that only if no other goroutine could run, which in a busy service is never. Its waiter then
// sleeps behind all the others, and keeps its place in the pool meanwhile. So each collision costs a place, until
// none is left and every call queues.
type Mutex struct{ sync.Mutex }

// Eight times this pause helps a crowd little more, and costs a flood of short computations a tenth of its speed.
const (
	triesAtMost = 32
	pause       = 16 // in rounds of an empty loop
)

// Lock takes m.
func (m *Mutex) Lock() {
	for range triesAtMost {
		if m.TryLock() {
			return
		}
		for range pause { // the compiler keeps an empty loop
		}
	}
	m.Mutex.Lock()
}
