package sim

import (
	"time"

	"github.com/workpool/workpool/internal/tune"
)

// A pool is the model of a worker pool: a queue, a limit, and the counters
// from which samples are taken.
type pool struct {
	controller Controller
	decision   tune.Decision

	endless bool                // there is always more to start
	queue   fifo[time.Duration] // when each queued task was submitted
	running int

	submitAt time.Duration // when the load next submits
	startAt  time.Duration // running may not exceed allowed before this
	allowed  int
	burstAt  time.Duration // when the current burst came, or never

	sampleAt  time.Duration // never while the pool is idle
	sampledAt time.Duration
	countedAt time.Duration
	sample    tune.Sample
	busy      float64 // the integral of running since sampledAt, in nanoseconds

	trace []Point
}

func (p *pool) queued() int {
	if p.endless {
		return 1 << 20
	}
	return p.queue.len()
}

func (p *pool) idle() bool { return p.running == 0 && p.queued() == 0 }

// count brings the integrals up to now. It must precede any change of state.
func (p *pool) count(now time.Duration) {
	dt := now - p.countedAt
	p.countedAt = now
	p.busy += float64(dt) * float64(p.running)
	if p.running >= p.decision.Limit && p.queued() > 0 {
		p.sample.Bound += dt
	}
}

// wake starts sampling again, if idleness had stopped it.
func (p *pool) wake(now time.Duration) {
	if p.sampleAt == never {
		p.sample, p.busy = tune.Sample{Resumed: true}, 0
		p.sampledAt, p.sampleAt = now, now+p.decision.Next
	}
}

// step takes a sample and applies the controller's decision.
func (p *pool) step(now time.Duration, weight uint64) {
	s := p.sample
	s.Elapsed = now - p.sampledAt
	s.MeanRunning = p.busy / float64(s.Elapsed)
	s.Running, s.Queued = p.running, p.queued()
	rate := float64(s.Succeeded) / s.Elapsed.Seconds()
	s.Succeeded *= weight
	s.Failed *= weight

	limit := p.decision.Limit
	reason := p.decision.Reason
	p.decision = p.controller.Step(s)
	p.trace = append(p.trace, Point{now, limit, reason, s.MeanRunning, rate})

	p.sample, p.busy = tune.Sample{}, 0
	p.sampledAt, p.sampleAt = now, now+p.decision.Next
	if p.idle() {
		p.sampleAt = never
	}
}
