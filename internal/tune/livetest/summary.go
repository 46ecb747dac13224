package livetest

import (
	"fmt"

	"github.com/workpool/workpool/internal/tune/sim"
)

// Summary returns the figures of s that g asks about.
func Summary(g sim.Goal, s sim.Score) string {
	switch {
	case g.BurstTime > 0 && s.BurstTime > 0:
		return fmt.Sprintf("%.2f× the time", s.BurstTime)
	case g.Finish && len(s.Bursts) > 0:
		return fmt.Sprintf("done in %.1f s", s.Bursts[0].Seconds())
	case g.BurstTime > 0 || g.Finish:
		return "unfinished"
	case g.WaitP99 > 0:
		return fmt.Sprintf("p99 %.1f ms, limit %d", 1000*s.WaitP99.Seconds(), s.MaxLimit)
	case g.Peak > 0 && g.Throughput == 0:
		return fmt.Sprintf("at most %d", s.Peak)
	}
	text := fmt.Sprintf("%.1f%% with %.1f", 100*s.Share, s.Running)
	if g.Peak > 0 {
		text += fmt.Sprintf(", at most %d", s.Peak)
	}
	if g.Refused > 0 {
		text += fmt.Sprintf(", %.1f%% refused", 100*s.Refused)
	}
	if g.Fairness > 0 {
		text += fmt.Sprintf(", index %.2f", s.Fairness)
	}
	return text
}
