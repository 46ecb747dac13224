package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// A Backend describes what the tasks of a pool call.
type Backend struct {
	Service Service

	// Capacity is how many calls are served at a time, or 0 for any number.
	// The rest wait their turn, or are refused after RejectAfter if that is set.
	Capacity    int
	RejectAfter time.Duration

	// Quota, if it has a rate, refuses the calls that exceed it, after RejectAfter.
	Quota Quota

	// Throttles makes a refusal say that it is one, and name RetryAfter.
	Throttles  bool
	RetryAfter time.Duration

	// RefusalRate is the share of calls that are refused whatever the load.
	RefusalRate float64

	// Slowdown, if set, is how many times slower every call in service
	// proceeds while there are n of them.
	Slowdown func(n int) float64

	// Noise is the standard deviation of the logarithm of the backend's speed,
	// which wanders around a mean of 1 with a memory of a fifth of a second.
	// It moves only as calls end, so it suits calls much shorter than that.
	Noise float64

	// ErrorRate is the share of calls that fail whatever the load: at random, or in
	// runs of ErrorRun. They are served first, unless ErrorAfter is set.
	ErrorRate  float64
	ErrorRun   int
	ErrorAfter time.Duration

	// Finishes makes it go on with a call whose caller has timed out.
	Finishes bool

	Stalled           bool          // no call makes progress
	Pause, PauseEvery time.Duration // nor for so long, so often

	// Parents, if set, makes calls come in alternating runs of that many
	// parents and that many children. A parent ends when a child has.
	Parents int
}

// Throughput returns the expected successes per second with n calls always in
// flight. It does not account for Parents.
func (b Backend) Throughput(n int) float64 {
	if b.Stalled {
		return 0
	}
	serving, good := float64(n), 1-b.ErrorRate
	if b.ErrorAfter > 0 {
		served := good * b.Service.Mean.Seconds()
		serving, good = serving*served/(served+b.ErrorRate*b.ErrorAfter.Seconds()), 1
	}
	if b.Capacity > 0 {
		n, serving = min(n, b.Capacity), min(serving, float64(b.Capacity))
	}
	rate := serving * b.speed(n) / b.Service.Mean.Seconds()
	if b.Quota.Rate > 0 {
		rate = min(rate, b.Quota.Rate)
	}
	if b.Pause > 0 {
		rate *= 1 - b.Pause.Seconds()/b.PauseEvery.Seconds()
	}
	return rate * good
}

// Best returns the highest throughput of any fixed size up to ceiling, and the
// knee: the smallest size that reaches 95% of it.
func (b Backend) Best(ceiling int) (throughput float64, knee int) {
	// No backend here gains from more, and a ceiling may be math.MaxInt.
	ceiling = min(ceiling, 1<<14)
	for n := 1; n <= ceiling; n++ {
		throughput = max(throughput, b.Throughput(n))
	}
	// The slack keeps rounding from moving a knee that lies exactly at 95%.
	for knee = 1; b.Throughput(knee) < (0.95-1e-9)*throughput; {
		knee++
	}
	return throughput, knee
}

func (b *Backend) speed(n int) float64 {
	switch {
	case b.Stalled:
		return 0
	case b.Slowdown == nil || n == 0:
		return 1
	}
	return 1 / b.Slowdown(n)
}

// A Service is a distribution of service times.
type Service struct {
	Mean time.Duration
	draw func(*rand.Rand) float64 // in units of Mean
}

// Exponential returns memoryless service times.
func Exponential(mean time.Duration) Service {
	return Service{mean, (*rand.Rand).ExpFloat64}
}

// Constant returns service times that are all d.
func Constant(d time.Duration) Service {
	return Service{d, func(*rand.Rand) float64 { return 1 }}
}

// LogNormal returns heavy-tailed service times whose logarithms have the
// standard deviation sigma.
func LogNormal(mean time.Duration, sigma float64) Service {
	return Service{mean, func(r *rand.Rand) float64 {
		return math.Exp(sigma*r.NormFloat64() - sigma*sigma/2)
	}}
}

// Mix returns service times drawn from rare with probability p, and otherwise
// from common.
func Mix(common, rare Service, p float64) Service {
	mean := (1-p)*float64(common.Mean) + p*float64(rare.Mean)
	return Service{time.Duration(math.Round(mean)), func(r *rand.Rand) float64 {
		s := common
		if r.Float64() < p {
			s = rare
		}
		return s.draw(r) * float64(s.Mean) / mean
	}}
}
