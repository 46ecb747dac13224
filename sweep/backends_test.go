package sweep_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

// The backends here run on synctest's clock.

const service = 10 * time.Millisecond

var errBusy = errors.New("busy")

type task = func(context.Context) error

// dice are a backend's source of chance.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func newDice(seed int) *dice { return &dice{random: rand.New(rand.NewPCG(uint64(seed), 15))} }

func (d *dice) roll(f func(*rand.Rand) float64) float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return f(d.random)
}

func (d *dice) between(low, high float64) float64 {
	return low + (high-low)*d.roll((*rand.Rand).Float64)
}

// A pace gives the time of the next task.
type pace func() time.Duration

func scaled(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

func exactly(d time.Duration) pace { return func() time.Duration { return d } }

func (d *dice) exponential(mean time.Duration) pace {
	return func() time.Duration { return scaled(mean, d.roll((*rand.Rand).ExpFloat64)) }
}

// around is within a fifth of mean.
func (d *dice) around(mean time.Duration) pace {
	return func() time.Duration { return scaled(mean, d.between(0.8, 1.2)) }
}

// drifting makes p swing by 30% each way, over one to four minutes.
func (d *dice) drifting(p pace) pace {
	start, period, phase := time.Now(), d.between(60, 240), d.between(0, 1)
	return func() time.Duration {
		return scaled(p(), 1+0.3*math.Sin(2*math.Pi*(phase+time.Since(start).Seconds()/period)))
	}
}

// noisy changes the speed of p by a standard deviation of 25% each second, so that the rounds of
// a size vary by 20% or more.
func (d *dice) noisy(p pace) pace {
	seed := uint64(d.between(0, 1e9))
	return func() time.Duration {
		return scaled(p(), math.Exp(0.25*rand.New(rand.NewPCG(seed, uint64(time.Now().Unix()))).NormFloat64()))
	}
}

// slots serves n tasks at a time. The rest wait.
func slots(n int, p pace) task {
	busy := make(chan struct{}, n)
	return func(context.Context) error {
		busy <- struct{}{}
		time.Sleep(p())
		<-busy
		return nil
	}
}

// loaded is a backend whose time and outcome depend on the tasks in flight.
func loaded(serve func(inFlight int) (time.Duration, error)) task {
	var inFlight atomic.Int64
	return func(context.Context) error {
		took, err := serve(int(inFlight.Add(1)))
		time.Sleep(took)
		inFlight.Add(-1)
		return err
	}
}

// curved is slower by a factor that depends on the tasks in flight. It comes with its knee among
// the sizes up to most.
func curved(p pace, most int, slowdown func(n float64) float64) (_ task, knee int) {
	throughput := func(n int) float64 { return float64(n) / slowdown(float64(n)) }
	best := 0.0
	for n := 1; n <= most; n++ {
		best = max(best, throughput(n))
	}
	for knee = 1; throughput(knee) < 0.95*best; {
		knee++
	}
	return loaded(func(n int) (time.Duration, error) { return scaled(p(), slowdown(float64(n))), nil }), knee
}

// flaky makes a share of the tasks fail, whatever the load.
func (d *dice) flaky(share float64, next task) task {
	return func(ctx context.Context) error {
		if err := next(ctx); err != nil || d.between(0, 1) >= share {
			return err
		}
		return errBusy
	}
}

// A bucket is a quota with an allowance for bursts.
type bucket struct {
	mu                  sync.Mutex
	rate, burst, tokens float64
	filled              time.Time
}

func newBucket(rate, burst float64) *bucket {
	return &bucket{rate: rate, burst: burst, tokens: burst, filled: time.Now()}
}

// take returns how long it is until there is a token. It takes one if that is now, or if it may
// borrow.
func (b *bucket) take(borrow bool) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens, b.filled = min(b.tokens+b.rate*time.Since(b.filled).Seconds(), b.burst), time.Now()
	wait := scaled(time.Second, max(1-b.tokens, 0)/b.rate)
	if wait == 0 || borrow {
		b.tokens--
	}
	return wait
}

var errThrottled = workpool.Throttled(errBusy, 0)

// capped serves n tasks at a time, and refuses the rest at once.
func capped(n int, p pace) task {
	busy := make(chan struct{}, n)
	return func(context.Context) error {
		select {
		case busy <- struct{}{}:
			time.Sleep(p())
			<-busy
			return nil
		default:
			time.Sleep(service / 100)
			return errThrottled
		}
	}
}

// refusing quickly fails what exceeds the quota.
func (b *bucket) refusing(refusal error, next task) task {
	return func(ctx context.Context) error {
		if b.take(false) > 0 {
			time.Sleep(service)
			return refusal
		}
		return next(ctx)
	}
}

// delaying makes what exceeds the quota wait.
func (b *bucket) delaying(next task) task {
	return func(ctx context.Context) error {
		time.Sleep(b.take(true))
		return next(ctx)
	}
}

// windowed allows so many tasks in each window of the clock.
func windowed(allowed int, window time.Duration, next task) task {
	var mu sync.Mutex
	used := map[time.Time]int{}
	return func(ctx context.Context) error {
		now := time.Now().Truncate(window)
		mu.Lock()
		used[now]++
		over := used[now] > allowed
		mu.Unlock()
		if over {
			time.Sleep(window / 100)
			return errThrottled
		}
		return next(ctx)
	}
}
