package tune_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/workpool/workpool/internal/tune/sim"
)

// All 500 take some minutes:
//
//	go test ./internal/tune -v -run RandomServices -cases 500 -timeout 1h
var (
	caseCount = flag.Int("cases", 0, "play this many random services, instead of a few small ones")
	caseTasks = flag.Float64("tasks", 1e12, "with -cases, leave out those of more than this many tasks")
)

// The mark is 80% of the best fixed limit's goodput in 19 cases of 20, and never under half.
func TestKeepsUpWithAFixedLimitOnRandomServices(t *testing.T) {
	count, mostTasks := *caseCount, *caseTasks
	if count == 0 {
		extraSeeds(t)
		count, mostTasks = 40, 20_000
	}
	var shares []float64
	for seed := *firstSeed; seed < *firstSeed+uint64(count); seed++ {
		c := sim.Draw(seed)
		if c.Tasks() > mostTasks {
			continue
		}
		tuned, fixed := c.Goodput(seed, sim.Tuned), c.BestFixed(seed)
		share := 1.0 // where no limit gets anything done
		if fixed > 0 {
			share = tuned / fixed
		}
		if shares = append(shares, share); share < 0.8 {
			t.Logf("seed %d: %.0f%% on %s", seed, 100*share, c.Name)
		}
	}
	slices.Sort(shares)
	poor, _ := slices.BinarySearch(shares, 0.8)
	harmed, _ := slices.BinarySearch(shares, 0.5)
	t.Logf("of %d cases, %d are under 80%% and %d under 50%%; the median is %.0f%% and the least %.0f%%",
		len(shares), poor, harmed, 100*shares[len(shares)/2], 100*shares[0])
	if poor > (len(shares)+19)/20 || harmed > 0 {
		t.Error("want at most one in 20 under 80%, and none under 50%")
	}
}
