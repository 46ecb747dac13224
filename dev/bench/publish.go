package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/workpool/workpool/cluster/dev/bench/internal/page"
)

// A figure is a part of a page that -publish writes.
type figure struct {
	page, name string
	render     func(*source) block
}

var figures = []figure{
	{"README.md", "speed", pairsTable(readmePairs)},
	{"README.md", "losses", lossesTable},
	{page.Performance, "run", conditionsOfRun},
	{page.Performance, "service", serviceTable},
	{page.Performance, "flood", floodTable},
	{page.Performance, "sharded", shardedTable},
	{page.Performance, "results", pairsTable(resultPairs)},
	{page.Performance, "costs", costs},
}

const (
	publishedChart = "docs/img/performance.svg"
	billionFigure  = "billion"
)

// A pair sets workpool beside one peer, on one row.
type pair struct {
	title, row string
	peerTitle  string
	peer       rival
}

// readmePairs are the calls that most programs make. lossesTable follows them.
var readmePairs = []pair{
	{"`Do`, 16 callers", "do/callers=16", "pond", named(pondLib)},
	{"`Do`, 16 callers", "do/callers=16", "Semaphore and `go`", named(semaphoreGo)},
	{"`Acquire`, 16 callers", "acquire/callers=16", "Channel semaphore", named(semaphoreChan)},
	{"Group of five, 16 callers", "group-of-5/callers=16", "errgroup", named(errgroupFree)},
	{"Large group", "group/submitters=1/limit=100", "errgroup", named(errgroupLib)},
	{"`Map`", "map/limit=100", "rill", either(rillLib, rillWide)},
	{"`Submit`, 100 callers", "empty/submitters=100/limit=1000", "Channel pool", named(oneChannel)},
}

// servicePairs name their rows without the count of callers.
var servicePairs = []pair{
	{"`Acquire`", "acquire", "Channel semaphore", named(semaphoreChan)},
	{"`Acquire`", "acquire", "`semaphore.Weighted`", named(weightedLib)},
	{"`Do`", "do", "pond", named(pondLib)},
	{"`Do`", "do", "Semaphore and `go`", named(semaphoreGo)},
	{"`Do` with a time-out", "do-timeout", "pond", named(pondLib)},
	{"`Do` inside a `Do`", "do-nested", "`Do` alone", named(subjectAlone)},
	{"`Do` with a cost", "do-cost", "`Do` alone", named(subjectAlone)},
	{"Byte budget", "budget", "errgroup and `semaphore.Weighted`", named(errgroupLib)},
	{"Group of five", "group-of-5", "errgroup, unlimited", named(errgroupFree)},
	{"Group of five", "group-of-5", "pond", named(pondLib)},
	{"Child pool", "child", "Channel pool", named(oneChannel)},
	{"Five children", "children-5", "Channel pool", named(oneChannel)},
	{"Three priorities", "priorities", "Channel pool", named(oneChannel)},
	{"One key", "keys/keys=1", "Hashed channels", named(hashedChannels)},
	{"1,000 keys", "keys/keys=1000", "Hashed channels", named(hashedChannels)},
	{"1,000 keys", "keys/keys=1000", "Goroutine per key, unlimited", named(goPerKey)},
	{"Rate limiter", "limiter", "Channel pool", named(oneChannel)},
	{"Round trip", "roundtrip", "Channel pool", named(oneChannel)},
	{"No queue", "crowd/queue=0", "Channel pool", named(oneChannel)},
	{"Queue of 10", "crowd/queue=10", "Channel pool", named(oneChannel)},
}

