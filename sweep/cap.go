package sweep

import (
	"context"
	"time"
)

// A target that refuses tasks has a quota on their rate, or a cap on how many run at once. Under steady load the
// two look alike. But give a quota a rest, and it takes a crowd of tasks that start together, or if it allows no
// bursts, hardly any of them. A cap takes as many as it did under load.

const (
	crowds    = 5
	crowdRest = 4 // in task times; two restore what a crowd takes from a quota
)

// findCap sets the cap that h met, if it failed because of one.
func (g *holder) findCap(ctx context.Context, h *hold) error {
	if h.Verdict != Failed || !h.tail.mostlyThrottled() || h.tail.Succeeded == 0 || h.Workers == 1 {
		return nil
	}
	useful := h.usefulWorkers()
	size := min(max(int(2*useful), h.Workers), g.maxWorkers)
	rest := crowdRest * seconds(h.tail.BusySeconds/float64(h.tail.Succeeded))
	var taken []int
	for range crowds {
		if err := sleep(ctx, max(rest, sampleInterval)); err != nil {
			return err
		}
		t := &trial{sweeper: g.sweeper, step: Progress{Phase: Holding, Workers: size}, load: load{tasks: size}, crowd: true}
		round, err := t.run(ctx)
		if err != nil {
			return err
		}
		taken = append(taken, round.Succeeded)
	}

	// Workers also spend time on the network, where they count for no cap. So more may have seemed useful.
	least := useful
	if len(g.sizes) > 0 {
		least = min(least, float64(last(g.sizes).Workers))
	}
	if n := quantile(taken, 0.5); n < size && precision*float64(n) >= least && float64(n) <= precision*useful+1 {
		h.cap = min(n, h.Workers-1) // quick tasks do not quite start together, so a crowd may overstate
	}
	return nil
}

// cap returns the most tasks that the target takes at once, or 0 if the holds show no such limit.
func (g *holder) cap() int {
	if _, bad := g.bracket(); bad != nil {
		return bad.cap
	}
	return 0
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 { // under synctest, a timer that is due when it is set can crash the race detector: Go issue 78156
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
