package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/workpool/workpool/sweep"
)

// CSV writes a row for each size, and one for the self-tuning pool. It has no text
// from the user or the target, so a spreadsheet finds no formula in it.
func CSV(w io.Writer, r *sweep.Result) error {
	rows := [][]string{{
		"workers", "knee", "rounds", "throughput", "throughput_stddev", "p50_ms", "p99_ms", "wait_p99_ms",
		"succeeded", "failed", "peak_running", "peak_queued", "mean_seconds", "round_seconds",
	}}
	for _, e := range entries(r) {
		var rounds []float64
		for _, round := range e.Rounds {
			rounds = append(rounds, round.Seconds)
		}
		row := append([]string{e.label, strconv.FormatBool(e.knee)}, decimals(
			float64(len(rounds)), e.Throughput, e.Spread, e.P50, e.P99, e.WaitP99,
			float64(e.Succeeded), float64(e.Failed), float64(e.PeakRunning), float64(e.PeakQueued), e.MeanSeconds)...)
		rows = append(rows, append(row, strings.Join(decimals(rounds...), " ")))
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
