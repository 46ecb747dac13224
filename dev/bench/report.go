package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// report lays out a run. The summary comes first, the evidence after it.
func report(results []result, o options, closureCost, typedCost float64) document {
	doc := document{heading("Run"), conditions(o, closureCost, typedCost)}
	if t := summary(results); len(t.lines) > 0 {
		doc = append(doc, heading("Summary"), t, bullets{
			"Times are the median ns per task. A ratio is workpool's speed over the other's: above 1, workpool is faster.",
			"Level means ahead, or behind by at most 10%.",
		})
	}
	if found := also(results); len(found) > 0 {
		doc = append(doc, heading("Other targets"), findingsTable(found))
	}
	if t := latencies(results); len(t.lines) > 0 {
		doc = append(doc, heading("Submit-to-start latency"), t, bullets{
			"One submitter leaves the given gap between empty tasks. Percentiles are the median over the rounds.",
			"At 1ms it sleeps, and the CPU per task shows a pool that spins. At 2us it spins itself, and a task's delay counts from when it was due.",
			"With no gap the pool is saturated, so the delay is mostly the depth of its queue.",
		})
	}
	if t := suiteTable(results, suiteService); len(t.lines) > 0 {
		doc = append(doc, heading("What a service does"), t, bullets{
			"Times are the median ns per call. A ratio is workpool's speed over the other's: above 1, workpool is faster.",
			fmt.Sprintf("Where a caller waits for a result, each call has a fresh cancellable context. Its cost, with %d allocations, is in every figure.", freshAllocs),
		})
	}
	if t := suiteTable(results, suiteGrowth); len(t.lines) > 0 {
		doc = append(doc, heading("Growth"), t, bullets{
			"Times are the median ns per operation at size n. A ratio is the time at ten times that size, over this. The fair rows compare 100,000 tenants with 100.",
		})
	}
	if o.summary {
		return doc
	}
	var details document
	for _, res := range results {
		switch res.kind {
		case kindSpeed, kindService, kindGrowth:
			details = append(details, rowHeading(res.name), speedDetail(res))
		case kindIdle:
			details = append(details, rowHeading(res.name), idleDetail(res))
		case kindLatency, kindHeap: // all there is to say is in the tables above
		}
	}
	if len(details) > 0 {
		doc = append(append(doc, heading("Detail"), bullets{
			fmt.Sprintf("The spread is the %g%% confidence interval of the median. ≈ marks a difference that may be noise, by the Mann-Whitney U test.", 100*confidence),
		}), details...)
	}
	return doc
}

func conditions(o options, closureCost, typedCost float64) bullets {
	rounds := fmt.Sprintf("Rounds: %d, each through every row in shuffled order, with about %v per contender or the row's own task count.", o.rounds, o.time)
	if o.tasks > 0 {
		rounds = fmt.Sprintf("Rounds: %d, each through every row in shuffled order, with at most %s tasks.", o.rounds, count(o.tasks))
	}
	if o.rounds < minRounds {
		rounds += " That is too few to publish."
	}
	b := bullets{machine() + ".", rounds}
	if versions := peerVersions(); len(versions) > 0 {
		b = append(b, "Peers: "+strings.Join(versions, ", ")+".")
	}
	return append(b,
		fmt.Sprintf("Every run checks that each task ran once. On one core, that and the harness cost %.1f ns per closure and %.1f ns per typed task, which is in every figure.", closureCost, typedCost),
		"† bounds its workers but not its queue. ‡ bounds nothing.",
	)
}

func summary(results []result) table {
	t := table{
		header: []string{"row", "workpool", "channel", "best library", "", "go ‡", "vs channel", "vs library", "vs go", "verdict"},
		align:  "lrrrlrrrrl",
	}
	for _, res := range results {
		if res.kind != kindSpeed {
			continue
		}
		ours, weRan := res.fastest(theSubject)
		cost := func(r rival) string {
			if s, ok := res.fastest(r); ok {
				return number(s.time)
			}
			return absent
		}
		versus := func(r rival) string {
			if s, ok := res.fastest(r); ok && weRan {
				return ratio(s.time / ours.time)
			}
			return absent
		}
		library, _ := res.fastest(bestLibrary)
		_, verdict := res.verdict()
		t.add(res.name, cost(theSubject), cost(theChannel), cost(bestLibrary), library.label(), cost(theGo),
			versus(theChannel), versus(bestLibrary), versus(theGo), verdict)
	}
	return t
}

