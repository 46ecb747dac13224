package main

import "github.com/workpool/workpool/cluster/dev/bench/internal/chart"

// saveChart draws the headline rows among results, if a file was named.
func saveChart(name string, results []result) error {
	if name == "" {
		return nil
	}
	var panels []chart.Panel
	for _, res := range results {
		if panel := panelOf(res); res.headline != "" && len(panel.Bars) > 0 {
			panels = append(panels, panel)
		}
	}
	svg, err := chart.Bars("Median time per task; shorter is faster. Each panel has its own scale, and shows its fastest library.\n"+
		"† Unbounded queue. ‡ Bounds nothing. "+machine()+".", panels)
	if err != nil {
		return err
	}
	return save(name, string(svg))
}

func panelOf(res result) chart.Panel {
	panel := chart.Panel{Title: res.headline}
	for _, r := range []rival{theSubject, theChannel, bestLibrary, theGo} {
		if s, ok := res.fastest(r); ok {
			bar := chart.Bar{Name: s.label(), Note: twoDigits(s.time) + " ns", Role: chart.Peer, Value: s.time}
			if s.role == roleSubject {
				bar.Role = chart.Ours
			}
			panel.Bars = append(panel.Bars, bar)
		}
	}
	return panel
}
