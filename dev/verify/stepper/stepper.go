// Package stepper runs goroutines one step at a time, in an order chosen from a seed.
//
// A step ends at a [Point]. The packages below this one stand in for sync and sync/atomic,
// and put a Point at every operation. Channels and timers need no stand-in: in a synctest
// bubble, the stepper can tell when all that a step set in motion has come to rest.
package stepper

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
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
	last     bool          // it is picked only when no other can be
	elapse   time.Duration // passes when it is picked
}

var (
	stepping atomic.Bool

	mu       sync.Mutex
	arrived  []*stop
	failure  error
	cleanups []func()
)

// Point waits until the stepper picks this goroutine. If enabled is not nil, it is picked
// only while that returns true.
func Point(enabled func() bool) { wait(&stop{enabled: enabled}) }

// Settle waits until every other goroutine is asleep or has ended.
func Settle() { wait(&stop{last: true}) }

// Elapse has d pass. The timers that are due fire, and then take their steps like any goroutine.
func Elapse(d time.Duration) { wait(&stop{elapse: d}) }

func wait(s *stop) {
	if !stepping.Load() {
		return
	}
	s.resume = make(chan struct{})
	mu.Lock()
	arrived = append(arrived, s)
	mu.Unlock()
	<-s.resume
}

// Fail ends the run with err after this step. A panic would not do, since the pool recovers from those.
func Fail(err error) {
	mu.Lock()
	defer mu.Unlock()
	if failure == nil {
		failure = fmt.Errorf("%w\n%s", err, debug.Stack())
	}
}

// AddCleanup stands in for runtime.AddCleanup, whose cleanups would run outside the bubble, and at
// moments that no seed repeats. Here ptr stays alive until the run has ended, and then cleanup is called.
func AddCleanup[T, S any](ptr *T, cleanup func(S), arg S) {
	mu.Lock()
	defer mu.Unlock()
	cleanups = append(cleanups, func() {
		cleanup(arg)
		runtime.KeepAlive(ptr)
	})
}

func runCleanups() {
	stepping.Store(false)
	for _, cleanup := range cleanups {
		cleanup()
	}
	cleanups = nil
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
			s.priority = priority
			if i > 0 || rng.IntN(switchOdds) == 0 {
				s.priority = rng.Float64()
			}
		}
		stops, arrived = append(stops, arrived...), nil
		err, failure = failure, nil
		mu.Unlock()
		if trace.Steps%fairSteps == fairSteps-1 {
			for _, s := range stops {
				s.priority = rng.Float64()
			}
		}

		i := pick(stops)
		switch {
		case err != nil:
			return trace, err
		case len(stops) == 0 && ended.Load():
			runCleanups()
			return trace, nil
		case i < 0:
			return trace, errors.New("every goroutine is asleep: a wake-up was missed")
		case tick > 0 && rng.IntN(40) == 0:
			time.Sleep(tick)
			i = len(stops)
		default:
			time.Sleep(stops[i].elapse)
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
		if (s.enabled == nil || s.enabled()) && (best < 0 || s.outranks(stops[best])) {
			best = i
		}
	}
	return best
}

func (s *stop) outranks(other *stop) bool {
	if s.last != other.last {
		return other.last
	}
	return s.priority > other.priority
}
