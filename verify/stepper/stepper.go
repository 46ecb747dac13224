// Package stepper runs goroutines one step at a time, in an order chosen from a seed.
//
// A step ends at a [Point]. The packages below this one stand in for sync and sync/atomic,
// and put a Point at every operation. Channels and timers need no stand-in: in a synctest
// bubble, the stepper can tell when all that a step set in motion has come to rest.
package stepper

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

const (
	maxSteps = 1 << 20

	// Every fairSteps, all get new priorities. Otherwise a goroutine that spins until another
	// has taken a step could outrank it for ever, which no real scheduler allows.
	fairSteps = 1 << 13
)

// A stop is a goroutine at a Point.
type stop struct {
	resume   chan struct{}
	enabled  func() bool
	priority float64
}

var (
	stepping atomic.Bool
	mu       sync.Mutex
	arrived  []*stop
)

// Point waits until the stepper picks this goroutine. If enabled is not nil, it is picked
// only while that returns true.
func Point(enabled func() bool) {
	if !stepping.Load() {
		return
	}
	s := &stop{resume: make(chan struct{}), enabled: enabled}
	mu.Lock()
	arrived = append(arrived, s)
	mu.Unlock()
	<-s.resume
}

// A Trace identifies a schedule.
type Trace struct {
	Steps int
	Hash  uint64
}

// Run steps main, and all that it starts, to the end. Call it in a synctest bubble, with
// GOMAXPROCS at 1 so that a seed repeats its schedule.
//
// If tick is not 0, that much time passes at random moments. It never passes because all
// are asleep: that is reported, or a timer would hide a missed wake-up.
//
// The goroutine with the highest priority runs, and is now and then given a new one. So a
// goroutine may be held at one point for a long time, as races need.
func Run(seed uint64, tick time.Duration, main func()) (trace Trace, err error) {
	if runtime.GOMAXPROCS(0) != 1 {
		return trace, errors.New("GOMAXPROCS must be 1")
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	switchOdds := []int{3, 8, 20, 60}[seed%4]
	stepping.Store(true)
	defer stepping.Store(false)

	var ended atomic.Bool
	go func() {
		defer ended.Store(true)
		main()
	}()

	var stops []*stop
	for priority := rng.Float64(); trace.Steps < maxSteps; trace.Steps++ {
		synctest.Wait()
		mu.Lock()
		// The first to arrive is the one that was resumed, unless it went to sleep.
		for i, s := range arrived {
			if s.priority = priority; i > 0 || rng.IntN(switchOdds) == 0 {
				s.priority = rng.Float64()
			}
		}
		stops, arrived = append(stops, arrived...), nil
		mu.Unlock()
		if trace.Steps%fairSteps == fairSteps-1 {
			for _, s := range stops {
				s.priority = rng.Float64()
			}
		}

		i := pick(stops)
		switch {
		case len(stops) == 0 && ended.Load():
			return trace, nil
		case i < 0:
			return trace, errors.New("every goroutine is asleep: a wake-up was missed")
		case tick > 0 && rng.IntN(40) == 0:
			time.Sleep(tick)
			i = len(stops)
		default:
			priority = stops[i].priority
			close(stops[i].resume)
			stops = slices.Delete(stops, i, i+1)
		}
		trace.Hash = (trace.Hash ^ uint64(i+1)) * 1099511628211
	}
	return trace, errors.New("no end in sight: a goroutine is spinning")
}

func pick(stops []*stop) int {
	best := -1
	for i, s := range stops {
		if (s.enabled == nil || s.enabled()) && (best < 0 || s.priority > stops[best].priority) {
			best = i
		}
	}
	return best
}
