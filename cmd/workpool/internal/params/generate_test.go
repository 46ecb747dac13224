package params

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
)

func TestGeneratedValuesAreNewForEachTaskAndTheSameWithinOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.txt")
	if err := os.WriteFile(path, []byte("x\ny\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const text = "{{seq()}} {{line}} {{ SEQ( 100 ) }} {{random(-1, 1)}} {{random(-1,1)}} {{random(-1,1) as other}} {{uuid()}}"
	table, err := New(path, text)
	if err != nil {
		t.Fatal(err)
	}
	template, err := table.Form(text)
	if err != nil {
		t.Fatal(err)
	}
	pairs, ids := map[string]bool{}, map[uuid.UUID]bool{}
	const tasks = 500
	for n := range tasks {
		v := strings.Fields(template.Fill(table.Row(n)))
		if want := fmt.Sprintf("%d %c %d", n+1, "xy"[n%2], n+100); strings.Join(v[:3], " ") != want || v[3] != v[4] {
			t.Fatalf("task %d got %q", n, v)
		}
		pairs[v[4]+"/"+v[5]], ids[uuid.MustParse(v[6])] = true, true
	}
	if got := slices.Sorted(maps.Keys(pairs)); len(got) != 9 || got[0] != "-1/-1" || got[8] != "1/1" || len(ids) != tasks {
		t.Errorf("got the pairs %q, and %d UUIDs", got, len(ids))
	}
}

func TestABadGeneratedValueIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"{{rand(1, 5)}}":                     "{{rand(1,5)}} is not one of",
		"{{random(5)}}":                      "is not one of",
		"{{random(1, 5}}":                    "is not one of",
		"{{uuid(4)}}":                        "is not one of",
		"{{random(5, 1)}}":                   "lower bound first",
		"{{random(0, 1.5)}}":                 `whole numbers of up to 18 digits, not "1.5"`,
		"{{random(0, 9223372036854775807)}}": "up to 18 digits",
		"{{uuid}}":                           "or generate them with",
	} {
		if _, err := New("", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
