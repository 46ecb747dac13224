package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	never = time.Duration(math.MaxInt64)

	noiseMemory = 200 * time.Millisecond
	noiseStep   = 10 * time.Millisecond
)

// A server plays the backends of a scenario, one phase after another, on a
// clock that its caller moves. Both Run and Live are built on it, so that they
// cannot disagree. Callers name their calls with an int.
//
// Calls in service share one clock of work done, which runs at the backend's
// speed. A call ends at a fixed reading of that clock, so a change of speed
// applies to all of them at once and reorders nothing.
type server struct {
	phases  []Phase
	phase   int
	backend *Backend
	rng     *rand.Rand

	now      time.Duration
	boundary time.Duration // when the phase next starts or stops being scored
	scored   bool
	totals   []total // for each phase

	work, speed float64 // in nanoseconds of service, and those per nanosecond
	noise, gain float64 // a standard normal walk, and its effect on speed
	noiseAt     time.Duration

	arrivals int
	inFlight int
	serving  heap
	waiting  fifo[int]
	parents  fifo[int]
	leaving  fifo[exit] // calls whose end is settled, in order of time
}

// A total is what a backend did in the scored part of a phase.
type total struct {
	succeeded int
	busy      float64 // the integral of calls in flight, in nanoseconds
}

// An exit is the end of a call.
type exit struct {
	at   time.Duration
	call int
	ok   bool
}

func newServer(sc Scenario, seed uint64) *server {
	s := &server{
		phases:   sc.Phases,
		backend:  &sc.Phases[0].Backend,
		rng:      rand.New(rand.NewPCG(seed, 1)),
		boundary: sc.Phases[0].Settle,
		totals:   make([]total, len(sc.Phases)),
		gain:     1,
	}
	s.noise = s.rng.NormFloat64()
	return s
}

// arrive starts a call now.
func (s *server) arrive(call int) {
	b := s.backend
	s.arrivals++
	s.inFlight++
	switch {
	case b.Parents > 0 && (s.arrivals-1)/b.Parents%2 == 0:
		s.parents.push(call)
	case s.hasRoom():
		s.serve(call)
	case b.RejectAfter > 0:
		s.leaving.push(exit{s.now + b.RejectAfter, call, false})
	default:
		s.waiting.push(call)
	}
}

func (s *server) hasRoom() bool {
	return s.backend.Capacity == 0 || len(s.serving) < s.backend.Capacity
}

func (s *server) serve(call int) {
	service := &s.backend.Service
	s.serving.push(job{s.work + service.draw(s.rng)*float64(service.Mean), call})
	s.speed = s.gain * s.backend.speed(len(s.serving))
}

// run moves the clock to the next end of a call, and returns it. If no call
// ends by until, it moves the clock there and returns false.
func (s *server) run(until time.Duration) (exit, bool) {
	for {
		at := s.next()
		if at > until {
			s.advance(until)
			return exit{}, false
		}
		s.advance(at)
		var e exit
		switch {
		case at == s.boundary:
			s.cross()
			s.admit()
			continue
		case s.leaving.len() > 0 && at == s.leaving.front().at:
			e = s.leaving.pop()
		default:
			p := s.backend.ErrorRate
			e = exit{at, s.serving.pop().call, p == 0 || s.rng.Float64() >= p}
			if s.parents.len() > 0 {
				s.leaving.push(exit{at, s.parents.pop(), true})
			}
			s.admit()
		}
		s.inFlight--
		if e.ok && s.scored {
			s.totals[s.phase].succeeded++
		}
		return e, true
	}
}

// next returns when something next happens, if no call arrives before.
func (s *server) next() time.Duration {
	at := s.boundary
	if s.leaving.len() > 0 {
		at = min(at, s.leaving.front().at)
	}
	if len(s.serving) > 0 && s.speed > 0 {
		at = min(at, s.now+max(0, time.Duration((s.serving[0].due-s.work)/s.speed+0.5)))
	}
	return at
}

func (s *server) advance(to time.Duration) {
	dt := float64(to - s.now)
	s.now = to
	s.work += dt * s.speed
	if s.scored {
		s.totals[s.phase].busy += dt * float64(s.inFlight)
	}
}

// admit fills free capacity from the waiting calls, and brings speed up to date.
func (s *server) admit() {
	if sigma := s.backend.Noise; sigma > 0 && s.now-s.noiseAt >= noiseStep {
		kept := math.Exp(-float64(s.now-s.noiseAt) / float64(noiseMemory))
		s.noise = kept*s.noise + math.Sqrt(1-kept*kept)*s.rng.NormFloat64()
		s.gain, s.noiseAt = math.Exp(sigma*s.noise-sigma*sigma/2), s.now
	}
	for s.waiting.len() > 0 && s.hasRoom() {
		s.serve(s.waiting.pop())
	}
	s.speed = s.gain * s.backend.speed(len(s.serving))
}

// cross passes a boundary. The last backend goes on serving, unscored.
func (s *server) cross() {
	s.scored = !s.scored
	switch {
	case s.scored:
		s.boundary += s.phases[s.phase].Hold
	case s.phase+1 < len(s.phases):
		s.phase++
		s.backend, s.gain = &s.phases[s.phase].Backend, 1
		s.boundary += s.phases[s.phase].Settle
	default:
		s.boundary = never
	}
}

// outcomes returns, for each phase, the part of its outcome that a backend sees.
func (s *server) outcomes() []Outcome {
	out := make([]Outcome, len(s.phases))
	for i, p := range s.phases {
		if p.Hold > 0 {
			out[i].Throughput = float64(s.totals[i].succeeded) / p.Hold.Seconds()
			out[i].Running = s.totals[i].busy / float64(p.Hold)
		}
	}
	return out
}
