package main

import (
	"fmt"
	"slices"
)

// serviceLimit is the limit of every service row that does not name one. It
// lies between the counts of callers, so that both sides of it are measured.
const serviceLimit = 64

var callerCounts = []int{1, 16, 256}

func callersName(name string, callers int) string { return fmt.Sprintf("%s/callers=%d", name, callers) }

// forCallers returns a service row for each count of callers.
func forCallers(name string, entrants func(callers int) []entrant, targets ...target) []row {
	rows := make([]row, len(callerCounts))
	for i, callers := range callerCounts {
		rows[i] = row{name: callersName(name, callers), kind: kindService, entrants: entrants(callers), targets: targets}
	}
	return rows
}

func serviceRows() []row { return slices.Concat(requestRows(), submitRows(), []row{rateRow()}) }

// requestRows have a fresh context for each call.
func requestRows() []row {
	serving := func(servers []server, r requests) func(int) []entrant {
		return func(callers int) []entrant {
			r.callers = callers
			return onServers(servers, r)
		}
	}
	return slices.Concat(
		forCallers("acquire", serving(permitServers, requests{tasks: 1}), faster(named(semaphoreChan), 1.3)),
		forCallers("do", serving(doServers, requests{tasks: 1}), faster(named(semaphoreGo), 2), faster(named(pondLib), 4)),
		forCallers("do-timeout", serving(doServers, requests{tasks: 1, timeout: true}), faster(named(pondLib), 1.5)),
		forCallers("do-nested", func(callers int) []entrant { return onServers(nestedServers, callPairs{callers}) }, level(named(subjectAlone))),
		forCallers("do-cost", serving(costServers, requests{tasks: 1}), faster(named(subjectAlone), 0.7)),
		forCallers("group-of-5", serving(groupServers, requests{tasks: 5}), level(named(errgroupFree))),
	)
}

func submitRows() []row {
	flooding := func(drivers []driver, limit, queue int) func(int) []entrant {
		return func(callers int) []entrant {
			return onPools(drivers, crowd{flood{empty, callers, limit, false}, queue})
		}
	}
	const keyLimit, crowdLimit = 16, 10
	// Level is the aim. The floor is judged apart, so that a report tells a near miss from a failure.
	levelWithFloor := []target{level(theChannel), faster(theChannel, 0.6)}
	return slices.Concat(
		forCallers("child", flooding(childPools, serviceLimit, defaultQueue), level(theChannel)),
		forCallers("children-5", flooding(tenantPools, serviceLimit, defaultQueue), levelWithFloor...),
		forCallers("priorities", flooding(priorityPools, serviceLimit, defaultQueue), levelWithFloor...),
		forCallers("keys/keys=1000", flooding(manyKeyPools(1000), keyLimit, defaultQueue),
			faster(named(hashedChannels), 0.3), faster(named(goPerKey), 1.5)),
		forCallers("keys/keys=1", flooding(keyedPools(1), keyLimit, defaultQueue), level(named(hashedChannels))),
		forCallers("limiter", flooding(limitedPools(neverWaits), serviceLimit, defaultQueue), level(theChannel)),
		forCallers("budget", budgetEntrants, level(named(errgroupLib))),
		forCallers("roundtrip", func(callers int) []entrant { return onPools(plainPools, roundTrips{callers}) }, faster(theChannel, 0.7)),
		forCallers("crowd/queue=0", flooding(plainPools, crowdLimit, 0), level(theChannel)),
		forCallers("crowd/queue=10", flooding(plainPools, crowdLimit, 10), level(theChannel)),
	)
}

// rateRow has a token every 200 µs, which is less than a timer oversleeps. With a
// burst of one, a token that nobody is waiting for is lost.
func rateRow() row {
	return row{
		name:     "rate/per-second=5000",
		kind:     kindService,
		entrants: onPools(limitedPools(5000), flood{empty, 1, 8, false}),
		targets:  []target{asRate(level(theChannel), theChannel)},
		tasks:    1500,
	}
}
