package main

import (
	"testing"
	"time"

	"golang.org/x/perf/benchmath"
)

func roundsOf(times ...float64) score {
	samples := make([]sample, len(times))
	for i, ns := range times {
		samples[i] = sample{time: ns, goroutines: i}
	}
	return summarize(subject, 1, samples)
}

func TestOneDisturbedRoundMovesNeitherMedianNorSpread(t *testing.T) {
	s := roundsOf(11, 900, 10, 13, 12, 12, 11, 13, 12)
	if s.time != 12 || s.spread.Lo != 11 || s.spread.Hi != 13 || s.goroutines != 8 {
		t.Errorf("got %+v", s)
	}
}

func TestTheFewestRoundsGiveASpreadAndTellNoiseFromADifference(t *testing.T) {
	ours := roundsOf(10, 12, 14, 16, 18)
	if len(ours.times.Values) != minRounds || len(ours.spread.Warnings) > 0 {
		t.Errorf("got %+v", ours.spread)
	}
	if near, far := noise(ours, roundsOf(11, 13, 15, 17, 19)), noise(ours, roundsOf(20, 21, 22, 23, 24)); near != "≈" || far != "" {
		t.Errorf("overlapping rounds are marked %q, and separate ones %q", near, far)
	}
}

func scored(c contender, ns, spread float64) score {
	return score{contender: c, sample: sample{time: ns}, spread: benchmath.Summary{Center: ns, Lo: ns - spread, Hi: ns + spread}, tasks: 100}
}

// resultOf makes a row on which exactly the scored contenders were entered.
func resultOf(name string, scores ...score) result {
	res := result{row{name: name, tasks: 100}, scores}
	for _, s := range scores {
		res.entrants = append(res.entrants, entrant{contender: s.contender})
	}
	return res
}

func TestTargets(t *testing.T) {
	ours := scored(subject, 100, 2)
	ours.allocs, ours.cpu, ours.p99 = 1.001, 1, 30
	for _, tc := range []struct {
		name   string
		target target
		others []score
		want   outcome
	}{
		{"exactly the factor", faster(theChannel, 2), []score{scored(oneChannel, 200, 0)}, met},
		{"spread does not stretch a factor", faster(theChannel, 2), []score{scored(oneChannel, 199, 50)}, missed},
		{"the fastest library counts", faster(bestLibrary, 4), []score{scored(antsLib, 900, 0), scored(gopoolLib, 300, 0)}, missed},
		{"only libraries count", faster(bestLibrary, 4), []score{scored(antsLib, 900, 0), scored(oneChannel, 50, 0)}, met},
		{"level when ahead", level(bestBounded), []score{scored(antsLib, 500, 0)}, met},
		{"level within a tenth", level(bestBounded), []score{scored(antsLib, 91, 0)}, met},
		{"behind by more", level(bestBounded), []score{scored(manyChannels, 90, 4)}, missed},
		{"far behind in a noisy run", level(bestBounded), []score{scored(antsLib, 50, 80)}, missed},
		{"go is not bounded", level(bestBounded), []score{scored(plainGo, 10, 0), scored(antsLib, 100, 0)}, met},
		{"a tie is not ahead", ahead(theGo), []score{scored(plainGo, 100, 9)}, missed},
		{"no rival", ahead(theGo), nil, unjudged},
		{"near the ideal", nearIdeal(9950*time.Nanosecond, 0.01), nil, met},
		{"far from the ideal", nearIdeal(9800*time.Nanosecond, 0.01), nil, missed},
		{"one allocation", allocsAtMost(1), nil, met},
		{"an allocation too many", allocsAtMost(0), nil, missed},
		{"a short tail", tailAtMost(1.5, theChannel), []score{{contender: oneChannel, sample: sample{p99: 20}}}, met},
		{"a long tail", tailAtMost(1.5, theChannel), []score{{contender: oneChannel, sample: sample{p99: 19}}}, missed},
		{"busy while idle", usesNoCPU, nil, missed},
	} {
		res := resultOf("row", append(tc.others, ours)...)
		res.targets = []target{tc.target}
		if got, text := res.verdict(); got != tc.want {
			t.Errorf("%s: got %q, want %v", tc.name, text, tc.want)
		}
	}
}

func TestAPartialRunCanMissButNotMeet(t *testing.T) {
	for theirs, want := range map[float64]string{900: "not judged", 200: "MISSED 4× library"} {
		res := resultOf("row", scored(subject, 100, 0), scored(antsLib, theirs, 0))
		res.entrants = append(res.entrants, entrant{contender: pondLib})
		res.targets = []target{faster(bestLibrary, 4), faster(theGo, 8)}
		if _, got := res.verdict(); got != want {
			t.Errorf("ants at %v: got %q, want %q", theirs, got, want)
		}
	}
}

func TestAShortenedRowIsNotHeldToItsIdeal(t *testing.T) {
	res := resultOf("row", scored(subject, 1, 0))
	res.tasks, res.targets = 1000, []target{nearIdeal(time.Second, 0.01)}
	if got, _ := res.verdict(); got != unjudged {
		t.Errorf("got %v", got)
	}
}

func TestFlatnessComparesTheLowestAndHighestLimits(t *testing.T) {
	found := flatness([]result{
		resultOf(floodName("empty", 1, 10), scored(subject, 10, 0)),
		resultOf(floodName("empty", 1, 1000), scored(subject, 12, 0)),
		resultOf(floodName("empty", 10, 10), scored(subject, 10, 0)),
		resultOf(floodName("empty", 10, 1000), scored(subject, 13, 0)),
		resultOf(floodName("empty", 50, 10), scored(subject, 10, 0)),
	})
	if len(found) != 2 || found[0].outcome != met || found[1].outcome != missed {
		t.Errorf("got %+v", found)
	}
}

func TestAllocationsAreJudgedByTheWorstRow(t *testing.T) {
	clean, dirty := resultOf("clean", scored(subject, 1, 0)), resultOf("dirty", scored(subject, 1, 0))
	dirty.scores[0].allocs = 0.5
	clean.allocFree = true
	for allocFree, want := range map[bool]outcome{false: met, true: missed} {
		dirty.allocFree = allocFree
		if found := allocations([]result{clean, dirty}); len(found) != 1 || found[0].outcome != want {
			t.Errorf("allocFree=%v: got %+v", allocFree, found)
		}
	}
}

func TestConstantMemory(t *testing.T) {
	for last, want := range map[uint64]outcome{1 << 20: met, 4<<20 + heapSlack: met, 6 << 20: missed} {
		if got := constantMemory([]heapSample{{live: 4 << 20}, {live: last}}); got.outcome != want {
			t.Errorf("from 4 MiB to %d: got %+v", last, got)
		}
	}
}
