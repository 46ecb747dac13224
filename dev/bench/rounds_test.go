package main

import (
	"io"
	"slices"
	"testing"
)

func TestOneConfigurationReadsOneFigure(t *testing.T) {
	o := mustParse(t, "-rows", "^(empty|options|submitall|slow-task)/submitters=1/limit=100$",
		"-contenders", "workpool,workpool-submit", "-rounds", "1", "-tasks", "500")
	results, err := measureRows(o, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	plain := results[0].scores[0].sample
	var same []string
	for _, res := range results {
		for _, s := range res.scores {
			if s.sample == plain {
				same = append(same, res.name[:5]+" "+s.name)
			}
		}
	}
	if want := []string{"empty workpool", "submi workpool-submit", "optio workpool", "slow- workpool"}; !slices.Equal(same, want) {
		t.Errorf("these read the same: %q, want %q", same, want)
	}
}

func TestEachRoundGoesThroughEveryRow(t *testing.T) {
	var order []string
	rowOf := func(name string) row {
		prepare := func(int) (trial, error) {
			order = append(order, name)
			return trial{run: nothing, finish: nothing}, nil
		}
		return row{name: name, tasks: 1, entrants: []entrant{{contender: subject, prepare: prepare}, {contender: plainGo, prepare: prepare}}}
	}
	const rounds = 5
	if _, err := measureRows(options{rows: []row{rowOf("a"), rowOf("b")}, rounds: rounds}, io.Discard); err != nil || len(order) != 4*rounds {
		t.Fatalf("measured %q, with error %v", order, err)
	}
	for round := range slices.Chunk(order, 4) {
		if round[0] != round[1] || round[2] != round[3] || round[0] == round[2] {
			t.Errorf("a round measured %q, want each row's contenders back to back", round)
		}
	}
}