var resultPairs = []pair{
	{"Large group", "group/submitters=1/limit=100", "errgroup", named(errgroupLib)},
	{"Large group, no queue", "group/queue=0/limit=100", "errgroup", named(errgroupLib)},
	{"Futures", "futures/limit=100", "pond", named(pondLib)},
	{"`Map`", "map/limit=100", "conc", either(concLib, concWide)},
	{"`Map`", "map/limit=100", "rill", either(rillLib, rillWide)},
	{"`MapSlice`", "mapslice/slow=none", "conc", named(concLib)},
	{"`Batch` of 500", "batch/size=500", "rill", named(rillLib)},
	{"Fetch, retry and batch", "etl/latency=5ms", "rill", named(rillLib)},
	{"`SubmitAll`", "submitall/submitters=1/limit=100", "`Submit`", named(subjectSubmit)},
}

// either gives a peer the better of two set-ups.
func either(a, b contender) rival {
	return rival{a.name, func(c contender) bool { return c == a || c == b }}
}

// A source hands results to the figures, and notes the rows that they ask for.
type source struct {
	results []result
	rounds  int
	asked   []string
}

func (f *source) of(row string) result {
	f.asked = append(f.asked, row)
	return f.results[slices.IndexFunc(f.results, func(res result) bool { return res.name == row })]
}

// both returns the scores of workpool and of r on a row.
func (f *source) both(row string, r rival) (ours, theirs score) {
	ours, _ = f.of(row).fastest(theSubject)
	theirs, _ = f.of(row).fastest(r)
	return ours, theirs
}

// publishedRows returns the rows that the figures need. It finds them by rendering made-up results.
func publishedRows() []row {
	var f source
	for _, r := range allRows() {
		res := result{row: r}
		for _, e := range r.entrants {
			res.scores = append(res.scores, summarize(e.contender, 1, []sample{{time: 1}}))
		}
		f.results = append(f.results, res)
	}
	for _, fig := range figures {
		fig.render(&f)
	}
	return slices.DeleteFunc(allRows(), func(r row) bool { return !slices.Contains(f.asked, r.name) })
}

// checkPages returns an error unless the pages under root have a place for every figure.
func checkPages(root string) error {
	for _, fig := range figures {
		if err := page.Check(filepath.Join(root, fig.page), fig.name); err != nil {
			return err
		}
	}
	return page.Check(filepath.Join(root, page.Performance), billionFigure)
}

func publish(root string, results []result, rounds int) error {
	f := source{results: results, rounds: rounds}
	errs := []error{saveChart(filepath.Join(root, publishedChart), results)}
	for _, fig := range figures {
		errs = append(errs, page.Fill(filepath.Join(root, fig.page), fig.name, fig.render(&f).markdown()))
	}
	return errors.Join(errs...)
}

func publishBillion(root string, samples []heapSample) error {
	first, last := samples[0], samples[len(samples)-1]
	return page.Fill(filepath.Join(root, page.Performance), billionFigure, fmt.Sprintf(
		"One pool ran %s empty tasks in %s s. The live heap and stacks took %s after the first tenth, and %s at the end.",
		count(last.tasks), twoDigits(last.elapsed.Seconds()), kibibytes(first.live), kibibytes(last.live)))
}

// speed returns workpool's speed over the other's, in bold if it is more than 10% behind.
func speed(ours, theirs score) string {
	s := noise(ours, theirs) + twoDigits(theirs.time/ours.time)
	if loses(ours, theirs) {
		return "**" + s + "**"
	}
	return s
}

func loses(ours, theirs score) bool { return ours.time > levelFactor*theirs.time }

func pairsTable(pairs []pair) func(*source) block {
	return func(f *source) block {
		t := table{header: []string{"Work", "ns", "Peer", "Speed"}, align: "lrlr"}
		for _, p := range pairs {
			ours, theirs := f.both(p.row, p.peer)
			t.add(p.title, twoDigits(ours.time), p.peerTitle, speed(ours, theirs))
		}
		return t
	}
}

func serviceTable(f *source) block {
	t := table{header: []string{"Call", "ns", "Peer", "1 caller", "16", "256"}, align: "lrlrrr"}
	for _, p := range servicePairs {
		cells := []string{p.title, "", p.peerTitle}
		for _, callers := range callerCounts {
			ours, theirs := f.both(callersName(p.row, callers), p.peer)
			cells = append(cells, speed(ours, theirs))
			if callers == 16 {
				cells[1] = twoDigits(ours.time)
			}
		}
		t.add(cells...)
	}
	return t
}

