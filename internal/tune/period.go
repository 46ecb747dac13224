package tune

import "time"

// A period recognises a quota that is granted for many seconds at a time, and then refuses all
// calls until the next. Its sign is a run of cycles, from one reopening to the next, of the same
// length and with the same number accepted. The pace then has to move by the period, and not by the second.
type period struct {
	length      time.Duration // or 0 if there is none
	calm        time.Duration // since the last refusal
	cycle, last traffic
}

// seconds returns how many windows it takes to see what a pace does.
func (p *period) seconds() float64 { return max(p.length.Seconds(), 1) }

func (p *period) add(t traffic) {
	p.cycle.add(t)
	if p.calm += t.elapsed; t.refused > 0 {
		p.calm = 0
	} else if p.calm > 8*p.length {
		p.length = 0
	}
}

// reopen ends a cycle, and returns the rate that the quota allows if that is known.
func (p *period) reopen() (rate float64, ok bool) {
	cycle, last := p.cycle, p.last
	p.cycle, p.last = traffic{}, cycle
	if cycle.accepted <= 0 {
		return 0, false
	}
	if p.length == 0 && last.accepted > 0 &&
		distance(cycle.elapsed.Seconds(), last.elapsed.Seconds()) < 0.2 && distance(cycle.accepted, last.accepted) < 0.1 {
		p.length = cycle.elapsed
		cycle.add(last)
	}
	return cycle.rate(), p.length > 0
}
