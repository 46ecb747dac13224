package result

import (
	"math"
	"strings"
	"testing"
)

// size returns a size whose rounds of one second each had these successes.
func size(workers int, successes ...int) Size {
	s := Size{Workers: workers}
	for _, n := range successes {
		s.Rounds = append(s.Rounds, Round{1, Counts{Succeeded: n}})
	}
	s.Summarize(s.Rounds)
	return s
}

func failing(s Size, failed int) Size {
	s.Failed = failed
	return s
}

func TestConclude(t *testing.T) {
	for name, c := range map[string]struct {
		sizes []Size
		kind  Kind
		says  string
	}{
		"the fewest within 5%": {
			[]Size{size(8, 940, 940), size(16, 960, 960), size(32, 1000, 1000)},
			Knee, "Use 16 workers: 960 tasks/s, within 5% of the best (1,000 at 32).",
		},
		"drift that every size met is not noise": {
			[]Size{size(1, 250, 500, 350), size(2, 500, 1000, 700), size(4, 505, 990, 720)}, Knee, "Use 2 workers",
		},
		"noise between far sizes": {
			[]Size{size(8, 600, 1200), size(16, 1200, 800), size(32, 700, 1100)}, Noise, "vary too much to tell 16 workers from",
		},
		"noise between near sizes": {
			[]Size{size(8, 500, 500), size(14, 800, 1000), size(16, 1000, 1000), size(32, 990, 990)}, Knee, "to rule out 14.",
		},
		"still rising": {[]Size{size(8, 500, 500), size(16, 1000, 1000)}, Range, "still rising at 16 workers"},
		"already flat": {[]Size{size(8, 990, 990), size(16, 1000, 1000)}, Knee, "fewer were not tried"},
		"one size":     {[]Size{size(8, 990, 990)}, Range, "one size"},
		"one round":    {[]Size{size(8, 990), size(16, 1000)}, Noise, "one round"},
		"all fail":     {[]Size{failing(size(8, 0, 0), 9), failing(size(16, 0, 0), 9)}, Errors, "no task succeeded"},
		"most fail":    {[]Size{failing(size(8, 100, 100), 600), failing(size(16, 100, 100), 600)}, Errors, "75% of the tasks failed"},
		"a faster size that fails is passed over": {
			[]Size{size(8, 500, 500), size(16, 900, 900), failing(size(32, 1000, 1000), 200)}, Knee, "Use 16 workers: 900 tasks/s, the best measured.",
		},
		"failures that all sizes have count against none": {
			[]Size{failing(size(1, 45, 45), 9), failing(size(2, 90, 90), 20), failing(size(4, 90, 90), 24)}, Knee, "10% of its tasks failed",
		},
	} {
		r := Result{Plan: Plan{Rounds: len(c.sizes[0].Rounds)}, Sizes: c.sizes}
		got := r.Conclude()
		if got.Kind != c.kind || !strings.Contains(got.Sentence, c.says) || (got.Workers > 0) != (c.kind == Knee) {
			t.Errorf("%s: got %+v, want %s and %q", name, got, c.kind, c.says)
		}
	}
}

func TestSummarize(t *testing.T) {
	var f Figures
	f.Summarize([]Round{
		{1, Counts{Succeeded: 100, Failed: 900, PeakRunning: 3, PeakQueued: 9, FirstError: "first"}},
		{3, Counts{Succeeded: 600, Failed: 1, PeakRunning: 4, PeakQueued: 2, FirstError: "second"}},
	})
	if f.MeanSeconds != 2 || f.Throughput != 150 || math.Abs(f.Spread-70.71) > 0.01 || f.Counts != (Counts{700, 901, 4, 9, "first"}) {
		t.Errorf("got %+v", f)
	}
}
