package main

import (
	"os"
	"runtime"
	"testing"
)

func TestMain(m *testing.M) {
	stopAntsDefaultPool()
	os.Exit(m.Run())
}

// BenchmarkRows runs every row beside every contender, under names such as
// Rows/empty/submitters=1/limit=10/pool=ants, so that "benchstat -col /pool"
// gives each contender a column. An op is a task, except on rows with a task
// count of their own, where it is the whole run.
func BenchmarkRows(b *testing.B) {
	for _, r := range allRows() {
		for _, e := range r.entrants {
			b.Run(r.name+"/pool="+e.name, func(b *testing.B) {
				b.ReportAllocs()
				b.StopTimer()
				if r.tasks == 0 {
					benchmarkTrial(b, e, b.N)
					return
				}
				benchmarkWholeRuns(b, r, e)
			})
		}
	}
}

func benchmarkWholeRuns(b *testing.B, r row, e entrant) {
	var delays []float64
	var cpu float64
	for range b.N {
		t, used := benchmarkTrial(b, e, r.tasks)
		cpu += used
		if t.delays != nil {
			delays = append(delays, t.delays()...)
		}
	}
	b.ReportMetric(cpu/float64(b.N), "cpu-ns/op")
	if delays != nil {
		b.ReportMetric(quantile(delays, 0.5), "p50-ns")
		b.ReportMetric(quantile(delays, 0.99), "p99-ns")
	}
}

// benchmarkTrial runs n tasks with the timer on for the timed part alone.
func benchmarkTrial(b *testing.B, e entrant, n int) (t trial, cpu float64) {
	t, err := e.prepare(n)
	if err != nil {
		b.Fatal(err)
	}
	runtime.GC()
	start := cpuTime()
	b.StartTimer()
	err = t.run()
	b.StopTimer()
	cpu = float64(cpuTime() - start)
	if err != nil {
		b.Fatal(err)
	}
	if err := t.finish(); err != nil {
		b.Fatal(err)
	}
	return t, cpu
}
