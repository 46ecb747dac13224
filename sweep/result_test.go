package sweep

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
)

// testdata/v1.json is never regenerated: every later release must open it.
func TestVersion1KeepsEveryField(t *testing.T) {
	saved, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	strict := json.NewDecoder(bytes.NewReader(saved))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(Result)); err != nil {
		t.Errorf("a field has been removed or renamed: %v", err)
	}

	r, err := Read(bytes.NewReader(saved))
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Sizes) == 0 || len(r.Tuned.Path) == 0 {
		t.Fatalf("got %+v", r)
	}
	for _, s := range r.Sizes {
		again := s.Figures
		if again.summarize(s.Rounds); math.Abs(again.Throughput-s.Throughput) > 1e-6 || again.Counts != s.Counts {
			t.Errorf("the figures have changed their meaning: saved %+v, now %+v", s.Figures, again)
		}
	}
}

func TestReadRefusesOtherFiles(t *testing.T) {
	for saved, want := range map[string]string{
		`{"format": "workpool-sweep", "version": 2, "sizes": "changed"}`:        "format version 2",
		`{"format": "workpool-sweep", "version": 1, "sizes": [{"workers": 0}]}`: "rising order",
		`{"format": "workpool-sweep", "version": 1, "siz`:                       "not a sweep result",
		`{"name": "package"}`: "not a sweep result",
	} {
		if _, err := Read(strings.NewReader(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", saved, err, want)
		}
	}
}
