package result

import (
	"cmp"
	"math"
	"slices"
)

// Tolerance is how far below the best throughput the knee's may be.
const Tolerance = 0.05

// errorMargin is the rise in the share of failed tasks that marks a size as failing.
const errorMargin = 0.01

// Throughput returns the round's successes a second.
func (r Round) Throughput() float64 {
	if r.Seconds <= 0 {
		return 0
	}
	return float64(r.Succeeded) / r.Seconds
}

// FailedShare returns the fraction of the tasks that failed.
func (c Counts) FailedShare() float64 {
	return float64(c.Failed) / float64(max(c.Succeeded+c.Failed, 1))
}

func (c *Counts) add(other Counts) {
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.PeakRunning = max(c.PeakRunning, other.PeakRunning)
	c.PeakQueued = max(c.PeakQueued, other.PeakQueued)
	c.FirstError = cmp.Or(c.FirstError, other.FirstError)
}

// Summarize works out the figures, apart from the latency, from rounds.
func (f *Figures) Summarize(rounds []Round) {
	n := float64(len(rounds))
	f.MeanSeconds, f.Throughput, f.Counts = 0, 0, Counts{}
	for _, r := range rounds {
		f.MeanSeconds += r.Seconds / n
		f.Throughput += r.Throughput() / n
		f.add(r.Counts)
	}
	f.Spread = stdDev(throughputs(rounds))
}

func throughputs(rounds []Round) []float64 {
	xs := make([]float64, len(rounds))
	for i, r := range rounds {
		xs[i] = r.Throughput()
	}
	return xs
}

func stdDev(xs []float64) float64 {
	n := float64(len(xs))
	var mean, squares float64
	for _, x := range xs {
		mean += x / n
	}
	for _, x := range xs {
		squares += (x - mean) * (x - mean)
	}
	return math.Sqrt(squares / max(n-1, 1))
}

// doubt returns the standard error of the difference between two throughputs. The
// rounds are compared in pairs, so a drift that both pools met cancels out.
func doubt(a, b Figures) float64 {
	n := min(len(a.Rounds), len(b.Rounds))
	differences := throughputs(a.Rounds[:n])
	for i := range differences {
		differences[i] -= b.Rounds[i].Throughput()
	}
	return stdDev(differences) / math.Sqrt(float64(max(n, 1)))
}

// TunedShare returns the self-tuning pool's throughput as a fraction of the best
// fixed size's, with its standard error. It reports whether both were measured.
func (r *Result) TunedShare() (share, stdErr float64, ok bool) {
	sizes := r.Candidates()
	if r.Tuned == nil || len(r.Tuned.Rounds) == 0 || len(sizes) == 0 {
		return 0, 0, false
	}
	best := Best(sizes)
	return r.Tuned.Throughput / best.Throughput, doubt(r.Tuned.Figures, best.Figures) / best.Throughput, true
}

// Split separates the sizes that may be recommended from those at which more tasks
// fail than at the healthy sizes below. Failures that every size has, such as those
// of a few bad parameters, count against none.
func Split(sizes []Size) (healthy, failing []Size) {
	var usual Counts
	for _, s := range sizes {
		if s.Succeeded == 0 || len(healthy) > 0 && failsMore(s.Counts, usual) {
			failing = append(failing, s)
			continue
		}
		healthy = append(healthy, s)
		usual.add(s.Counts)
	}
	return healthy, failing
}

// failsMore allows for three standard errors of the difference between the shares.
func failsMore(c, usual Counts) bool {
	p := usual.FailedShare()
	variance := p * (1 - p) * (1/float64(c.Succeeded+c.Failed) + 1/float64(usual.Succeeded+usual.Failed))
	return c.FailedShare() > p+errorMargin+3*math.Sqrt(variance)
}

// Best returns the size with the highest throughput. There must be one.
func Best(sizes []Size) Size {
	return slices.MaxFunc(sizes, func(a, b Size) int { return cmp.Compare(a.Throughput, b.Throughput) })
}

// FewestWithin returns the first size whose throughput is within the given fraction
// of the best. There must be a size.
func FewestWithin(sizes []Size, fraction float64) Size {
	enough := (1 - fraction) * Best(sizes).Throughput
	return sizes[slices.IndexFunc(sizes, func(s Size) bool { return s.Throughput >= enough })]
}

// Candidates returns the healthy sizes that were measured beyond their warm-ups.
func (r *Result) Candidates() []Size {
	healthy, _ := Split(r.Sizes)
	return slices.DeleteFunc(healthy, func(s Size) bool { return len(s.Rounds) == 0 })
}

// offered returns the throughput of a pool that keeps up with steady arrivals. It is
// less than their rate, since a round goes on until its last task ends. There must
// be a candidate.
func (r *Result) offered() float64 {
	arriving := cmp.Or(r.Plan.RoundSeconds, float64(r.Plan.Tasks)/r.Plan.Rate)
	quickest := slices.MinFunc(r.Candidates(), func(a, b Size) int { return cmp.Compare(a.P50, b.P50) })
	return r.Plan.Rate * arriving / (arriving + quickest.P50/1e3)
}
