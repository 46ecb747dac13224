// Package sim holds the scenarios by which the tuner is judged, their score,
// and two ways to play them: [Run] simulates a pool in virtual time from a
// seed, and [Live] serves the tasks of a real one.
package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/workpool/workpool/internal/tune"
)

// A Controller sets the limit of a simulated pool. A [*tune.Tuner] is one.
type Controller interface {
	// Decision returns the decision that the pool starts with.
	Decision() tune.Decision
	Step(tune.Sample) tune.Decision
}

// Fixed is the Controller that keeps one limit.
type Fixed int

// Decision returns the limit, and an interval that suits a plot.
func (f Fixed) Decision() tune.Decision {
	return tune.Decision{Limit: int(f), Next: 100 * time.Millisecond, Reason: tune.Hold}
}

// Step ignores the sample.
func (f Fixed) Step(tune.Sample) tune.Decision { return f.Decision() }

// A Result is the record of one Run.
type Result struct {
	Outcomes []Outcome // for each phase, of all pools together; limits are the first pool's
	Traces   [][]Point // for each pool
}

// A Point describes a pool over the interval between two samples.
type Point struct {
	At         time.Duration // the end of the interval
	Limit      int
	Reason     tune.Reason
	Running    float64 // on average
	Throughput float64 // successes per second
}

// Run plays sc with a pool for each controller. The pools share the backend,
// and each gets the whole load. The same arguments give the same Result.
func Run(sc Scenario, seed uint64, controllers ...Controller) Result {
	w := world{Scenario: sc, server: newServer(sc, seed), rng: rand.New(rand.NewPCG(seed, 2))}
	for _, c := range controllers {
		w.pools = append(w.pools, &pool{controller: c, decision: c.Decision(), sampleAt: never})
	}
	var r Result
	for _, p := range sc.Phases {
		r.Outcomes = append(r.Outcomes, w.play(p))
	}
	for i, o := range w.server.outcomes() {
		r.Outcomes[i].Throughput, r.Outcomes[i].Running = o.Throughput, o.Running
	}
	for _, p := range w.pools {
		r.Traces = append(r.Traces, p.trace)
	}
	return r
}

// A world is the state of one Run. A call is named by the index of its pool.
type world struct {
	Scenario
	server *server
	pools  []*pool
	rng    *rand.Rand

	load    Load
	outcome Outcome
	waits   []time.Duration
}

func (w *world) play(phase Phase) Outcome {
	now := w.server.now
	w.load = phase.Load
	for _, p := range w.pools {
		p.count(now)
		p.endless, p.submitAt, p.burstAt = false, now, never
	}
	w.runUntil(now + phase.Settle)

	limit := w.pools[0].decision.Limit
	w.outcome, w.waits = Outcome{FirstLimit: limit, MaxLimit: limit}, w.waits[:0]
	w.runUntil(now + phase.Settle + phase.Hold)

	if len(w.waits) > 0 {
		slices.Sort(w.waits)
		w.outcome.WaitP99 = w.waits[len(w.waits)*99/100]
	}
	return w.outcome
}

func (w *world) runUntil(end time.Duration) {
	for {
		at, who := end, -1
		for i, p := range w.pools {
			next := min(p.sampleAt, p.submitAt)
			if p.startAt > w.server.now {
				next = min(next, p.startAt)
			}
			if next < at {
				at, who = next, i
			}
		}
		switch e, ok := w.server.run(at); {
		case ok:
			w.finish(e)
		case who >= 0:
			w.attend(who, at)
		default:
			return
		}
	}
}

func (w *world) finish(e exit) {
	p := w.pools[e.call]
	p.count(e.at)
	p.running--
	if e.ok {
		p.sample.Succeeded++
	} else {
		p.sample.Failed++
	}
	w.call(p, e.at)
	if p.burstAt != never && p.idle() {
		w.outcome.Bursts = append(w.outcome.Bursts, e.at-p.burstAt)
		p.burstAt, p.submitAt = never, e.at+w.load.Gap
	}
	w.dispatch(e.call, e.at)
}

// attend does what is due now in the i'th pool.
func (w *world) attend(i int, now time.Duration) {
	p := w.pools[i]
	p.count(now)
	if now == p.submitAt {
		w.submit(p, now)
	}
	if now == p.sampleAt {
		p.step(now, max(w.Weight, 1))
		if w.Late > 0 && p.sampleAt != never {
			p.sampleAt += time.Duration(w.rng.Int64N(int64(w.Late)))
		}
		w.outcome.MaxLimit = max(w.outcome.MaxLimit, w.pools[0].decision.Limit)
	}
	w.dispatch(i, now)
}

func (w *world) submit(p *pool, now time.Duration) {
	p.wake(now)
	p.submitAt = never
	switch {
	case w.load.Rate > 0:
		p.queue.push(now)
		p.submitAt = now + time.Duration(w.rng.ExpFloat64()/w.load.Rate*float64(time.Second))
	case w.load.Burst > 0:
		for range w.load.Burst {
			p.queue.push(now)
		}
		p.burstAt = now
	case w.load.Callers > 0:
		w.call(p, now)
	default:
		p.endless = true
	}
}

// call submits a task for each caller that has none.
func (w *world) call(p *pool, now time.Duration) {
	for p.running+p.queue.len() < w.load.Callers {
		p.queue.push(now)
	}
}

// dispatch starts as many of the i'th pool's tasks as it may.
func (w *world) dispatch(i int, now time.Duration) {
	p := w.pools[i]
	p.allowed = min(p.allowed, p.decision.Limit)
	for p.running < p.decision.Limit && p.queued() > 0 {
		if w.StartEvery > 0 && p.running >= p.allowed {
			if now < p.startAt {
				return
			}
			p.allowed, p.startAt = p.running+1, now+w.StartEvery
		}
		if p.queue.len() > 0 {
			if wait := now - p.queue.pop(); w.load.Rate > 0 {
				w.waits = append(w.waits, wait)
			}
		}
		p.running++
		w.server.arrive(i)
	}
}
