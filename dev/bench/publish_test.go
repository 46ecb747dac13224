package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/workpool/workpool/cluster/dev/bench/internal/page"
)

func TestPublishFillsEveryFigureOfTheRealPages(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(filepath.Dir(filepath.Join(root, publishedChart)), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"README.md", page.Performance} {
		if err := save(filepath.Join(root, name), readFile(t, filepath.Join("..", "..", name))); err != nil {
			t.Fatal(err)
		}
	}

	// Every peer takes half of workpool's time.
	var results []result
	for _, r := range mustParse(t, "-publish", root).rows {
		res := result{row: r}
		for _, e := range r.entrants {
			ns := 617.0
			if e.contender == subject {
				ns *= 2
			}
			res.scores = append(res.scores, summarize(e.contender, 1, slices.Repeat([]sample{{time: ns}}, minRounds)))
		}
		results = append(results, res)
	}
	if err := publish(root, results, minRounds); err != nil {
		t.Fatal(err)
	}
	output(t, "-publish", root, "-billion", "-tasks", "10k")

	wantAll(t, readFile(t, filepath.Join(root, "README.md")), "| `Do`, 16 callers | 1,200 | pond | **0.50** |", "## Documentation",
		"| Hashed channels | One key **0.50**; 1,000 keys **0.50** |", "| Sharded pool | CRC-32 of 64 bytes **0.50**; ")
	wantAll(t, readFile(t, filepath.Join(root, page.Performance)), "Medians of 5 rounds", "ran 10,000 empty tasks",
		"| 1,000 keys | 1,200 | Hashed channels | **0.50** | **0.50** | **0.50** |", "| "+headlines["burst/queue=1024"]+" | 1,200 |",
		"| `Do` inside a `Do` | 1,200 | `Do` alone |", "| Five children | 1,200 |", "| 1,000 keys | 1,200 | Goroutine per key, unlimited |",
		"| Four CRCs to one AES | 1,200 | **0.50** | **0.50** |")
	wantAll(t, readFile(t, filepath.Join(root, publishedChart)), "1,200 ns")
}

// Each row in turn is workpool's only loss. Whatever the performance page then shows in bold, the README must too.
func TestReadmeHasEveryLossOfThePerformancePage(t *testing.T) {
	rows := publishedRows()
	for _, lost := range rows {
		f := source{}
		for _, r := range rows {
			res := result{row: r}
			for _, e := range r.entrants {
				ns := 100.0
				if r.name == lost.name && e.contender == subject {
					ns *= 2
				}
				res.scores = append(res.scores, summarize(e.contender, 1, []sample{{time: ns}}))
			}
			f.results = append(f.results, res)
		}
		var shown int
		for _, fig := range figures {
			if fig.page == page.Performance {
				shown += strings.Count(fig.render(&f).markdown(), "0.50**")
			}
		}
		if got := strings.Count(lossesTable(&f).markdown(), "0.50**"); got != shown {
			t.Errorf("%s: the README has %d losses, and the page %d", lost.name, got, shown)
		}
	}
}

func TestPublishingElsewhereFailsBeforeMeasuring(t *testing.T) {
	var progress strings.Builder
	if err := run(mustParse(t, "-publish", t.TempDir()), io.Discard, &progress); err == nil || progress.Len() > 0 {
		t.Errorf("error is %v, progress is %q", err, &progress)
	}
}

func TestASpeedShowsLossesAndNoise(t *testing.T) {
	ours := roundsOf(98, 99, 100, 101, 102)
	for want, theirs := range map[string]score{
		"2.0":       roundsOf(198, 199, 200, 201, 202),
		"0.92":      roundsOf(90, 91, 92, 93, 94),
		"**0.90**":  roundsOf(88, 89, 90, 91, 92),
		"**≈0.80**": roundsOf(60, 70, 80, 150, 160),
	} {
		if got := speed(ours, theirs); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
