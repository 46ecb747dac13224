package sim

import (
	"time"

	"github.com/workpool/workpool/internal/tune"
)

// paceSlack is how far starts may fall behind the pace and still catch up, as in the engine.
const paceSlack = 5 * time.Millisecond

// A pool is the model of a worker pool: a queue, a limit, and the counters
// from which samples are taken.
type pool struct {
	Member
	controller Controller
	decision   tune.Decision

	load    Load
	endless bool                // there is always more to start
	queue   fifo[time.Duration] // when each queued task was submitted
	running int

	submitAt time.Duration // when the load next submits
	startAt  time.Duration // running may not exceed allowed before this
	allowed  int
	dueAt    time.Duration // when the pace allows the next start
	wakeAt   time.Duration // when to try a start that one of those held back, or never
	burstAt  time.Duration // when the current burst came, or never

	sampleAt  time.Duration // never while the pool is idle
	sampledAt time.Duration
	countedAt time.Duration
	sample    tune.Sample
	busy      float64 // the integral of running since sampledAt, in nanoseconds

	traced bool
	trace  []Point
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
	switch {
	case p.queued() == 0:
	case p.running >= p.decision.Limit:
		p.sample.Bound += dt
	case p.decision.Pace > 0:
		p.sample.Paced += dt
	}
}

// interval returns the time that the pace leaves between two starts.
func (p *pool) interval() time.Duration {
	if p.decision.Pace == 0 {
		return 0
	}
	return time.Duration(float64(time.Second) / p.decision.Pace)
}

// mayStart reports whether a task may start now. If so it counts the start, and if not it sets wakeAt.
func (p *pool) mayStart(now, startEvery time.Duration) bool {
	grows := startEvery > 0 && p.running >= p.allowed
	switch {
	case p.decision.Pace > 0 && now < p.dueAt:
		p.wakeAt = p.dueAt
		return false
	case grows && now < p.startAt:
		p.wakeAt = p.startAt
		return false
	case grows:
		p.allowed, p.startAt = p.running+1, now+startEvery
	}
	p.dueAt = max(p.dueAt, now-paceSlack) + p.interval()
	return true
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
	s.Clock, s.Elapsed = p.Clock+now, now-p.sampledAt
	s.MeanRunning = p.busy / float64(s.Elapsed)
	s.Running, s.Queued = p.running, p.queued()
	s.Urgent = p.load.Rate > 0 && p.load.Timeout > 0 && s.Bound > 0
	rate := float64(s.Succeeded) / s.Elapsed.Seconds()
	s.Succeeded *= weight
	s.Failed *= weight
	s.Throttled *= weight

	before, interval := p.decision, p.interval()
	p.decision = p.controller.Step(s)
	p.dueAt += p.interval() - interval
	if p.traced {
		p.trace = append(p.trace, Point{now, before, s.MeanRunning, rate})
	}

	p.sample, p.busy = tune.Sample{}, 0
	p.sampledAt, p.sampleAt = now, now+p.decision.Next
	if p.idle() {
		p.sampleAt = never
	}
}

// shed drops the arrivals whose deadlines have passed, and turns away those whose turn comes too late.
func (p *pool) shed(now time.Duration) {
	for p.load.Rate > 0 && p.load.Timeout > 0 && p.queue.len() > 0 {
		waited := now - p.queue.front()
		left, latest := p.load.Timeout-waited, p.load.Timeout-(now-p.queue.back())
		switch {
		case left <= 0:
			p.sample.Dropped++
		case p.running < p.decision.Limit && p.decision.TooLate(waited, left, latest):
			p.sample.Rejected++
		default:
			return
		}
		p.queue.pop()
	}
}

// call submits a task for each caller that has none.
func (p *pool) call(now time.Duration) {
	for p.running+p.queue.len() < p.load.Callers {
		p.queue.push(now)
	}
}
