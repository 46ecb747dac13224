package observe

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/tally"
	"github.com/workpool/workpool/internal/tune"
)

const (
	// HistorySpan is how far back a History goes.
	HistorySpan = 10 * time.Minute

	// HistorySpacing is the time between its samples, while its pool has tasks.
	HistorySpacing = 100 * time.Millisecond

	mostPoints = int(HistorySpan/time.Second) + 1
	mostSpells = 100
)

// A History is the recent past of one pool. The engine's lock guards it. Times count from the engine's epoch.
type History struct {
	Since    time.Duration // when it was begun
	LastEnd  time.Duration // when an attempt last ended, or the pool left idleness
	Points   []Point       // none for a second in which the pool was idle
	Spells   []Spell
	Timeline Timeline

	last tally.Counts
}

// A Point describes one second.
type Point struct {
	Second                 time.Duration // its start
	Limit, Running, Queued int           // the most that were seen; the last counts those that wait for room too

	Succeeded, Failed, Shed uint64 // attempts; and tasks

	Wait, Run Mean
	Longest   time.Duration // of the runs

	Held   int64  // of the samples, which Wait counts, those in which work was held back
	Reason Reason // of the last of those
}

// A Mean is that of some durations.
type Mean struct {
	Sum   time.Duration
	Count int64
}

// A Spell is a tuner's decisions for as long as they had one reason.
type Spell struct {
	Serial        int    // of its pool, which it must not keep alive,
	Title         string // and that pool's
	From, To      time.Duration
	Least, Most   int // of the limits
	tune.Decision     // the last
}

// RunTimes add up those of the tasks that were timed since the last sample.
type RunTimes struct{ sum, count, longest atomic.Int64 }

func (t *RunTimes) add(d time.Duration) {
	t.sum.Add(int64(d))
	t.count.Add(1)
	for longest := t.longest.Load(); int64(d) > longest && !t.longest.CompareAndSwap(longest, int64(d)); {
		longest = t.longest.Load()
	}
}

// NewHistory returns that of n from now on.
func NewHistory(n *admit.Node, now time.Duration) *History {
	OwnerOf(n).Subject().Times.Store(new(RunTimes))
	return &History{Since: now, LastEnd: now, last: *n.Counts()}
}

// Resume is Sample for the moment when n leaves idleness. That is no fair sample of its backlog, since the task that
// has just come has had no time to start.
func (h *History) Resume(n *admit.Node, turn admit.Turn, now time.Duration) {
	h.LastEnd, h.Timeline.marks = now, h.Timeline.marks[:0]
	h.catchUp(n, turn, now)
}

// Sample notes the state of n, whose tree has come to that turn. The reason may be empty.
func (h *History) Sample(n *admit.Node, turn admit.Turn, reason Reason, now time.Duration) {
	c, p := n.Counts(), h.catchUp(n, turn, now)
	p.Queued = max(p.Queued, c.Queued+c.Waiting)
	if reason != "" {
		p.Held, p.Reason = p.Held+1, reason
	}
	p.Wait.Sum += h.Timeline.wait(c.Queued - c.Delayed + c.Waiting)
	p.Wait.Count++
}

// catchUp notes what has happened in n since the last sample, and returns where.
func (h *History) catchUp(n *admit.Node, turn admit.Turn, now time.Duration) *Point {
	c, last, p := n.Counts(), &h.last, h.point(now)
	p.Limit, p.Running = max(p.Limit, n.Limit()), max(p.Running, n.Running())

	failed := c.Failed + c.Panicked - last.Failed - last.Panicked
	p.Succeeded += c.Completed - last.Completed - failed
	p.Failed += failed + c.Retried - last.Retried
	p.Shed += c.Rejected - last.Rejected
	if c.Completed != last.Completed || c.Retried != last.Retried {
		h.LastEnd = now
	}
	*last = *c

	arrivals := c.Submitted + c.Retried - uint64(c.Delayed) + uint64(c.Waiting)
	if marks := h.Timeline.marks; len(marks) > 0 {
		arrivals = max(arrivals, marks[len(marks)-1].arrivals) // an applicant may give up
	}
	h.Timeline.add(mark{now, counters{turn, arrivals}})

	times := OwnerOf(n).Subject().Times.Load()
	p.Run.Count += times.count.Swap(0)
	p.Run.Sum += time.Duration(times.sum.Swap(0))
	p.Longest = max(p.Longest, time.Duration(times.longest.Swap(0)))
	return p
}

// point returns the one for a sample that is taken now. A sample on the second tells of the one before.
func (h *History) point(now time.Duration) *Point {
	second := max(now-HistorySpacing/2, 0).Truncate(time.Second)
	if n := len(h.Points); n == 0 || h.Points[n-1].Second != second {
		for len(h.Points) > 0 && h.Points[0].Second < second-HistorySpan {
			h.Points = h.Points[1:]
		}
		h.Points = append(h.Points, Point{Second: second})
	}
	return &h.Points[len(h.Points)-1]
}

// Decide notes the decision that is in force in s, which is the pool of h or one below it.
func (h *History) Decide(s *Subject, d tune.Decision, now time.Duration) {
	for i := len(h.Spells) - 1; i >= 0; i-- {
		spell := &h.Spells[i]
		if spell.Serial != s.Serial {
			continue
		}
		if spell.Reason != d.Reason {
			break
		}
		spell.To, spell.Least, spell.Most, spell.Decision = now, min(spell.Least, d.Limit), max(spell.Most, d.Limit), d
		return
	}
	if len(h.Spells) == mostSpells {
		h.Spells = slices.Delete(h.Spells, 0, 1)
	}
	h.Spells = append(h.Spells, Spell{Serial: s.Serial, Title: s.Title(), From: now, To: now, Least: d.Limit, Most: d.Limit, Decision: d})
}

// Blank returns a History that any other can be copied to with no allocation.
func Blank() *History {
	return &History{Points: make([]Point, 0, mostPoints), Spells: make([]Spell, 0, mostSpells), Timeline: Timeline{make([]mark, 0, mostMarks)}}
}

// CopyTo makes to, which is blank, a copy of h.
func (h *History) CopyTo(to *History) {
	to.Since, to.LastEnd = h.Since, h.LastEnd
	to.Points = append(to.Points, h.Points...)
	to.Spells = append(to.Spells, h.Spells...)
	to.Timeline.marks = append(to.Timeline.marks, h.Timeline.marks...)
}
