package cluster

import (
	"math"
	"testing"
	"time"
)

func TestWindow(t *testing.T) {
	const open = maxWindow
	for name, c := range map[string]struct {
		window              window
		free, fetched, want int
	}{
		"slow tasks: the free places and one": {window{ceiling: open}, 3, 0, 4},
		"slow tasks: nothing more when full":  {window{ceiling: open}, 0, 1, 0},
		"steady: a quarter of a period":       {window{ceiling: open, last: usage{starts: 160}}, 0, 0, 40},
		"steady: a small shortfall adds up":   {window{ceiling: open, last: usage{starts: 160}}, 0, 21, 0},
		"starved: a whole period":             {window{ceiling: open, last: usage{160, true}}, 0, 0, 160},
		"starved at a high rate: the most":    {window{ceiling: open, current: usage{highRate, true}}, 0, 0, maxAhead},
		"unproven: only up to the ceiling":    {window{ceiling: 2, last: usage{160, true}}, 1000, 0, 2},
		"stalled and full: nothing":           {window{}, 0, 0, 0},
		"stalled with places free: a probe":   {window{}, 1000, 0, 1},
		"a limit of MaxInt does not overflow": {window{ceiling: 8}, math.MaxInt, 0, 8},
	} {
		if got := c.window.shortfall(c.free, c.fetched); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestWindowForgetsARateThatHasEnded(t *testing.T) {
	now := time.Now()
	w := window{ceiling: maxWindow, current: usage{1000, true}, since: now}
	w.advance(now.Add(period))
	w.advance(now.Add(2 * period))
	if got := w.shortfall(0, 0); got != 1 {
		t.Errorf("got %d, want 1", got)
	}
}

func TestBackoffDoublesUpToItsLongest(t *testing.T) {
	b := backoff{time.Second, 5 * time.Second}
	for n, want := range map[int]time.Duration{0: time.Second, 2: 4 * time.Second, 3: 5 * time.Second, math.MaxInt: 5 * time.Second} {
		if got := b.pause(n); got > want || got < want*3/4 {
			t.Errorf("pause %d is %v, want up to a quarter under %v", n, got, want)
		}
	}
}