// floodTable has the rows of the chart.
func floodTable(f *source) block {
	t := table{header: []string{"Tasks", "ns", "Channel pool", "Best library", "`go`"}, align: "lrrrr"}
	for _, res := range f.results {
		if res.headline != "" {
			ours, channel := f.both(res.name, theChannel)
			_, library := f.both(res.name, bestLibrary)
			_, goroutines := f.both(res.name, theGo)
			t.add(res.headline, twoDigits(ours.time), speed(ours, channel), speed(ours, library), speed(ours, goroutines))
		}
	}
	return t
}

func shardedTable(f *source) block {
	t := table{header: []string{"Task", "ns", "2 submitters", "200"}, align: "lrrr"}
	for _, task := range shardedTasks {
		few, fewSharded := f.both(shardedName(task.name, shardedSubmitters[0]), named(sharded))
		many, manySharded := f.both(shardedName(task.name, shardedSubmitters[1]), named(sharded))
		t.add(task.title, twoDigits(few.time), speed(few, fewSharded), speed(many, manySharded))
	}
	return t
}

func conditionsOfRun(f *source) block {
	var spreads []float64
	for _, res := range f.results {
		for _, s := range res.scores {
			spreads = append(spreads, math.Max(s.spread.Hi/s.time-1, 1-s.spread.Lo/s.time))
		}
	}
	return bullets{
		machine() + ".",
		fmt.Sprintf("Medians of %d rounds. Half have a %g%% confidence interval within ±%.0f%%.", f.rounds, 100*confidence, 100*quantile(spreads, 0.5)),
		"Peers: " + strings.Join(peerVersions(), ", ") + ".",
	}
}

// costs has the figures that are no comparison of speed with a peer.
func costs(f *source) block {
	multiple := func(row string, variant contender) string {
		plain, other := f.both(row, named(variant))
		return twoDigits(other.time / plain.time)
	}
	var steepest string
	var most float64
	for _, r := range growthRows() {
		if small, large := f.both(r.name, named(subjectLarge)); large.time/small.time > most {
			steepest, most = strings.Split(r.name, "/")[1], large.time/small.time
		}
	}
	const options, watched = "options/submitters=1/limit=100", "slow-task/submitters=1/limit=100"
	submit, _ := f.both(options, theSubject)
	do, _ := f.both("do/callers=16", theSubject)
	paced, channel := f.both("latency/gap=2us", theChannel)
	idle, _ := f.both("idle", theSubject)
	return bullets{
		fmt.Sprintf("`Submit` makes %.2f allocations a task, and `Do` makes %.1f beyond its context's.", submit.allocs, do.allocs-freshAllocs),
		fmt.Sprintf("An empty task takes %s times as long with `WithAutoTune`, %s with `WithTiming` and %s with `WithSlowTask`.",
			multiple(options, subjectTuned), multiple(options, subjectTimed), multiple(watched, subjectWatched)),
		fmt.Sprintf("With a task every 2 µs, 99%% start within %s µs, against %s µs on a channel pool.", twoDigits(paced.p99/1e3), twoDigits(channel.p99/1e3)),
		fmt.Sprintf("Ten times as many queued tasks, waiters, children, keys, priorities, contexts or levels of nesting multiply an operation's time by at most %s (`%s`).",
			twoDigits(most), steepest),
		fmt.Sprintf("Under `WithFairShare`, a task takes %s times as long among 100,000 tenants as among 100 if they come and go, and %s times if all have tasks queued.",
			multiple("fair/passing", subjectCrowded), multiple("fair/all-queued", subjectCrowded)),
		fmt.Sprintf("A process with an idle pool uses %s of a core.", percent(idle.cpu/idle.time)),
	}
}
