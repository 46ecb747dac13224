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

	resolution = 1.125 // sizes this close have nothing worth trying between them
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

// refine returns the middle of the widest gap between sizes that may hide the knee,
// if any is worth splitting.
func refine(sizes []result.Size) (workers int, ok bool) {
	healthy, failing := result.Split(sizes)
	if len(healthy) == 0 {
		return 0, false
	}
	best, knee := result.Best(healthy), result.FewestWithin(healthy, result.Tolerance)
	if knee.Workers == sizes[len(sizes)-1].Workers {
		return 0, false // it is not among these sizes
	}
	// A knee that only just qualifies may fall short in the rounds.
	marginal := knee.Throughput < (1-result.Tolerance/2)*best.Throughput

	widest := resolution
	for i, high := range sizes[1:] {
		low := sizes[i]
		// If the best size is followed by a fall, the true best may lie between.
		falls := high.Throughput < (1-result.Tolerance)*best.Throughput ||
			slices.ContainsFunc(failing, func(s result.Size) bool { return s.Workers == high.Workers })
		suspect := high.Workers == knee.Workers || low.Workers == knee.Workers && marginal || low.Workers == best.Workers && falls
		if ratio := float64(high.Workers) / float64(low.Workers); suspect && ratio > widest && high.Workers-low.Workers > 1 {
			widest, workers = ratio, (low.Workers+high.Workers)/2
		}
	}
	return workers, workers > 0
}
