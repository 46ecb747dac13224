package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// A Case is a service that starts cold, drawn at random. It shows whether the tuner holds at sizes
// and times that nobody chose.
type Case struct {
	Scenario
	capacity, replicas int
}

// Draw returns the case with the given seed. The knee, the task time, the time-out, the number of
// replicas and the load are independent, and each is even on a logarithmic scale.
func Draw(seed uint64) Case {
	rng := rand.New(rand.NewPCG(seed, 4))
	between := func(lo, hi float64) float64 { return lo * math.Pow(hi/lo, rng.Float64()) }
	capacity, replicas := int(between(2, 501)), int(between(1, 33))
	task := time.Duration(between(2e6, 30e9))
	load := Load{Timeout: time.Duration(between(3, 50) * float64(task))}
	demand := "backlog"
	if times := between(0.3, 3); rng.IntN(2) == 0 {
		load.Rate = times * float64(capacity) / task.Seconds() / float64(replicas)
		demand = fmt.Sprintf("%.1fx", times)
	}
	b, kind := drawBackend(rng, capacity, LogNormal(task, between(0.25, 1)))

	name := fmt.Sprintf("%s knee=%d task=%.3gs timeout=%.0f replicas=%d %s",
		kind, capacity, task.Seconds(), float64(load.Timeout)/float64(task), replicas, demand)
	sc := single(name, Phase{Backend: b, Load: load, Hold: max(2*time.Minute, 100*task)})
	sc.Fleet = replicasWithin(replicas, 100*ms, 5*time.Second)
	sc.Untraced = true
	return Case{sc, capacity, replicas}
}

func drawBackend(rng *rand.Rand, capacity int, service Service) (b Backend, kind string) {
	shared, degrading := sharing(capacity, service.Mean, 1), sharing(capacity, service.Mean, 1.5)
	shared.Service, degrading.Service = service, service
	b = Backend{Service: service, Capacity: capacity}
	if rng.IntN(2) == 0 {
		b = shared
	}
	switch rng.IntN(4) {
	case 0:
		return b, "queues"
	case 1:
		return degrading, "degrades"
	case 2:
		return Backend{Service: service, Capacity: capacity, RejectAfter: service.Mean / 20, Throttles: true}, "refuses"
	}
	b.Finishes = true
	return b, "finishes"
}

// Tasks returns about how many tasks one run of c takes.
func (c Case) Tasks() float64 {
	p := c.Phases[0]
	return max(float64(c.capacity)/p.Backend.Service.Mean.Seconds(), p.Load.Rate*float64(c.replicas)) * p.Hold.Seconds()
}

// Goodput returns the successes per second of c under the controllers of open.
func (c Case) Goodput(seed uint64, open Opener) float64 {
	return Run(c.Scenario, seed, open).Outcomes[0].Throughput
}

// BestFixed returns the highest goodput that the replicas get with one fixed limit. It tries those
// from half of an even share of the knee to four times that share, and the ceiling if the load is light.
func (c Case) BestFixed(seed uint64) float64 {
	// A fixed limit has nothing to learn, so a long run can be cut short.
	p := c.Phases[0]
	if c.Tasks() > 50_000 {
		p.Hold = min(p.Hold, max(100*p.Backend.Service.Mean, time.Duration(50_000/c.Tasks()*float64(p.Hold))))
		c.Fleet = replicasWithin(c.replicas, 1, 1)
	}
	c.Phases = []Phase{p}

	var best float64
	var last int
	for _, times := range []float64{0.5, 0.85, 1, 1.15, 1.4, 2, 4} {
		if limit := int(math.Ceil(times * float64(c.capacity) / float64(c.replicas))); limit > last {
			best, last = max(best, c.Goodput(seed, Fixed(limit))), limit
		}
	}
	if p.Load.Rate > 0 && p.Load.Rate*float64(c.replicas)*p.Backend.Service.Mean.Seconds() < float64(c.capacity) {
		best = max(best, c.Goodput(seed, Fixed(c.Ceiling)))
	}
	return best
}
