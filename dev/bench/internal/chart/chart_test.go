package chart

import (
	"bytes"
	"encoding/xml"
	"math"
	"testing"
)

func wantSVG(t *testing.T, svg []byte, err error, texts ...string) {
	t.Helper()
	if err == nil {
		err = xml.Unmarshal(svg, new(struct{}))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if !bytes.Contains(svg, []byte(text)) {
			t.Errorf("no %q in:\n%s", text, svg)
		}
	}
}

func TestStepsNamesEachLine(t *testing.T) {
	points := []Point{{X: 0, Y: 1}, {X: 2, Y: 8}}
	svg, err := Steps("a < b", "seconds", Line{"tuned", Ours, points}, Line{"knee", Reference, points})
	wantSVG(t, svg, err, "a &lt; b", "seconds", "tuned", "knee", "Arial")
}

func TestBarsMayLeaveARowHalfEmpty(t *testing.T) {
	panel := Panel{"bursts", []Bar{{"workpool", "60 ns", Ours, 60}, {"channel", "110 ns", Peer, 110}}}
	svg, err := Bars("medians", []Panel{panel, panel, panel})
	wantSVG(t, svg, err, "bursts", "workpool", "110 ns", "medians")
}

func TestAValueThatIsNotANumberIsAnError(t *testing.T) {
	if _, err := Steps("", "", Line{Points: []Point{{Y: math.NaN()}}}); err == nil {
		t.Error("Steps drew it")
	}
	if _, err := Bars("", []Panel{{Bars: []Bar{{Value: math.NaN()}}}}); err == nil {
		t.Error("Bars drew it")
	}
}
