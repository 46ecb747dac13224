package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// A row is one workload in one shape, with who runs it and what workpool is
// to achieve on it.
type row struct {
	name     string
	kind     kind
	entrants []entrant
	targets  []target

	// shape is set on rows that share a workload, and so may share a configuration.
	// That is measured once, and reads the same in each of them.
	shape string

	tasks    int // the task count, if it is part of the shape
	minTasks int // otherwise the least that calibration may choose

	allocFree bool   // neither the task nor starting workers explains allocations
	headline  string // if set, the row is charted under this title
}

// A kind says what a row measures.
type kind int

const (
	kindSpeed kind = iota
	kindLatency
	kindIdle
	kindService
	kindGrowth
	kindHeap
)

// A suite is a set of rows that -suite can pick.
type suite string

const (
	suiteFlood   suite = "flood"
	suiteService suite = "service"
	suiteGrowth  suite = "growth"
)

func (k kind) suite() suite {
	switch k {
	case kindService:
		return suiteService
	case kindGrowth, kindHeap:
		return suiteGrowth
	default:
		return suiteFlood
	}
}

// An entrant is a contender, bound to a row's workload.
type entrant struct {
	contender
	prepare func(n int) (trial, error)
	alias   string // the configuration, if it is not the one that the contender's name stands for
}

// configuration tells apart the entrants of the rows that have one shape.
func (e entrant) configuration() string { return cmp.Or(e.alias, e.name) }

func onPools(drivers []driver, w poolWorkload) []entrant {
	entrants := make([]entrant, len(drivers))
	for i, d := range drivers {
		entrants[i] = entrant{contender: d.contender, prepare: func(n int) (trial, error) { return w.prepare(d, n) }}
	}
	return entrants
}

func onMappers(mappers []mapper, w mapWorkload) []entrant {
	entrants := make([]entrant, len(mappers))
	for i, m := range mappers {
		entrants[i] = entrant{contender: m.contender, prepare: func(n int) (trial, error) { return w.prepare(m, n) }}
	}
	return entrants
}

func onServers(servers []server, w serverWorkload) []entrant {
	entrants := make([]entrant, len(servers))
	for i, s := range servers {
		entrants[i] = entrant{contender: s.contender, prepare: func(n int) (trial, error) { return w.prepare(s, n) }}
	}
	return entrants
}

var (
	submitterCounts = []int{1, 10, 50, 100}
	limits          = []int{10, 100, 1000}
)

// headlines are the flood rows that the chart and the docs show.
var headlines = map[string]string{
	"empty/submitters=1/limit=100":         "Empty, one submitter",
	"empty/submitters=100/limit=1000":      "Empty, 100 submitters",
	"burst/queue=1024":                     "Bursts of 100",
	"burst/queue=10":                       "Bursts, queue of 10",
	"unqueued/submitters=1/limit=100":      "Empty, no queue",
	"roundtrip":                            "Round trip",
	"sleep-1ms/submitters=100/limit=10000": "Sleep 1 ms, limit 10,000",
	"sha256-1k/submitters=100/limit=1000":  "SHA-256 of 1 kB",
}

// allRows returns every row, in the order of the report.
func allRows() []row {
	rows := slices.Concat(emptyRows(), sumRows(), burstRows(), crowdRows(), sleepRows(), cryptoRows(), shardedRows(), batchRows(), optionRows(), resultRows(),
		latencyRows(), serviceRows(), growthRows(), heapRows(), featureRows())
	for i := range rows {
		rows[i].headline = headlines[rows[i].name]
		rows[i] = rows[i].besideEarlier()
	}
	return rows
}

// besideEarlier holds r to the speed of an earlier commit, if one was built in.
func (r row) besideEarlier() row {
	if r.kind == kindSpeed && slices.ContainsFunc(r.entrants, func(e entrant) bool { return e.contender == earlier }) {
		r.targets = append(slices.Clip(r.targets), level(named(earlier)))
	}
	return r
}

func floodName(workload string, submitters, limit int) string {
	return fmt.Sprintf("%s/submitters=%d/limit=%d", workload, submitters, limit)
}

func floodRow(workload string, f flood, drivers []driver, targets ...target) row {
	return row{name: floodName(workload, f.submitters, f.limit), entrants: onPools(drivers, f), targets: targets}
}

