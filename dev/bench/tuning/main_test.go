package main

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/tune/livetest"
	"github.com/workpool/workpool/internal/tune/sim"
)

func TestPrintsARowAndPlotsIt(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	if err := run(t, &out, options{pattern: regexp.MustCompile("blocked"), seed: 1, svg: dir}); err != nil {
		t.Fatal(err)
	}
	if want := "| blocked | – | done in "; !strings.Contains(out.String(), want) {
		t.Errorf("no %q in:\n%s", want, &out)
	}
	svg, err := os.ReadFile(filepath.Join(dir, "tuning-blocked.svg"))
	if err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg, new(struct{})); err != nil {
		t.Errorf("the plot is not XML: %v", err)
	}
}

func TestAPatternThatMatchesNothingIsAnError(t *testing.T) {
	if err := run(t, io.Discard, options{pattern: regexp.MustCompile("nothing")}); err == nil {
		t.Error("no error")
	}
}

func TestThePeerIsCreditedWithItsBestAttempt(t *testing.T) {
	missed := errors.New("missed")
	worstFirst := []sim.Score{
		{Share: 0.5, Outcome: sim.Outcome{Seen: sim.Seen{Running: 4}}, Err: missed},
		{Share: 0.9, Outcome: sim.Outcome{Seen: sim.Seen{Running: 7}}, Err: missed},
		{Share: 1, Outcome: sim.Outcome{Seen: sim.Seen{Running: 500}}, Err: missed},
		{Share: 0.96, Outcome: sim.Outcome{Seen: sim.Seen{Running: 20}}, Err: missed},
		{Share: 0.96, Outcome: sim.Outcome{Seen: sim.Seen{Running: 9}}},
	}
	r := row{scenario: sim.Scenario{Phases: []sim.Phase{{Goal: sim.Usual}}}}
	for _, s := range worstFirst {
		r.peers = append(r.peers, attempt{result: livetest.Result{Scores: []sim.Score{s}}})
		if got := final(r.peer().result); got.Running != s.Running {
			t.Errorf("chose %+v over %+v", got, s)
		}
	}
}

func TestHashingIsScoredAgainstTheBestMeasuredSize(t *testing.T) {
	if testing.Short() {
		t.Skip("runs in real time")
	}
	r, err := playCPUBound(pace{0, 200 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	if share := final(r.best).Share; share < 0.999 || share > 1.001 {
		t.Errorf("the best fixed size has a share of %v", share)
	}
}
