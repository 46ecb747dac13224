package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// CSV writes a row for each size, and one for the second half of the self-tuning
// pool's run. It has no text from the user or the target, so none can be a formula.
func CSV(w io.Writer, r *result.Result) error {
	rows := [][]string{{
		"pool", "workers", "throughput", "p50_ms", "p99_ms", "wait_p99_ms",
		"throughput_stddev", "succeeded", "failed", "peak_running", "peak_queued", "mean_seconds", "round_seconds", "knee",
	}}
	for _, s := range r.Sizes {
		pool := "fixed"
		if len(s.Rounds) == 0 {
			pool = "warm-up"
		}
		var rounds []float64
		for _, round := range s.Rounds {
			rounds = append(rounds, round.Seconds)
		}
		row := append([]string{pool}, decimals(
			float64(s.Workers), s.Throughput, s.P50, s.P99, s.WaitP99,
			s.Spread, float64(s.Succeeded), float64(s.Failed), float64(s.PeakRunning), float64(s.PeakQueued), s.MeanSeconds)...)
		rows = append(rows, append(row, strings.Join(decimals(rounds...), " "), strconv.FormatBool(s.Workers == r.Answer.Workers)))
	}
	if r.Tuned != nil && r.Tuned.Settled != nil {
		s, row := r.Tuned.Settled, make([]string, len(rows[0]))
		row[0] = "self-tuning"
		copy(row[1:], decimals(s.MeanLimit, s.Throughput, s.P50, s.P99, s.WaitP99))
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func decimals(xs ...float64) []string {
	cells := make([]string, len(xs))
	for i, x := range xs {
		cells[i] = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 6, 64), "0"), ".")
	}
	return cells
}
