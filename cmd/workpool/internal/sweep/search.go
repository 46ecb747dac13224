package sweep

import (
	"context"
	"slices"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

const (
	// The climb is judged on a single round at first, so its margins are wider
	// than the tolerance.
	plateauMargin = 0.15 // this near the best throughput, a size is on the plateau
	fallMargin    = 0.25 // this far below it, the target is suffering

	maxRefinements = 6
	kneeResolution = 1.125 // sizes this close have nothing worth trying between them
	peakResolution = 1.5
)

// search adds the sizes that the figures so far call for: larger ones for as long
// as they help, then one near the knee. It decides afresh before each pass, so
// later rounds undo what noise in a warm-up suggested.
func (s *sweeper) search(ctx context.Context) error {
	ceiling := s.MaxWorkers
	if s.Tasks > 0 {
		ceiling = min(ceiling, s.Tasks)
	}
	for {
		workers, end := climb(s.result.Sizes, ceiling)
		if s.result.ClimbEnd = end; end != "" {
			break
		}
		if err := s.warmUp(ctx, workers); err != nil {
			return err
		}
	}
	if workers, ok := refine(s.result.Sizes); ok && s.refined < maxRefinements {
		s.refined++
		return s.warmUp(ctx, workers)
	}
	return nil
}

// climb returns the next larger size to try, or the reason not to.
func climb(sizes []result.Size, ceiling int) (workers int, end result.ClimbEnd) {
	if len(sizes) == 0 {
		return 1, ""
	}
	top := sizes[len(sizes)-1]
	healthy, _ := result.Split(sizes)
	if len(healthy) == 0 || healthy[len(healthy)-1].Workers != top.Workers {
		return 0, result.AtErrors
	}

	best := result.Best(healthy)
	plateau := result.FewestWithin(healthy, plateauMargin).Workers
	creeping := result.FewestWithin(healthy, result.Tolerance).Workers == top.Workers
	switch {
	case top.Throughput < (1-fallMargin)*best.Throughput && top.P50 > best.P50:
		return 0, result.AtLatency
	case top.Workers >= 8*plateau, top.Workers >= 4*plateau && !creeping:
		return 0, result.AtPlateau
	case top.Workers >= ceiling:
		return 0, result.AtCeiling
	}
	return min(2*top.Workers, ceiling), ""
}

// refine returns a size that would place the knee more exactly, if there is one.
func refine(sizes []result.Size) (workers int, ok bool) {
	healthy, failing := result.Split(sizes)
	if len(healthy) == 0 {
		return 0, false
	}
	best := result.Best(healthy)
	knee := position(sizes, result.FewestWithin(healthy, result.Tolerance))
	if knee == len(sizes)-1 {
		return 0, false // the knee is not among these sizes
	}

	// Where throughput falls away after the best size, the true best may be between.
	if i := position(sizes, best) + 1; i < len(sizes) {
		switch above := sizes[i]; {
		case position(failing, above) >= 0:
			workers, ok = between(best, above, kneeResolution)
		case above.Throughput < (1-result.Tolerance)*best.Throughput:
			workers, ok = between(best, above, peakResolution)
		}
	}
	if !ok && knee > 0 {
		return between(sizes[knee-1], sizes[knee], kneeResolution)
	}
	return workers, ok
}

func between(low, high result.Size, resolution float64) (workers int, ok bool) {
	workers = (low.Workers + high.Workers) / 2
	return workers, workers > low.Workers && float64(high.Workers) > resolution*float64(low.Workers)
}

func position(sizes []result.Size, size result.Size) int {
	return slices.IndexFunc(sizes, func(s result.Size) bool { return s.Workers == size.Workers })
}
