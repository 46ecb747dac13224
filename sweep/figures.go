package sweep

import (
	"cmp"
	"math"
	"slices"
)

// Tolerance is the fraction by which the knee's throughput may fall short of the best.
const Tolerance = 0.05

// Throughput returns the round's successes a second, in its steady part if it had one.
func (r Round) Throughput() float64 {
	if r.Steady > 0 || r.Seconds <= 0 {
		return r.Steady
	}
	return float64(r.Succeeded) / r.Seconds
}

// FailedShare returns the fraction of the tasks that failed.
func (c Counts) FailedShare() float64 {
	return float64(c.Failed) / max(c.total(), 1)
}

// mostlyThrottled reports whether most of the failures were refusals.
func (c Counts) mostlyThrottled() bool { return 2*c.Throttled > c.Failed }

func (c Counts) total() float64 {
	return float64(c.Succeeded) + float64(c.Failed)
}

// capacity returns how many such tasks a second that many workers could run, by Little's law.
func (c Counts) capacity(workers int) float64 {
	return float64(workers) * float64(c.Succeeded) / max(c.BusySeconds, 1e-9)
}

func (c *Counts) add(other Counts) {
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.PeakRunning = max(c.PeakRunning, other.PeakRunning)
	c.PeakQueued = max(c.PeakQueued, other.PeakQueued)
	c.FirstError = cmp.Or(c.FirstError, other.FirstError)
	c.Throttled += other.Throttled
	c.BusySeconds += other.BusySeconds
	c.OverGoal += other.OverGoal
	c.Rows += other.Rows
}

// summarize works out the figures, apart from the latency, from rounds.
func (f *Figures) summarize(rounds []Round) {
	f.MeanSeconds, f.Counts = 0, Counts{}
	for _, r := range rounds {
		f.MeanSeconds += r.Seconds / float64(len(rounds))
		f.add(r.Counts)
	}
	throughputs := each(rounds, Round.Throughput)
	f.Throughput, f.Spread = mean(throughputs), math.Sqrt(variance(throughputs))
}

// Best returns the size with the highest throughput in its rounds, among those at which no more
// tasks fail than is usual. It reports whether there is one.
func (r *Result) Best() (Size, bool) {
	sizes := r.candidates()
	if len(sizes) == 0 {
		return Size{}, false
	}
	return fastest(sizes), true
}

// TunedShare returns the self-tuning pool's throughput as a fraction of the best fixed size's,
// with its standard error. It reports whether both were measured.
func (r *Result) TunedShare() (share, stdErr float64, ok bool) {
	best, ok := r.Best()
	if !ok || r.Tuned == nil || len(r.Tuned.Rounds) == 0 {
		return 0, 0, false
	}
	// The rounds are compared in pairs, so a drift that both pools met cancels out.
	differences := each(best.Rounds[:min(len(best.Rounds), len(r.Tuned.Rounds))], Round.Throughput)
	for i := range differences {
		differences[i] -= r.Tuned.Rounds[i].Throughput()
	}
	stdErr = math.Sqrt(variance(differences) / float64(len(differences)))
	return r.Tuned.Throughput / best.Throughput, stdErr / best.Throughput, true
}

// candidates returns the healthy sizes that were measured beyond their warm-ups.
func (r *Result) candidates() []Size {
	sizes, _ := healthy(r.Sizes)
	return slices.DeleteFunc(sizes, func(s Size) bool { return len(s.Rounds) == 0 })
}

// fastest returns the size with the highest throughput. There must be one.
func fastest(sizes []Size) Size {
	return slices.MaxFunc(sizes, func(a, b Size) int { return cmp.Compare(a.Throughput, b.Throughput) })
}

// fewestWithin returns the first size whose throughput is within the given fraction of the
// best. There must be a size.
func fewestWithin(sizes []Size, fraction float64) Size {
	enough := (1 - fraction) * fastest(sizes).Throughput
	return sizes[slices.IndexFunc(sizes, func(s Size) bool { return s.Throughput >= enough })]
}

func each[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func last[T any](items []T) T {
	return items[len(items)-1]
}

func mean(xs []float64) (m float64) {
	for _, x := range xs {
		m += x / float64(len(xs))
	}
	return m
}

// variance returns the sample variance, or 0 for fewer than two values.
func variance(xs []float64) (v float64) {
	m := mean(xs)
	for _, x := range xs {
		v += (x - m) * (x - m) / float64(max(len(xs)-1, 1))
	}
	return v
}
