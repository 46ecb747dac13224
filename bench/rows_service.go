package main

import (
	"fmt"
	"slices"
)

// serviceLimit is the limit of every service row that does not name one. It
// lies between the counts of callers, so that both sides of it are measured.
const serviceLimit = 64

var callerCounts = []int{1, 16, 256}

// forCallers returns a service row for each count of callers.
func forCallers(name string, entrants func(callers int) []entrant, targets ...target) []row {
	rows := make([]row, len(callerCounts))
	for i, callers := range callerCounts {
		rows[i] = row{name: fmt.Sprintf("%s/callers=%d", name, callers), kind: kindService, entrants: entrants(callers), targets: targets}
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
		forCallers("acquire", serving(permitServers, requests{tasks: 1}), ahead(named(semaphoreChan)), level(named(weightedLib))),
		forCallers("do", serving(doServers, requests{tasks: 1}),
			faster(named(pondLib), 3), takesAtMost(1.25, named(semaphoreGo)), allocsAtMost(freshAllocs+3)),
		forCallers("do-timeout", serving(doServers, requests{tasks: 1, timeout: true}), faster(named(pondLib), 1.5)),
		forCallers("group-of-5", serving(groupServers, requests{tasks: 5}), level(named(errgroupFree)), faster(named(pondLib), 2)),
	)
}

func submitRows() []row {
	flooding := func(drivers []driver, limit, queue int) func(int) []entrant {
		return func(callers int) []entrant {
			return onPools(drivers, crowd{flood{empty, callers, limit, false}, queue})
		}
	}
	const keyLimit, crowdLimit = 16, 10
	return slices.Concat(
		forCallers("child", flooding(childPools, serviceLimit, defaultQueue), level(theChannel)),
		forCallers("priorities", flooding(priorityPools, serviceLimit, defaultQueue), level(theChannel)),
		forCallers("keys/keys=1000", flooding(keyedPools(1000), keyLimit, defaultQueue), level(named(hashedChannels)), allocsAtMost(0)),
		forCallers("keys/keys=1", flooding(keyedPools(1), keyLimit, defaultQueue), level(named(hashedChannels)), allocsAtMost(0)),
		forCallers("limiter", flooding(limitedPools(neverWaits), serviceLimit, defaultQueue), level(theChannel)),
		forCallers("roundtrip", func(callers int) []entrant { return onPools(plainPools, roundTrips{callers}) }, level(theChannel)),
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
