package observe

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/workpool/workpool/internal/admit"
)

const mostMarks = 128

// A Timeline says about when a queued task came, so that no task need read the clock. It notes from time to time
// how far some counters have got. Old marks are thinned out, so the error is a small part of any age.
type Timeline struct{ marks []mark }

type mark struct {
	at time.Duration
	counters
}

type counters struct {
	admit.Turn
	arrivals uint64
}

func (t *Timeline) add(m mark) {
	n := len(t.marks)
	switch {
	case n >= 2 && t.marks[n-1].counters == m.counters && t.marks[n-2].counters == m.counters:
		t.marks = t.marks[:n-1]
	case n == mostMarks:
		t.thin(m.at)
	}
	t.marks = append(t.marks, m)
}

// thin drops the mark whose neighbours are closest, for their age.
func (t *Timeline) thin(now time.Duration) {
	drop, least := 1, math.Inf(1)
	for i := 1; i < len(t.marks)-1; i++ {
		before, after := t.marks[i-1].at, t.marks[i+1].at
		if gap := float64(after-before) / float64(now-after+1); gap < least {
			drop, least = i, gap
		}
	}
	t.marks = slices.Delete(t.marks, drop, drop+1)
}

// since returns how long before the last mark a counter came to value.
func (t *Timeline) since(value uint64, counter func(*mark) uint64) time.Duration {
	i := sort.Search(len(t.marks), func(i int) bool { return counter(&t.marks[i]) >= value })
	if i == len(t.marks) {
		return 0
	}
	to := &t.marks[i]
	age := t.marks[len(t.marks)-1].at - to.at
	if i == 0 {
		return age
	}
	from := &t.marks[i-1]
	share := (float64(counter(to)-value) + 0.5) / float64(counter(to)-counter(from))
	return age + time.Duration(share*float64(to.at-from.at))
}

// Age returns that of the task that has a turn, or 0 if that is unknown.
func (t *Timeline) Age(turn admit.Turn) time.Duration {
	switch {
	case turn.Position > 0:
		return t.since(turn.Position, func(m *mark) uint64 { return m.Position })
	case turn.Serial > 0:
		return t.since(turn.Serial, func(m *mark) uint64 { return m.Serial })
	}
	return 0
}

// wait returns how long the first of a backlog has waited, if tasks start in the order of their arrival.
func (t *Timeline) wait(backlog int) time.Duration {
	arrivals := t.marks[len(t.marks)-1].arrivals
	return t.since(arrivals+1-min(uint64(backlog), arrivals), func(m *mark) uint64 { return m.arrivals })
}
