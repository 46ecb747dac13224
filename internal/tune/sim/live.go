package sim

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/retry"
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
	calls  []chan error // by id
	free   []int32      // ids not in use
	closed bool
}

// NewLive starts the first phase of sc now.
func NewLive(sc Scenario, seed uint64) *Live {
	return &Live{start: time.Now(), server: newServer(sc, seed)}
}

// Serve makes one call for a member of the fleet, and returns when the backend has dealt with it
// or the deadline of ctx has passed.
func (l *Live) Serve(ctx context.Context, member int) error {
	deadline := never
	if at, ok := ctx.Deadline(); ok {
		deadline = at.Sub(l.start)
	}
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return ErrFailed
	}
	l.catchUp()
	if len(l.free) == 0 {
		l.free = append(l.free, int32(len(l.calls)))
		l.calls = append(l.calls, nil)
	}
	id, done := l.free[len(l.free)-1], make(chan error, 1)
	l.free, l.calls[id] = l.free[:len(l.free)-1], done
	l.server.arrive(call{id: id, member: int16(member)}, max(deadline, l.server.now))
	l.arm()
	l.mu.Unlock()
	return <-done
}

// Seen returns what the backend saw in each phase, once the scenario's Duration has passed.
func (l *Live) Seen() []Seen {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp()
	l.arm()
	return l.server.books.seen()
}

// Close fails the calls in flight and all later ones, so that a pool can drain
// even if its tasks were stuck.
func (l *Live) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, done := range l.calls {
		if done != nil {
			done <- ErrFailed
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
	for c, ok := l.server.run(now); ok; c, ok = l.server.run(now) {
		var err error
		switch c.result {
		case succeeded:
		case throttled:
			err = &retry.ThrottledError{Err: ErrFailed, After: l.server.backend.RetryAfter}
		case timedOut:
			err = context.DeadlineExceeded
		default:
			err = ErrFailed
		}
		l.calls[c.id] <- err
		l.free, l.calls[c.id] = append(l.free, c.id), nil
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
