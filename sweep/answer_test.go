package sweep

import (
	"math"
	"strings"
	"testing"
)

// size returns a size whose rounds of one second each had these successes.
func size(workers int, successes ...int) Size {
	s := Size{Workers: workers}
	for _, n := range successes {
		s.Rounds = append(s.Rounds, Round{Seconds: 1, Counts: Counts{Succeeded: n}})
	}
	s.summarize(s.Rounds)
	return s
}

func failing(s Size, failed int) Size {
	for i := range s.Rounds {
		s.Rounds[i].Failed = failed / len(s.Rounds)
	}
	s.summarize(s.Rounds)
	return s
}

func TestTheRoundsGiveAnAnswerOrAReason(t *testing.T) {
	for name, c := range map[string]struct {
		sizes []Size
		kind  Kind
		says  string
	}{
		"the fewest within 5%": {
			[]Size{size(8, 930, 930), size(16, 960, 960), size(32, 1000, 1000)},
			Knee, "Use 16 workers: 960 tasks/s, 96% of the best (1,000 at 32)",
		},
		"drift that every size met is not noise": {
			[]Size{size(1, 250, 500, 350), size(2, 500, 1000, 700), size(4, 505, 990, 720)}, Knee, "Use 2 workers",
		},
		"noise between far sizes": {
			[]Size{size(8, 600, 1200), size(16, 1200, 800), size(32, 700, 1100)}, Noise, "Use 8 to 32 workers",
		},
		"noise between near sizes": {
			[]Size{size(8, 500, 500), size(14, 800, 1000), size(16, 1000, 1000), size(32, 990, 990)}, Noise, "the likeliest is 16",
		},
		"still rising": {[]Size{size(8, 500, 500), size(16, 1000, 1000)}, OutOfRange, "still rising at 16 workers"},
		"already flat": {[]Size{size(8, 990, 990), size(16, 1000, 1000)}, Knee, "fewer were not tried"},
		"one size":     {[]Size{size(8, 990, 990)}, OutOfRange, "one size"},
		"one round":    {[]Size{size(8, 990), size(16, 1000)}, Noise, "one round"},
		"all fail":     {[]Size{failing(size(8, 0, 0), 9), failing(size(16, 0, 0), 9)}, MostlyFailed, "no task succeeded"},
		"most fail":    {[]Size{failing(size(8, 100, 100), 600), failing(size(16, 100, 100), 600)}, MostlyFailed, "75% of the tasks failed"},
		"a faster size that fails is passed over": {
			[]Size{size(8, 500, 500), size(16, 900, 900), failing(size(32, 1000, 1000), 200)}, Knee, "Use 16 workers: 900 tasks/s, the best measured",
		},
		"failures that all sizes have count against none": {
			[]Size{failing(size(1, 45, 45), 9), failing(size(2, 90, 90), 20), failing(size(4, 90, 90), 24)}, Knee, "10% of tasks fail whatever the load",
		},
	} {
		s := &sweeper{result: Result{Plan: Plan{Rounds: len(c.sizes[0].Rounds)}, Sizes: c.sizes}}
		got, err := s.conclude(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got.Kind != c.kind || !strings.Contains(got.Sentence, c.says) || (got.Workers > 0) != (c.kind == Knee) {
			t.Errorf("%s: got %+v, want %s and %q", name, got, c.kind, c.says)
		}
	}
}

func TestAFewCleanTasksDoNotMakeFailuresUnusual(t *testing.T) {
	for _, c := range []struct {
		counts, usual Counts
		more          bool
	}{
		{Counts{Succeeded: 38, Failed: 2}, Counts{Succeeded: 20}, false},
		{Counts{Succeeded: 4, Failed: 1}, Counts{Succeeded: 9900, Failed: 100}, false},
		{Counts{Succeeded: 9500, Failed: 500}, Counts{Succeeded: 9900, Failed: 100}, true},
		{Counts{Succeeded: 50, Failed: 50}, Counts{}, false},
		{Counts{Succeeded: 50, Failed: 50, Throttled: 50}, Counts{}, true},
	} {
		if got := c.counts.failsMoreThan(c.usual); got != c.more {
			t.Errorf("%+v against %+v: got %v", c.counts, c.usual, got)
		}
	}
}

func TestSummarize(t *testing.T) {
	var f Figures
	f.summarize([]Round{
		{Seconds: 1, Counts: Counts{Succeeded: 100, Failed: 900, PeakRunning: 3, PeakQueued: 9, FirstError: "first"}},
		{Seconds: 3, Counts: Counts{Succeeded: 600, Failed: 1, PeakRunning: 4, PeakQueued: 2, FirstError: "second"}},
	})
	if f.MeanSeconds != 2 || f.Throughput != 150 || math.Abs(f.Spread-70.71) > 0.01 || f.Counts != (Counts{Succeeded: 700, Failed: 901, PeakRunning: 4, PeakQueued: 9, FirstError: "first"}) {
		t.Errorf("got %+v", f)
	}
}
