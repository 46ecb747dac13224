package park

import (
	"sync/atomic"

	"github.com/workpool/workpool/internal/brief"
)

// A Mutex is a lock for many short turns. When two processors take turns one by one, what it guards moves
// between their caches each time, which costs more than the turn. So a goroutine that finds it held may stand back,
// and let the holder have a run of turns. The pause grows while the holder makes use of it, and shrinks when
// the collision was by chance, so that a lone call waits no longer than at a sync.Mutex.
type Mutex struct {
	mu    brief.Mutex
	turns int // since a goroutine last came back from a pause

	_     [64]byte     // the next is read by those who stand back
	pause atomic.Int32 // in rounds of an empty loop
}

const (
	minPause      = 64
	maxPause      = 1 << 15 // about ten microseconds
	pausesAtMost  = 8       // before it sleeps
	roundsPerTurn = 1024    // a pause was worth it if the holder took turns at least this often
)

// Lock takes m as soon as it can.
func (m *Mutex) Lock() { m.mu.Lock() }

// LockOften takes m for a goroutine that needs it for each of its tasks, and stands back if it is held. Any other
// caller would only waste a processor that way.
func (m *Mutex) LockOften() {
	if !m.mu.TryLock() {
		m.standBack()
	}
	m.turns++
}

// Unlock releases m.
func (m *Mutex) Unlock() { m.mu.Unlock() }

func (m *Mutex) standBack() {
	pause := max(m.pause.Load(), minPause)
	m.lockAfter(pause)
	next := pause / 2
	if m.turns >= int(pause/roundsPerTurn)+1 {
		next = min(2*pause, maxPause)
	}
	m.turns = 0
	if next != pause {
		m.pause.Store(next)
	}
}

func (m *Mutex) lockAfter(pause int32) {
	for range pausesAtMost {
		for range pause { // the compiler keeps an empty loop
		}
		if m.mu.TryLock() {
			return
		}
	}
	m.mu.Lock()
}
