package sim

import "time"

// A Quota allows Rate calls a second: from a bucket that holds Burst tokens, or if
// Window is set, so many in each fixed window.
type Quota struct {
	Rate, Burst float64
	Window      time.Duration
}

// tokens is the state of a Quota.
type tokens struct {
	used float64
	at   time.Duration
}

// take reports whether q allows a call now, and if so counts it.
func (t *tokens) take(q Quota, now time.Duration) bool {
	most := q.Burst
	switch {
	case q.Rate == 0:
		return true
	case q.Window == 0:
		t.used = max(t.used-q.Rate*(now-t.at).Seconds(), 0)
	default:
		if most = q.Rate * q.Window.Seconds(); now/q.Window != t.at/q.Window {
			t.used = 0
		}
	}
	t.at = now
	if t.used+1 > most {
		return false
	}
	t.used++
	return true
}
