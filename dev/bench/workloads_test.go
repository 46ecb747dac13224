package main

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// try runs a trial with neither the clock nor the waits between measurements.
func try(e entrant, n int) error {
	t, err := e.prepare(n)
	if err != nil {
		return err
	}
	if err := t.run(); err != nil {
		return err
	}
	return t.finish()
}

func TestEveryContenderRunsEveryWorkload(t *testing.T) {
	// Rows of one workload differ only in their numbers, so the first will do.
	seen := map[string]bool{}
	for _, r := range allRows() {
		workload, _, _ := strings.Cut(r.name, "/")
		if seen[workload] && r.tasks == 0 {
			continue
		}
		seen[workload] = true

		n := 333
		if r.tasks > 0 {
			n = 5 // these sleep
		}
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			errs := make(chan error)
			for _, e := range r.entrants {
				go func() {
					err := try(e, n)
					if err != nil {
						err = fmt.Errorf("%s: %w", e.name, err)
					}
					errs <- err
				}()
			}
			for range r.entrants {
				if err := <-errs; err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestRunsLongerThanTheRingFromManySubmitters(t *testing.T) {
	for name, entrants := range map[string][]entrant{
		"closures":      onPools(slices.Concat(closurePools, closureBatches), flood{summing, 7, 10, false}),
		"typed":         onPools(slices.Concat(typedPools, typedBatches), flood{summing, 7, 10, true}),
		"groups":        onPools(groups, flood{empty, 1, 10, false}),
		"futures":       onPools(futures, burst{1000, 10, defaultQueue}),
		"ordered maps":  onMappers(slices.Concat(streamMappers, wideStreamMappers), orderedStream{10, defaultQueue}),
		"slices":        onMappers(sliceMappers, sliceMap{limit: 3, slow: 4, pause: time.Microsecond}),
		"a small queue": onPools(closurePools, burst{100, 5, 10}),
	} {
		for _, e := range entrants {
			if err := try(e, ringSize+123); err != nil {
				t.Errorf("%s: %s: %v", name, e.name, err)
			}
		}
	}
}

// faulty is a pool that runs the i-th task it is given times[i] times, and
// tasks that are not listed once.
func faulty(times map[int64]int) []driver {
	return []driver{{waits: waitsWhileOpen, open: func(s setup) (pool, error) {
		var next atomic.Int64
		submit := func(id int) error {
			n, ok := times[next.Add(1)-1]
			if !ok {
				n = 1
			}
			for range n {
				s.run(id)
			}
			return nil
		}
		return pool{submit: submit, wait: nothing, close: nothing}, nil
	}}}
}

func TestCheckCatchesLostAndDoubledTasks(t *testing.T) {
	const n = 2*ringSize + 10
	faults := map[string]map[int64]int{
		"none":             nil,
		"lost":             {ringSize + 5: 0},
		"last lost":        {n - 1: 0},
		"doubled":          {0: 2},
		"lost and doubled": {3: 0, 4: 2},
	}
	workloads := map[string]poolWorkload{
		"closures": flood{empty, 1, 1, false},
		"typed":    flood{empty, 1, 1, true},
		"sum":      flood{summing, 1, 1, false},
		"burst":    burst{100, 1, 1},
		"latency":  paced{0, 1},
	}
	for fault, times := range faults {
		for name, w := range workloads {
			_, err := measure(onPools(faulty(times), w)[0], kindSpeed, n)
			if (err != nil) != (times != nil) {
				t.Errorf("%s with fault %q: error is %v", name, fault, err)
			}
		}
	}
}

func TestCheckCatchesFaultyMappers(t *testing.T) {
	for fault, tc := range map[string]struct{ calls, results []int }{
		"none":           {[]int{0, 1, 2}, []int{0, 1, 2}},
		"lost":           {[]int{0, 2}, []int{0, 1, 2}},
		"doubled":        {[]int{0, 1, 1, 2}, []int{0, 1, 2}},
		"result missing": {[]int{0, 1, 2}, []int{0, 1}},
		"out of order":   {[]int{0, 1, 2}, []int{0, 2, 1}},
	} {
		broken := mapper{open: func(m mapping) (trial, error) {
			return trial{finish: nothing, run: infallible(func() {
				for _, id := range tc.calls {
					m.fn(id)
				}
				var out []int
				for _, id := range tc.results {
					out = append(out, trivial(id))
				}
				if m.keep != nil {
					m.keep(out)
					return
				}
				for _, result := range out {
					m.emit(result)
				}
			})}, nil
		}}
		for _, w := range []mapWorkload{orderedStream{limit: 1}, sliceMap{limit: 1}} {
			if err := try(onMappers([]mapper{broken}, w)[0], 3); (err == nil) != (fault == "none") {
				t.Errorf("%T with fault %q: error is %v", w, fault, err)
			}
		}
	}
}

func TestARunThatNeverEndsIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		if _, err := supervise(time.Minute, true, infallible(func() { <-stuck })); err == nil {
			t.Error("no error")
		}
	})
}

func TestSlowItemsAreWhereTheRowSays(t *testing.T) {
	for clustered, want := range map[bool][]int{false: {0, 4, 8}, true: {4, 5, 6}} {
		var got []int
		for i, item := range (sliceMap{slow: 3, clustered: clustered}).items(12) {
			if item < 0 {
				got = append(got, i)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("clustered=%v: slow items at %v, want %v", clustered, got, want)
		}
	}
}

func TestShardedPoolGrowsToItsLimitAndNoFurther(t *testing.T) {
	for _, limit := range []int{1, 5, 8} {
		synctest.Test(t, func(t *testing.T) {
			var running atomic.Int64
			release := make(chan struct{})
			p := newShardedPool(setup{limit: limit, queue: 10_000}, setup{run: func(int) {
				running.Add(1)
				<-release
			}}.runEach)
			for id := range 1000 {
				p.submit(id)
			}
			synctest.Wait()
			if got := running.Load(); got != int64(limit) {
				t.Errorf("%d tasks run under a limit of %d", got, limit)
			}
			close(release)
			p.close()
		})
	}
}

func TestAntsShardsAddUpToTheLimit(t *testing.T) {
	for _, limit := range []int{1, 5, 10, 13, 100, 10_000} {
		if shards, each := antsShards(limit); shards*each != limit {
			t.Errorf("limit %d: %d shards of %d", limit, shards, each)
		}
	}
}
