package sim

import (
	"errors"
	"sync"
	"time"
)

// ErrFailed is returned for a call that the backend rejected or failed.
var ErrFailed = errors.New("sim: call failed")

// Live plays the backends of a scenario on the clock of package time, for the
// tasks of a real pool to call. Made inside a testing/synctest bubble, it runs
// on the bubble's clock. It is safe for concurrent use, and has no goroutine,
// nor a timer unless a call is in flight.
type Live struct {
	mu     sync.Mutex
	start  time.Time
	server *server
	timer  *time.Timer
	calls  []chan bool // by the number that the server knows a call by
	free   []int       // numbers not in use
	closed bool
}

// NewLive starts the first phase of sc now.
func NewLive(sc Scenario, seed uint64) *Live {
	return &Live{start: time.Now(), server: newServer(sc, seed)}
}

// Serve makes one call, and returns when the backend has dealt with it.
func (l *Live) Serve() error {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return ErrFailed
	}
	l.catchUp()
	if len(l.free) == 0 {
		l.free = append(l.free, len(l.calls))
		l.calls = append(l.calls, nil)
	}
	call, done := l.free[len(l.free)-1], make(chan bool, 1)
	l.free, l.calls[call] = l.free[:len(l.free)-1], done
	l.server.arrive(call)
	l.arm()
	l.mu.Unlock()

	if !<-done {
		return ErrFailed
	}
	return nil
}

// Outcomes returns an Outcome for each phase, with Throughput and Running
// filled in. Call it once the scenario's Duration has passed.
func (l *Live) Outcomes() []Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	l.arm()
	return l.server.outcomes()
}

// Close fails the calls in flight and all later ones, so that a pool can drain
// even if its tasks were stuck.
func (l *Live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, done := range l.calls {
		if done != nil {
			done <- false
		}
	}
	l.calls = nil
	l.arm()
}

// catchUp ends the calls that are due.
func (l *Live) catchUp() {
	if l.closed {
		return
	}
	now := time.Since(l.start)
	for e, ok := l.server.run(now); ok; e, ok = l.server.run(now) {
		l.calls[e.call] <- e.ok
		l.free, l.calls[e.call] = append(l.free, e.call), nil
	}
}

// arm sets the timer for the server's next event.
func (l *Live) arm() {
	at := l.server.next()
	switch {
	case l.closed || l.server.inFlight == 0 || at == never:
		if l.timer != nil {
			l.timer.Stop()
		}
	case l.timer == nil:
		l.timer = time.AfterFunc(at-l.server.now, l.fire)
	default:
		l.timer.Reset(at - l.server.now)
	}
}

func (l *Live) fire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	l.arm()
}
