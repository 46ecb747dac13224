package sweep

import (
	"context"
	"slices"
)

const (
	// The climb is judged on a single round at first, so its margins are wider than the
	// tolerance.
	plateauMargin = 0.15 // this near the best throughput, a size is on the plateau
	fallMargin    = 0.25 // this far below it, the target is suffering

	laterLooks  = 2
	refinements = 2 // sizes added after each of them

	resolution = 1.125 // sizes this close have nothing worth trying between them
)

// chooseSizes warms up the given sizes, or searches for some: larger ones for as long as they
// help, and then a few near the knee.
func (s *sweeper) chooseSizes(ctx context.Context) error {
	if s.workers != nil {
		return s.warmUpAll(ctx, s.workers)
	}
	if err := s.climb(ctx); err != nil {
		return err
	}
	for range laterLooks {
		// Another look may undo what noise in the first suggested.
		again := s.result.contenders()
		s.random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
		if err := s.warmUpAll(ctx, again); err != nil {
			return err
		}
		if err := s.climb(ctx); err != nil {
			return err
		}
		for range refinements {
			if workers, ok := s.result.refine(); ok {
				if err := s.add(ctx, workers); err != nil {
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

// add warms up a new size. If that goes badly it has a second chance, since the search does not
// return to it.
func (s *sweeper) add(ctx context.Context, workers int) error {
	if err := s.warmUp(ctx, workers); err != nil {
		return err
	}
	if sizes := s.result.usable(); has(sizes, workers) && !suffers(*s.result.size(workers), sizes) {
		return nil
	}
	return s.warmUp(ctx, workers)
}

// suffers reports whether a size is far slower than the best, for being too large.
func suffers(s Size, sizes []Size) bool {
	best := fastest(sizes)
	return s.Throughput < (1-fallMargin)*best.Throughput && s.P99 > best.P99
}

func has(sizes []Size, workers int) bool {
	return slices.ContainsFunc(sizes, func(s Size) bool { return s.Workers == workers })
}

// ceiling returns the most workers that the search may try.
func (c *config) ceiling() int {
	if c.tasks > 0 {
		return min(c.maxWorkers, c.tasks)
	}
	return c.maxWorkers
}

func (s *sweeper) climb(ctx context.Context) error {
	for {
		workers, end := s.result.higher(s.ceiling())
		if s.result.ClimbEnd = end; end != "" {
			return nil
		}
		if err := s.add(ctx, workers); err != nil {
			return err
		}
	}
}

// usable returns the healthy sizes that are not too large for the latency goal. Under steady
// arrivals it is the small sizes that miss a goal, and they are kept to climb on.
func (r *Result) usable() []Size {
	sizes, _ := healthy(r.Sizes)
	return slices.DeleteFunc(sizes, func(s Size) bool { return r.Plan.Rate == 0 && s.clearlyOverGoal() })
}

// contenders returns the usable sizes from the first that has half of the best throughput.
func (r *Result) contenders() (workers []int) {
	sizes := r.usable()
	for _, s := range sizes {
		if s.Workers >= fewestWithin(sizes, 0.5).Workers {
			workers = append(workers, s.Workers)
		}
	}
	return workers
}

// higher returns the next larger size to try, or the reason not to.
func (r *Result) higher(ceiling int) (workers int, end ClimbEnd) {
	if len(r.Sizes) == 0 {
		return 1, ""
	}
	top, sizes := last(r.Sizes), r.usable()
	if sound, _ := healthy(r.Sizes); !has(sound, top.Workers) {
		return 0, AtErrors
	}
	if !has(sizes, top.Workers) {
		return 0, AtGoal
	}
	switch {
	case suffers(top, sizes):
		return 0, AtLatency
	case top.Workers >= 8*fewestWithin(sizes, plateauMargin).Workers, top.Workers >= 4*fewestWithin(sizes, Tolerance).Workers:
		return 0, AtPlateau
	case top.Workers >= ceiling:
		return 0, AtCeiling
	}
	return min(2*top.Workers, ceiling), ""
}

// refine returns the middle of the widest gap between sizes that may hide the knee, if any is
// worth splitting.
func (r *Result) refine() (workers int, ok bool) {
	sizes := r.usable()
	if len(sizes) == 0 {
		return 0, false
	}
	best, knee := fastest(sizes), fewestWithin(sizes, Tolerance)
	// A knee that only just qualifies may fall short in the rounds.
	marginal := knee.Throughput < (1-Tolerance/2)*best.Throughput
	if i := slices.IndexFunc(sizes, func(s Size) bool { return r.keepsUp(s) && !s.clearlyOverGoal() }); i >= 0 {
		best, knee = sizes[i], sizes[i]
		marginal = knee.capacity(knee.Workers) < (1+plateauMargin)*r.Plan.Rate
	} else if knee.Workers == last(r.Sizes).Workers {
		return 0, false // it is not among these sizes
	}

	widest := resolution
	for i, high := range r.Sizes[1:] {
		low := r.Sizes[i]
		// If the best size is followed by a fall, the true best may lie between.
		falls := high.Throughput < (1-Tolerance)*best.Throughput || !has(sizes, high.Workers)
		suspect := high.Workers == knee.Workers || low.Workers == knee.Workers && marginal || low.Workers == best.Workers && falls
		if ratio := float64(high.Workers) / float64(low.Workers); suspect && ratio > widest && high.Workers-low.Workers > 1 {
			widest, workers = ratio, (low.Workers+high.Workers)/2
		}
	}
	return workers, workers > 0
}
