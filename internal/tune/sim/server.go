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
// cannot disagree.
//
// Calls in service share one clock of work done, which runs at the backend's
// speed. A call ends at a fixed reading of that clock, so a change of speed
// applies to all of them at once and reorders nothing.
type server struct {
	phases  []Phase
	members []Member
	phase   int
	backend *Backend
	rng     *rand.Rand

	now      time.Duration
	boundary time.Duration // when the phase next starts or stops being scored
	scored   bool
	books    books
	pauseAt  time.Duration // when a pause next begins or ends
	paused   bool
	tokens   tokens

	work, speed float64 // in nanoseconds of service, and those per nanosecond
	noise, gain float64 // a standard normal walk, and its effect on speed
	noiseAt     time.Duration

	arrivals int
	inFlight int
	serving  heap // by the work clock
	leaving  heap // by the time: calls that end without being served
	waiting  fifo[call]
	parents  fifo[call]

	// A call with a deadline is in stages until it ends, or the backend is rid of it.
	deadlines heap    // by the time
	stages    []stage // by serial
	dropped   int     // calls in serving that have timed out, and take no more work
}

// A stage is how far a call with a deadline has come.
type stage uint8

const (
	gone stage = iota
	inService
	notInService
	abandoned // by its caller, and not by the backend
)

// A call is one use of the backend.
type call struct {
	id     int32  // the caller's name for it
	serial uint32 // or 0 if it has no deadline
	member int16
	result result
}

type result uint8

const (
	succeeded result = iota
	failed
	refused
	throttled
	timedOut
)

func newServer(sc Scenario, seed uint64) *server {
	s := &server{
		phases:   sc.Phases,
		backend:  &sc.Phases[0].Backend,
		rng:      rand.New(rand.NewPCG(seed, 1)),
		boundary: sc.Phases[0].Settle,
		members:  sc.Members(seed),
		gain:     1,
		stages:   make([]stage, 1),
	}
	s.books = newBooks(sc.Phases, s.members)
	s.schedulePause()
	s.noise = s.rng.NormFloat64()
	return s
}

// arrive starts a call now. Its deadline may be never.
func (s *server) arrive(c call, deadline time.Duration) {
	b := s.backend
	if deadline != never {
		c.serial, s.stages = uint32(len(s.stages)), append(s.stages, notInService)
		s.deadlines.push(job{float64(deadline), c})
	}
	s.arrivals++
	s.inFlight++
	if s.bad() {
		c.result = failed
	}
	switch {
	case b.Parents > 0 && (s.arrivals-1)/b.Parents%2 == 0:
		s.parents.push(c)
	case c.result == failed && b.ErrorAfter > 0:
		s.leave(c, b.ErrorAfter)
	case b.RejectAfter > 0 && (b.RefusalRate > 0 && s.rng.Float64() < b.RefusalRate || !s.hasRoom() || !s.tokens.take(b.Quota, s.now)):
		if c.result = refused; b.Throttles {
			c.result = throttled
		}
		s.leave(c, b.RejectAfter)
	case s.hasRoom():
		s.serve(c)
	default:
		s.waiting.push(c)
	}
}

// bad reports whether the latest arrival fails whatever the load.
func (s *server) bad() bool {
	b := s.backend
	if b.ErrorRun > 0 {
		cycle := int(float64(b.ErrorRun) / b.ErrorRate)
		return s.arrivals%cycle >= cycle-b.ErrorRun
	}
	return b.ErrorRate > 0 && s.rng.Float64() < b.ErrorRate
}

func (s *server) hasRoom() bool {
	return s.backend.Capacity == 0 || len(s.serving)-s.dropped < s.backend.Capacity
}

func (s *server) serve(c call) {
	if c.serial != 0 && s.stages[c.serial] == notInService {
		s.stages[c.serial] = inService
	}
	service := &s.backend.Service
	s.serving.push(job{s.work + service.draw(s.rng)*float64(service.Mean)*s.members[c.member].Work, c})
	s.setSpeed()
}

func (s *server) leave(c call, after time.Duration) { s.leaving.push(job{float64(s.now + after), c}) }

func (s *server) setSpeed() {
	if s.speed = 0; !s.paused {
		s.speed = s.gain * s.backend.speed(len(s.serving)-s.dropped)
	}
}

// run moves the clock to the next end of a call, and returns it. If no call
// ends by until, it moves the clock there and returns false.
func (s *server) run(until time.Duration) (call, bool) {
	for {
		at := s.next()
		if at > until {
			s.advance(until)
			return call{}, false
		}
		s.advance(at)
		var c call
		switch {
		case at == s.boundary:
			s.cross()
			s.admit()
			continue
		case at == s.pauseAt:
			s.paused = !s.paused
			s.schedulePause()
			s.admit()
			continue
		case len(s.leaving) > 0 && float64(at) == s.leaving[0].due:
			c = s.leaving.pop().call
		case len(s.deadlines) > 0 && float64(at) == s.deadlines[0].due:
			if c = s.deadlines.pop().call; s.stages[c.serial] == gone {
				continue
			}
			return s.timeOut(c), true
		default:
			if c = s.serving.pop().call; s.isGone(c) {
				s.dropped--
				continue
			}
			if s.parents.len() > 0 {
				s.leave(s.parents.pop(), 0)
			}
			s.admit()
		}
		if s.isGone(c) {
			continue
		}
		s.inFlight--
		awaited := c.serial == 0 || s.stages[c.serial] != abandoned
		s.stages[c.serial] = gone
		if awaited {
			return s.book(c), true
		}
	}
}

func (s *server) isGone(c call) bool { return c.serial != 0 && s.stages[c.serial] == gone }

func (s *server) book(c call) call {
	if s.scored {
		s.books[s.phase].end(c, s.now)
	}
	return c
}

// timeOut ends c for its caller.
func (s *server) timeOut(c call) call {
	if s.backend.Finishes {
		s.stages[c.serial] = abandoned
	} else {
		if s.stages[c.serial] == inService {
			s.dropped++
		}
		s.stages[c.serial] = gone
		s.inFlight--
		s.admit()
	}
	c.result = timedOut
	return s.book(c)
}

// next returns when something next happens, if no call arrives before.
func (s *server) next() time.Duration {
	at := min(s.boundary, s.pauseAt)
	if len(s.leaving) > 0 {
		at = min(at, time.Duration(s.leaving[0].due))
	}
	if len(s.deadlines) > 0 {
		at = min(at, time.Duration(s.deadlines[0].due))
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
		s.books[s.phase].pass(dt, s.inFlight)
	}
}

func (s *server) schedulePause() {
	switch b := s.backend; {
	case b.Pause == 0:
		s.paused, s.pauseAt = false, never
	case s.paused:
		s.pauseAt = s.now + b.Pause
	default:
		s.pauseAt = s.now + b.PauseEvery - b.Pause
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
		if c := s.waiting.pop(); !s.isGone(c) {
			s.serve(c)
		}
	}
	s.setSpeed()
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
		s.arrivals = 0
		s.schedulePause()
	default:
		s.boundary = never
	}
}
