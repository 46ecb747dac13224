// Package sim holds the scenarios by which the tuner is judged, their score,
// and two ways to play them: [Run] simulates a pool in virtual time from a
// seed, and [Live] serves the tasks of a real one.
package sim

import (
	"cmp"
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

// An Opener makes the Controller of one pool.
type Opener func(ceiling int) Controller

// Tuned is the Opener of tuners.
func Tuned(ceiling int) Controller { return tune.New(1, ceiling) }

// Fixed returns the Opener of controllers that keep one limit. Their pools shed calls as those of a tuner
// do when it does not know the run time.
func Fixed(limit int) Opener { return func(int) Controller { return fixed(limit) } }

type fixed int

func (f fixed) Decision() tune.Decision {
	return tune.Decision{Limit: int(f), Next: 100 * time.Millisecond, Reason: tune.Hold}
}

func (f fixed) Step(tune.Sample) tune.Decision { return f.Decision() }

// A Result is the record of one Run.
type Result struct {
	Outcomes []Outcome // for each phase, of all pools together; limits are the first pool's
	Traces   [][]Point // for each pool
}

// A Point describes a pool over the interval between two samples.
type Point struct {
	At         time.Duration // the end of the interval
	Decision   tune.Decision // that was in force
	Running    float64       // on average
	Throughput float64       // successes per second
}

// Run plays sc. Each pool without a fixed size gets a controller from open. The same
// arguments give the same Result.
func Run(sc Scenario, seed uint64, open Opener) Result {
	w := world{Scenario: sc, server: newServer(sc, seed), rng: rand.New(rand.NewPCG(seed, 2))}
	for _, m := range w.server.members {
		c := open(sc.Ceiling)
		if m.Fixed > 0 {
			c = fixed(m.Fixed)
		}
		w.pools = append(w.pools, &pool{Member: m, controller: c, decision: c.Decision(), sampleAt: never, wakeAt: never, traced: !sc.Untraced})
	}
	var r Result
	for _, p := range sc.Phases {
		r.Outcomes = append(r.Outcomes, w.play(p))
	}
	for i, seen := range w.server.books.seen() {
		r.Outcomes[i].Seen = seen
	}
	for _, p := range w.pools {
		r.Traces = append(r.Traces, p.trace)
	}
	return r
}

// A world is the state of one Run.
type world struct {
	Scenario
	server *server
	pools  []*pool
	rng    *rand.Rand

	outcome Outcome
	waits   []time.Duration
}

func (w *world) play(phase Phase) Outcome {
	now := w.server.now
	for _, p := range w.pools {
		p.count(now)
		p.load, p.endless, p.submitAt, p.burstAt = cmp.Or(p.Load, phase.Load), false, max(now, p.Start), never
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
			if next := min(p.sampleAt, p.submitAt, p.wakeAt); next < at {
				at, who = next, i
			}
		}
		switch c, ok := w.server.run(at); {
		case ok:
			w.finish(c, w.server.now)
		case who >= 0:
			w.attend(who, at)
		default:
			return
		}
	}
}

func (w *world) finish(c call, now time.Duration) {
	p := w.pools[c.member]
	p.count(now)
	p.running--
	switch c.result {
	case succeeded:
		p.sample.Succeeded++
	case throttled:
		p.sample.Throttled++
	case timedOut:
		p.sample.TimedOut++
	default:
		p.sample.Failed++
	}
	p.call(now)
	if p.burstAt != never && p.idle() {
		w.outcome.Bursts = append(w.outcome.Bursts, now-p.burstAt)
		p.burstAt, p.submitAt = never, now+p.load.Gap
	}
	w.dispatch(int(c.member), now)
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
	case now >= p.Stop:
		p.endless = false
	case p.load.Rate > 0:
		p.queue.push(now)
		p.submitAt = now + time.Duration(w.rng.ExpFloat64()/p.load.Rate*float64(time.Second))
	case p.load.Burst > 0:
		for range p.load.Burst {
			p.queue.push(now)
		}
		p.burstAt = now
	case p.load.Callers > 0:
		p.call(now)
	default:
		p.endless, p.submitAt = true, p.Stop
	}
}

// dispatch starts as many of the i'th pool's tasks as it may.
func (w *world) dispatch(i int, now time.Duration) {
	p := w.pools[i]
	p.allowed, p.wakeAt = min(p.allowed, p.decision.Limit), never
	for p.shed(now); p.running < p.decision.Limit && p.queued() > 0 && p.mayStart(now, w.StartEvery); p.shed(now) {
		began, deadline := now, never
		if p.queue.len() > 0 {
			if at := p.queue.pop(); p.load.Rate > 0 {
				began, w.waits = at, append(w.waits, now-at)
			}
		}
		if p.load.Timeout > 0 {
			deadline = began + p.load.Timeout
		}
		p.running++
		w.server.arrive(call{member: int16(i)}, deadline)
	}
}