// summaryRivals have columns in the summary. The best bounded contender has
// none, but is nearly always one of those that do.
var summaryRivals = []string{theChannel.name, bestLibrary.name, theGo.name, bestBounded.name}

// also returns the findings whose figures the summary has no column for.
func also(results []result) []finding {
	found := append(flatness(results), allocations(results)...)
	for _, res := range results {
		for i, f := range res.findings() {
			if res.kind.suite() == suiteFlood && !slices.Contains(summaryRivals, res.targets[i].rival) {
				found = append(found, f)
			}
		}
	}
	return found
}

// suiteTable has a line for each target of the suite's rows.
func suiteTable(results []result, s suite) table {
	t := table{header: []string{"row", "workpool", "target", "got", "verdict"}, align: "lrlll"}
	for _, res := range results {
		if res.kind.suite() != s {
			continue
		}
		name, cost := res.name, absent
		if ours, ok := res.fastest(theSubject); ok {
			cost = number(ours.time)
		}
		for _, f := range res.findings() {
			t.add(name, cost, f.want, f.got, f.outcome.String())
			name, cost = "", ""
		}
	}
	return t
}

func findingsTable(found []finding) table {
	t := table{header: []string{"what", "target", "workpool", "verdict"}, align: "llll"}
	for _, f := range found {
		t.add(f.topic, f.want, f.got, f.outcome.String())
	}
	return t
}

// latencies has a line per contender, and three columns per latency row.
func latencies(results []result) table {
	t := table{header: []string{"contender"}, align: "l"}
	for _, res := range results {
		if res.kind != kindLatency {
			continue
		}
		t.header = append(t.header, strings.TrimPrefix(res.name, "latency/")+" p50", "p99", "CPU/task")
		t.align += "rrr"
		for i, s := range res.scores { // all latency rows have one line-up
			if i == len(t.lines) {
				t.add(s.label())
			}
			t.lines[i] = append(t.lines[i], duration(s.p50), duration(s.p99), duration(s.cpu))
		}
	}
	return t
}

func byTime(scores []score) []score {
	return slices.SortedStableFunc(slices.Values(scores), func(a, b score) int { return cmp.Compare(a.time, b.time) })
}

func speedDetail(res result) table {
	t := table{
		header: []string{"contender", "ns/task", "spread", "min", "max", "ratio", "CPU ns/task", "allocs/task", "B/task", "peak goroutines", "tasks", "total"},
		align:  "lrrrrrrrrrrr",
	}
	ours, weRan := res.fastest(theSubject)
	for _, s := range byTime(res.scores) {
		versus := absent
		if weRan && s.role != roleSubject {
			versus = noise(s, ours) + ratio(s.time/ours.time)
		}
		t.add(s.label(), number(s.time), "±"+s.spread.PctRangeString(), number(slices.Min(s.times.Values)), number(slices.Max(s.times.Values)), versus,
			number(s.cpu), fmt.Sprintf("%.2f", s.allocs), number(s.bytes), count(s.goroutines), count(s.tasks), duration(s.time*float64(s.tasks)))
	}
	return t
}

func idleDetail(res result) table {
	t := table{header: []string{"contender", "share of a core", "goroutines"}, align: "lrr"}
	for _, s := range res.scores {
		t.add(s.label(), percent(s.cpu/s.time), count(s.goroutines))
	}
	return t
}

func memoryReport(samples []heapSample) document {
	t := table{header: []string{"tasks", "elapsed", "live heap and stacks", "from the OS", "allocations", "goroutines"}, align: "rrrrrr"}
	for _, s := range samples {
		t.add(count(s.tasks), duration(float64(s.elapsed)), kibibytes(s.live), kibibytes(s.sys), commas(int64(s.allocs)), count(s.goroutines))
	}
	return document{
		heading("Memory over a long run"),
		bullets{machine() + ".", "Empty tasks from one submitter through one workpool, checked to have run once each. Figures are for the whole process."},
		t,
		findingsTable([]finding{constantMemory(samples)}),
	}
}