// emptyRow is floodRow for empty tasks, which several rows have in the same shape.
func emptyRow(workload string, f flood, drivers []driver, targets ...target) row {
	r := floodRow(workload, f, drivers, targets...)
	r.shape = floodName(fmt.Sprint("empty, typed=", f.typed), f.submitters, f.limit)
	return r
}

// ratios returns the usual three targets.
func ratios(channel, library, goroutines float64) []target {
	return []target{faster(theChannel, channel), faster(bestLibrary, library), faster(theGo, goroutines)}
}

func allocFree(rows []row) []row {
	for i := range rows {
		rows[i].allocFree = true
	}
	return rows
}

func emptyRows() []row {
	var rows []row
	targets := ratios(3, 6, 8)
	for _, submitters := range submitterCounts {
		for _, limit := range limits {
			rows = append(rows, emptyRow("empty", flood{empty, submitters, limit, false}, closurePools, targets...))
		}
	}
	return allocFree(append(rows,
		emptyRow("empty-typed", flood{empty, 1, 100, true}, typedPools, targets...),
		emptyRow("empty-typed", flood{empty, 100, 1000, true}, typedPools, targets...),
	))
}

func sumRows() []row {
	var rows []row
	targets := ratios(1.2, 1.5, 3)
	for _, limit := range limits {
		rows = append(rows, floodRow("sum", flood{summing, 1, limit, false}, closurePools, targets...))
	}
	rows = append(rows, floodRow("sum-typed", flood{summing, 1, 100, true}, typedPools, targets...))
	for i := range rows {
		rows[i].minTasks = 1_000_000
	}
	return allocFree(rows)
}

func burstRows() []row {
	burstRow := func(queue int, targets ...target) row {
		return row{
			name:     fmt.Sprintf("burst/queue=%d", queue),
			entrants: onPools(closurePools, burst{size: 100, limit: 5, queue: queue}),
			targets:  targets,
		}
	}
	rows := []row{
		burstRow(10, faster(theChannel, 1.2), level(bestLibrary), faster(theGo, 2.5)),
		burstRow(defaultQueue, ratios(1.5, 2, 4)...),
	}
	return allocFree(append(rows, row{
		name:     "roundtrip",
		entrants: onPools(closurePools, burst{size: 1, limit: 5, queue: defaultQueue}),
		targets:  []target{level(theChannel), level(bestLibrary), level(bestBounded), level(theGo)},
	}))
}

// crowdRows have little room, or no queue at all.
func crowdRows() []row {
	var rows []row
	for _, queue := range []int{0, 10, 64} {
		rows = append(rows, row{
			name:     fmt.Sprintf("crowd/queue=%d", queue),
			entrants: onPools(closurePools, crowd{flood{empty, 100, 10, false}, queue}),
			targets:  []target{level(theChannel), level(bestBounded)},
		})
	}
	// ants, conc and errgroup have no queue, so here nobody that can do without has one.
	return allocFree(append(rows, row{
		name:     "unqueued/submitters=1/limit=100",
		entrants: onPools(closurePools, crowd{flood{empty, 1, 100, false}, 0}),
		targets:  []target{level(theChannel), level(bestBounded)},
	}))
}

func sleepRows() []row {
	var rows []row
	for _, submitters := range submitterCounts {
		f := flood{sleeping(time.Microsecond), submitters, 1000, false}
		rows = append(rows, floodRow("sleep-1us", f, closurePools, ratios(1.2, 1.4, 3)...))
	}

	wide := floodRow("sleep-1ms", flood{sleeping(time.Millisecond), 100, 10_000, false}, closurePools, ratios(1.3, 1.3, 2)...)
	wide.minTasks = 200_000 // or starting and stopping 10,000 workers is what gets timed

	long := floodRow("sleep-100ms", flood{sleeping(100 * time.Millisecond), 1, 5, false}, closurePools, nearIdeal(2*time.Second, 0.01))
	long.tasks = 100

	return append(rows, wide, long)
}

func cryptoRows() []row {
	var rows []row
	for _, w := range []struct {
		name string
		work work
	}{
		{"sha256-1k", hashing(1 << 10)},
		{"aes-1k", encrypting(1 << 10)},
		{"aes-8k", encrypting(8 << 10)},
	} {
		for _, submitters := range submitterCounts {
			rows = append(rows, floodRow(w.name, flood{w.work, submitters, 1000, false}, closurePools,
				level(theChannel), level(bestLibrary), level(bestBounded), ahead(theGo)))
		}
	}
	return rows
}

