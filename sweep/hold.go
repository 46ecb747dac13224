package sweep

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// A hold of no stated length lasts for holdSpan rounds, within these bounds.
	holdSpan = 15
	minHold  = 5 * time.Second
	maxHold  = holdSpan * maxRound

	// A hold is recorded in about this many intervals, and its failures are judged in windows of
	// several.
	holdIntervals   = 100
	windowIntervals = 10
	maxWindow       = 30 * time.Second

	// Failures in fewer windows than this are a hiccup.
	troubleWindows = 3
)

// A hold is a [Hold] with what it is judged by.
type hold struct {
	Hold
	usual    Counts  // of the healthy sizes
	expected float64 // the throughput that the rounds promise
	least    float64 // any less, and it has slowed
	window   int     // in intervals
	tail     Round   // the part that shows what can be sustained
	cap      int     // on tasks at once, if that is why it failed
}

// hold loads h.Workers for the length of time, and gives its verdict. It ends early once tasks
// have kept failing, and runs over if they have just begun to.
func (g *holder) hold(ctx context.Context, h *hold, length time.Duration) error {
	interval := max(length/holdIntervals, sampleInterval).Round(sampleInterval)
	h.window = int(min(max(maxWindow/interval, 1), windowIntervals))
	h.Intervals = []Interval{}
	overtime := troubleWindows * time.Duration(h.window) * interval

	var recent tally
	var since float64
	t := &trial{
		sweeper: g.sweeper,
		step:    Progress{Phase: Holding, Workers: h.Workers},
		load:    load{time: length + overtime},
		also:    &recent,
		sample: func(soFar Round) bool {
			now := seconds(soFar.Seconds) + sampleInterval/2 // a tick is never quite on time
			if now < seconds(since)+interval && (now < length || seconds(since)+sampleInterval/2 >= length) {
				return true
			}
			counts, latency := recent.take()
			h.Intervals = append(h.Intervals, Interval{soFar.Seconds, Round{Seconds: soFar.Seconds - since, Counts: counts}, latency})
			since = soFar.Seconds
			failing := h.failingWindows()
			return !lasting(failing) && (now < length || failing[0])
		},
	}
	var err error
	h.Round, err = t.run(ctx)
	_, h.Latency = t.tally.read()
	h.tail = sum(h.lastThird())
	if err == nil {
		h.Verdict = g.judge(h)
	}
	h.Sustained = h.tail.Throughput()
	g.result.Holds = append(g.result.Holds, h.Hold)
	if err != nil {
		return err
	}
	return g.findCap(ctx, h)
}

// usefulWorkers returns how many were busy with the tasks that succeeded, by Little's law.
func (h *hold) usefulWorkers() float64 { return h.tail.BusySeconds / h.tail.Seconds }

func (h *hold) lastThird() []Interval {
	return h.Intervals[len(h.Intervals)*2/3:]
}

// wobble returns the standard deviation of the throughput in parts of some intervals. A limit
// holds it steady, and a spell of noise does not.
func wobble(intervals []Interval) float64 {
	const parts = 4
	var throughputs []float64
	for part := range slices.Chunk(intervals, len(intervals)/parts+1) {
		throughputs = append(throughputs, sum(part).Throughput())
	}
	return math.Sqrt(variance(throughputs))
}

// windows returns the intervals of the ith to the jth window, counting back from the latest.
func (h *hold) windows(i, j int) []Interval {
	n := len(h.Intervals)
	return h.Intervals[max(n-j*h.window, 0) : n-i*h.window]
}

// failingWindows reports for each window, the latest first, whether more tasks failed than usual.
func (h *hold) failingWindows() (failing []bool) {
	for i := 0; i*h.window < len(h.Intervals); i++ {
		failing = append(failing, sum(h.windows(i, i+1)).failsMoreThan(h.usual))
	}
	return failing
}

func lasting(failing []bool) bool {
	return len(failing) >= troubleWindows && !slices.Contains(failing[:troubleWindows], false)
}

func sum(intervals []Interval) (r Round) {
	for _, i := range intervals {
		r.Seconds += i.Seconds
		r.add(i.Counts)
	}
	return r
}

// judge returns the verdict on a finished hold. For one that failed, it narrows the tail to the
// trouble, without the window in which that began: an allowance for bursts ran out there.
func (g *holder) judge(h *hold) Verdict {
	var troubled []int
	failing := h.failingWindows()
	for i, failed := range failing {
		if failed {
			troubled = append(troubled, i)
		}
	}
	switch {
	case lasting(failing):
		h.tail = sum(h.windows(0, troubleWindows-1))
		return Failed
	case len(troubled) >= max(troubleWindows, len(failing)/10): // as under a quota by the minute
		h.tail = sum(h.windows(troubled[0], last(troubled)))
		return Failed
	case g.keepsUp && !h.Overload && g.fellBehind(h):
		return FellBehind
	case !g.keepsUp && h.tail.Throughput()+2*wobble(h.lastThird()) < h.least:
		return Slowed
	case h.clearlyOverGoal():
		return MissedGoal
	}
	return Held
}

// fellBehind reports whether the workers had no time to spare in the second half of the hold.
func (s *sweeper) fellBehind(h *hold) bool {
	late := sum(h.Intervals[len(h.Intervals)/2:])
	return late.Succeeded > 0 && late.capacity(h.Workers) <= (1+errorMargin)*s.rate
}
