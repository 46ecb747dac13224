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

	scoutPasses = 2
	refinements = 2 // sizes added after each of them

	kneeResolution = 1.125 // sizes this close have nothing worth trying between them
	peakResolution = 1.5
)

// chooseSizes warms up the given sizes, or searches for some: larger ones for as long
// as they help, and then a few near the knee.
func (s *sweeper) chooseSizes(ctx context.Context) error {
	if s.Workers != nil {
		return s.warmUpAll(ctx, s.Workers)
	}
	if err := s.climb(ctx); err != nil {
		return err
	}
	for range scoutPasses {
		// A second look may undo what noise in the first suggested.
		if err := s.warmUpAll(ctx, shuffled(contenders(s.result.Sizes))); err != nil {
			return err
		}
		if err := s.climb(ctx); err != nil {
			return err
		}
		for range refinements {
			if workers, ok := refine(s.result.Sizes); ok {
				if err := s.warmUp(ctx, workers); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *sweeper) warmUpAll(ctx context.Context, sizes []int) error {
	for _, workers := range sizes {
		if err := s.warmUp(ctx, workers); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweeper) climb(ctx context.Context) error {
	ceiling := s.MaxWorkers
	if s.Tasks > 0 {
		ceiling = min(ceiling, s.Tasks)
	}
	for {
		workers, end := higher(s.result.Sizes, ceiling)
		if s.result.ClimbEnd = end; end != "" {
			return nil
		}
		if err := s.warmUp(ctx, workers); err != nil {
			return err
		}
	}
}

// contenders returns the healthy sizes from the first that has half of the best
// throughput.
func contenders(sizes []result.Size) []int {
	healthy, _ := result.Split(sizes)
	var workers []int
	for _, s := range healthy {
		if s.Workers >= result.FewestWithin(healthy, 0.5).Workers {
			workers = append(workers, s.Workers)
		}
	}
	return workers
}

// higher returns the next larger size to try, or the reason not to.
func higher(sizes []result.Size, ceiling int) (workers int, end result.ClimbEnd) {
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
	case top.Throughput < (1-fallMargin)*best.Throughput && top.P99 > best.P99:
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
