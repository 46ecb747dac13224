package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEveryServiceAndGrowthRowRuns(t *testing.T) {
	for _, r := range allRows() {
		if r.kind.suite() == suiteFlood || r.tasks > 0 { // another test runs those
			continue
		}
		n := 333
		if strings.HasSuffix(r.name, "callers=16") {
			n = ringSize + 123
		}
		for _, e := range r.entrants {
			if err := try(e, n); err != nil {
				t.Errorf("%s: %s: %v", r.name, e.name, err)
			}
		}
	}
}

func TestCheckCatchesARequestThatSkipsATask(t *testing.T) {
	for _, served := range []int{4, 5} {
		s := server{open: func(s serving) (handler, error) {
			return handler{close: nothing, serve: func(_ context.Context, first int) error {
				for i := range served {
					s.run((first + i) % ringSize)
				}
				return nil
			}}, nil
		}}
		if err := try(onServers([]server{s}, requests{callers: 3, tasks: 5})[0], 1000); (err == nil) != (served == 5) {
			t.Errorf("%d tasks of 5: error is %v", served, err)
		}
	}
}

func TestGoPerKeyKeepsEachKeysOrder(t *testing.T) {
	const keys = 3
	var got [keys][]int
	p, err := openGoPerKey(setup{ids: ringSize, run: func(id int) { got[id%keys] = append(got[id%keys], id) }}, keys)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(p.submitRange(0, keys*1000, ringSize-1), p.close()); err != nil {
		t.Fatal(err)
	}
	for key, ids := range got {
		if len(ids) != 1000 || !slices.IsSorted(ids) {
			t.Errorf("key %d ran %v", key, ids)
		}
	}
}

func TestFreshContextAllocatesAsStated(t *testing.T) {
	got := testing.AllocsPerRun(100, func() {
		_, cancel := fresh()
		cancel()
	})
	if got != freshAllocs {
		t.Errorf("%v allocations, want %d", got, freshAllocs)
	}
}

func TestHeapRowSeesWhatARunKeeps(t *testing.T) {
	for _, keeps := range []bool{false, true} {
		var g growth = func(s *scene, _, n int) func() error {
			var kept [][]byte
			s.cleanup(infallible(func() { clear(kept) }))
			return each(n, func(i int) error {
				if kept = append(kept, make([]byte, heapSlack)); !keeps {
					kept = nil
				}
				s.mark(i)
				return nil
			})
		}
		s, err := measure(g.at(subject, 1), kindHeap, 4)
		if err != nil {
			t.Fatal(err)
		}
		if got, o := keepsHeapFlat.judge(result{row: row{tasks: 4}}, summarize(subject, 4, []sample{s})); o != metIf(!keeps) {
			t.Errorf("keeps=%v: %s is %v", keeps, got, o)
		}
	}
}

func TestEarlierCommitIsARivalOfItsOwn(t *testing.T) {
	for theirs, want := range map[float64]string{91: "met", 90: "MISSED level with earlier"} {
		res := resultOf("row", scored(subject, 100, 0), scored(earlier, theirs, 0), scored(antsLib, 100, 0))
		res.targets = []target{level(bestBounded)}
		res.row = res.besideEarlier()
		if _, got := res.verdict(); got != want {
			t.Errorf("earlier at %v: got %q, want %q", theirs, got, want)
		}
	}
}

func TestSuitesAreReportedApart(t *testing.T) {
	wantAll(t, output(t, "-suite", "service", "-rows", "^do/callers=1$|^rate", "-rounds", "1", "-tasks", "20"),
		"What a service does", "4× pond", "a second")
	wantAll(t, output(t, "-suite", "growth", "-rows", "nesting|heap/do", "-rounds", "1", "-tasks", "20"),
		"Growth", "workpool-10n at most 2× the time", "KiB")
	for args, want := range map[string]string{"-suite all": `unknown suite "all"`, "-suite flood -rows ^do/": "no row matches"} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v, want it to contain %q", args, err, want)
		}
	}
}