func batchRows() []row {
	return allocFree([]row{
		batchRow("submitall", flood{empty, 1, 100, false}, closureBatches),
		batchRow("submitall-typed", flood{empty, 1, 100, true}, typedBatches),
	})
}

// batchRow has SubmitAll as its subject, beside the Submit of the empty row.
func batchRow(workload string, f flood, drivers []driver) row {
	r := emptyRow(workload, f, drivers, level(theSubmit))
	for i, e := range r.entrants {
		r.entrants[i].alias = e.name + " with SubmitAll"
		if e.contender == subjectSubmit {
			r.entrants[i].alias = subject.name
		}
	}
	return r
}

// optionRows price WithAutoTune and WithTiming where they show most. The tuned
// pool takes the limit as its ceiling.
func optionRows() []row {
	targets := []target{costsAtMost(subjectTuned, 1.1), costsAtMost(subjectTimed, 2)}
	return []row{
		emptyRow("options", flood{empty, 1, 100, false}, optionPools, targets...),
		emptyRow("options", flood{empty, 100, 1000, false}, optionPools, targets...),
	}
}

func resultRows() []row {
	var rows []row
	for _, limit := range []int{10, 100} {
		rows = append(rows, floodRow("group", flood{empty, 1, limit, false}, groups,
			faster(named(errgroupLib), 4), faster(named(pondLib), 2), allocsAtMost(1)))
	}
	// errgroup has no queue, so here the others have none.
	for _, limit := range []int{10, 100} {
		rows = append(rows, row{
			name:     fmt.Sprintf("group/queue=0/limit=%d", limit),
			entrants: onPools(groups, crowd{flood{empty, 1, limit, false}, 0}),
			targets:  []target{level(named(errgroupLib)), level(named(pondLib))},
		})
	}
	for _, limit := range []int{10, 100} {
		rows = append(rows, row{
			name:     fmt.Sprintf("futures/limit=%d", limit),
			entrants: onPools(futures, burst{size: 1000, limit: limit, queue: defaultQueue}),
			targets:  []target{faster(named(pondLib), 3)},
		})
	}
	for _, limit := range []int{10, 100} {
		rows = append(rows, row{
			name:     fmt.Sprintf("map/limit=%d", limit),
			entrants: onMappers(slices.Concat(streamMappers, wideStreamMappers), orderedStream{limit, defaultQueue}),
			targets:  []target{faster(bestLibrary, 3)},
		})
	}
	rows = append(rows, row{
		name:     "map/queue=0/limit=10",
		entrants: onMappers(streamMappers, orderedStream{10, 0}),
		targets:  []target{level(bestLibrary)},
	})

	const items = 10_000_000
	rows = append(rows, row{
		name:     "mapslice/slow=none",
		entrants: onMappers(sliceMappers, sliceMap{limit: runtime.GOMAXPROCS(0)}), // conc's default
		targets:  []target{level(named(concLib))},
		tasks:    items,
	})
	// The tolerance is room for the cheap items. A worker that is left with
	// twice its share of the slow ones doubles the time, far beyond it.
	for _, layout := range []string{"spread", "clustered"} {
		w := sliceMap{limit: 8, slow: 32, pause: 150 * time.Millisecond, clustered: layout == "clustered"}
		rows = append(rows, row{
			name:     "mapslice/slow=" + layout,
			entrants: onMappers(sliceMappers, w),
			targets:  []target{level(named(concLib)), nearIdeal(w.ideal(), 0.25)},
			tasks:    items,
		})
	}
	return rows
}

func latencyRows() []row {
	const limit = 100
	return []row{
		{name: "latency/gap=1ms", kind: kindLatency, entrants: onPools(closurePools, paced{time.Millisecond, limit}), tasks: 200},
		{
			name: "latency/gap=2us", kind: kindLatency, tasks: 25_000,
			entrants: onPools(closurePools, paced{2 * time.Microsecond, limit}),
			targets:  []target{tailAtMost(1.5, theChannel)},
		},
		{name: "latency/gap=none", kind: kindLatency, entrants: onPools(closurePools, paced{0, limit}), tasks: 50_000},
		{
			name: "idle", kind: kindIdle, tasks: 2 * limit,
			entrants: onPools(closurePools, idling{limit, 150 * time.Millisecond}),
			targets:  []target{usesNoCPU},
		},
	}
}
