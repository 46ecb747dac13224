// Package rate spaces the starts of a pool's tasks: by a user's limiter, by a tuner's pace, or both. A [Tariff]
// does so by their costs.
//
// The limiter is asked for a token only when a task could start on it, since asking further ahead would
// save up a burst that the limiter never allowed. Several may ask at once: timers oversleep, and one alone
// would fall far short of a high rate.
//
// The engine's lock guards a [Throttle]. The methods of an [Ask] that call the limiter are without it.
package rate

import (
	"context"
	"reflect"
	"time"
)

const (
	maxAsks    = 64
	quickGrant = 20 * time.Millisecond

	// paceSlack is how far starts may fall behind the pace and still catch up.
	paceSlack = 5 * time.Millisecond
)

// A Limiter paces the starts of tasks.
type Limiter interface {
	Wait(ctx context.Context) error
}

// An Allower is a limiter that can say at once whether a task may start.
type Allower interface{ Allow() bool }

// A Throttle holds the tokens of one pool. The zero Throttle has no limiter and no pace.
type Throttle struct {
	limiter Limiter // or nil
	allower Allower // the same, if it is one
	tokens  int
	asks    int // under way
	backOff time.Duration
	ctx     context.Context
	cancel  context.CancelFunc // of those, or nil

	// The most asks at once. It grows only while tokens come quickly, since a slow limiter gains nothing
	// by it, and may lose the tokens of asks that are cancelled.
	window  int
	granted int           // since the window was last reviewed,
	since   time.Duration // which was then

	interval time.Duration // of the pace, or 0
	due      time.Duration // when the next start may be
}

// New returns a Throttle that asks limiter.
//
// It trusts the Allow method of one type alone. Another may have it only by embedding that type, and mean
// more by its own Wait. With Allow, a worker needs neither the lock nor another goroutine between two
// tasks, which spares a flood under a generous rate a sleep for each.
func New(limiter Limiter) *Throttle {
	t := &Throttle{limiter: limiter, window: 1}
	if of := reflect.TypeOf(limiter); of.Kind() == reflect.Pointer && of.Elem().PkgPath() == "golang.org/x/time/rate" {
		t.allower, _ = limiter.(Allower)
	}
	return t
}

// Allower returns whom a worker may ask between two tasks, or nil. The Throttle may be nil.
func (t *Throttle) Allower() Allower {
	if t == nil {
		return nil
	}
	return t.allower
}

// LetsPop reports whether a worker may start a task without the lock, if the Allower agrees. The Throttle
// may be nil.
func (t *Throttle) LetsPop() bool { return t == nil || t.allower != nil && t.interval == 0 }

// Idle reports whether t has neither a limiter nor a pace.
func (t *Throttle) Idle() bool { return t.limiter == nil && t.interval == 0 }

// SetPace lets so many tasks start in a second, or any number if that is 0. It reports whether that is a change.
func (t *Throttle) SetPace(perSecond float64) (changed bool) {
	var interval time.Duration
	if perSecond > 0 {
		interval = time.Duration(min(float64(time.Second)/perSecond, float64(time.Hour)))
	}
	changed = interval != t.interval
	if t.interval > 0 {
		t.due += interval - t.interval
	}
	t.interval = interval
	return changed
}

// Paced returns when the pace lets the next task start, and whether there is a pace.
func (t *Throttle) Paced() (due time.Duration, ok bool) { return t.due, t.interval > 0 }

// LacksToken reports whether the limiter has yet to allow the next start. The Throttle may be nil.
func (t *Throttle) LacksToken() bool { return t != nil && t.limiter != nil && t.tokens == 0 }

// Asking tells t how many tasks are queued, and how many of them could start. It reports whether they
// have to wait for the asks that are under way.
func (t *Throttle) Asking(queued, startable int) bool {
	t.tokens = min(t.tokens, queued)
	if queued == 0 && t.asks > 0 && t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
	return t.tokens == 0 && t.asks >= max(min(queued, startable, t.window), 1)
}

// Use notes the start of a task.
func (t *Throttle) Use(now func() time.Duration) {
	if t.limiter != nil {
		t.tokens--
	}
	if t.interval > 0 {
		t.due = max(t.due, now()-paceSlack) + t.interval
	}
}

// AddToken keeps a token that has been had from the limiter, and not used.
func (t *Throttle) AddToken() { t.tokens++ }
