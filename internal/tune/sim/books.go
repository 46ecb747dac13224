package sim

import "time"

// books hold a backend's account of each phase.
type books []account

// An account is what a backend did in the scored part of a phase.
type account struct {
	from, to time.Duration
	members  []Member

	work          float64 // of the successes
	busy          float64 // the integral of calls in flight, in nanoseconds
	peak          int
	ends, refused int
	shares        []float64 // successes, for each member
}

// shareTime is for how long a member's successes count toward its share.
const shareTime = time.Minute

func newBooks(phases []Phase, members []Member) books {
	b := make(books, len(phases))
	var at time.Duration
	for i, p := range phases {
		b[i] = account{from: at + p.Settle, to: at + p.Settle + p.Hold, members: members, shares: make([]float64, len(members))}
		at = b[i].to
	}
	return b
}

func (a *account) pass(nanoseconds float64, inFlight int) {
	a.busy += nanoseconds * float64(inFlight)
	a.peak = max(a.peak, inFlight)
}

func (a *account) end(c call, now time.Duration) {
	a.ends++
	switch m := &a.members[c.member]; c.result {
	case succeeded:
		if a.work += m.Work; now < max(a.from, m.Start)+shareTime {
			a.shares[c.member]++
		}
	case refused, throttled:
		a.refused++
	case failed, timedOut:
	}
}

func (b books) seen() []Seen {
	all := make([]Seen, len(b))
	for i, a := range b {
		if a.to == a.from {
			continue
		}
		s := &all[i]
		s.Throughput, s.Running = a.work/(a.to-a.from).Seconds(), a.busy/float64(a.to-a.from)
		s.Peak, s.Refused = a.peak, float64(a.refused)/float64(max(a.ends, 1))
		for j, m := range a.members {
			if m.Fixed == 0 && m.Load.Rate == 0 && min(a.to, m.Stop)-max(a.from, m.Start) >= shareTime {
				s.Shares = append(s.Shares, a.shares[j]/shareTime.Seconds())
			}
		}
	}
	return all
}
