package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
)

// corePairs are the README's, and those in which a single queue or lock is likeliest to show.
var corePairs = append(slices.Clone(readmePairs),
	pair{"`Submit`, 100 callers", "empty/submitters=100/limit=1000", "Sharded pool", named(sharded)},
	pair{"SHA-256 of 1 kB, 200 callers", shardedName("sha256-1k", 200), "Sharded pool", named(sharded)},
	pair{"Five children, 256 callers", "children-5/callers=256", "Channel pool", named(oneChannel)},
	pair{"1,000 keys, 256 callers", "keys/keys=1000/callers=256", "Hashed channels", named(hashedChannels)},
)

// coreCounts returns 1, 2, 4 and so on, and ends with most.
func coreCounts(most int) []int {
	var counts []int
	for n := 1; n < most; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, most)
}

// runCores measures corePairs at each count of cores, and returns a table with a column for each.
func runCores(o options, progress io.Writer) (document, error) {
	most := runtime.GOMAXPROCS(0)
	defer runtime.GOMAXPROCS(most)

	o.rows = slices.DeleteFunc(allRows(), func(r row) bool {
		return !slices.ContainsFunc(corePairs, func(p pair) bool { return p.row == r.name })
	})
	t := table{header: []string{"Work", "Peer"}, align: "ll"}
	for _, p := range corePairs {
		t.add(p.title, p.peerTitle)
	}
	for _, cores := range coreCounts(most) {
		fmt.Fprintf(progress, "GOMAXPROCS %d\n", cores)
		runtime.GOMAXPROCS(cores)
		results, err := measureRows(o, progress)
		if err != nil {
			return nil, err
		}
		f := source{results: results}
		t.header = append(t.header, fmt.Sprint("GOMAXPROCS ", cores))
		t.align += "r"
		for i, p := range corePairs {
			ours, theirs := f.both(p.row, p.peer)
			cell := fmt.Sprintf("%s%s (%s ns)", noise(ours, theirs), twoDigits(theirs.time/ours.time), twoDigits(ours.time))
			t.lines[i] = append(t.lines[i], cell)
		}
	}
	return document{bullets{machine() + ".", "Each figure is workpool's speed over the peer's, with its own time per task."}, t}, nil
}
