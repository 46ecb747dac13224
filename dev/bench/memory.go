package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"
)

const (
	billion    = 1_000_000_000
	heapStages = 10

	// heapSlack allows for workers that start late. Over a billion tasks it
	// is a leak of one byte in every thousand.
	heapSlack = 1 << 20
)

// A heapSample is the memory in use part-way through a long run.
type heapSample struct {
	tasks      int
	elapsed    time.Duration
	live       uint64 // heap after a collection, and stacks
	sys        uint64 // taken from the operating system, which shows peaks between samples
	allocs     uint64 // since the run began
	goroutines int
}

// endure puts n empty tasks through one pool, and samples its memory on the
// way without letting it drain.
func endure(d driver, n int, progress io.Writer) ([]heapSample, error) {
	l := newRingLedger(n)
	p, err := d.start(setup{100, defaultQueue, l.ids, l.mark}, waitsByClosing)
	if err != nil {
		return nil, err
	}
	p.expect(n)

	samples := make([]heapSample, heapStages)
	var first, m runtime.MemStats
	runtime.ReadMemStats(&first)
	start := time.Now()
	for i := range samples {
		to := share(n, heapStages, i+1)
		if err := p.submitRange(share(n, heapStages, i), to, l.mask); err != nil {
			return nil, err
		}
		runtime.GC()
		runtime.ReadMemStats(&m)
		samples[i] = heapSample{to, time.Since(start), m.HeapAlloc + m.StackInuse, m.Sys, m.Mallocs - first.Mallocs, runtime.NumGoroutine()}
		fmt.Fprint(progress, ".")
	}
	return samples, errors.Join(p.close(), l.check())
}

// watchHeap returns a function that says how many bytes the live heap and the stacks
// have grown by since. That takes collections, which only heap rows are put to.
func watchHeap(k kind) func() float64 {
	if k != kindHeap {
		return func() float64 { return 0 }
	}
	live := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool survives one
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	before := live()
	return func() float64 { return max(live()-before, 0) }
}

// constantMemory judges the growth after the first sample, by which time the
// pool has its queue and its workers.
func constantMemory(samples []heapSample) finding {
	var growth uint64
	for _, s := range samples {
		growth = max(growth, max(s.live, samples[0].live)-samples[0].live)
	}
	return finding{
		topic:   fmt.Sprintf("constant memory over %s tasks", count(samples[len(samples)-1].tasks)),
		want:    "grows by at most " + kibibytes(heapSlack),
		got:     kibibytes(growth),
		outcome: metIf(growth <= heapSlack),
	}
}
