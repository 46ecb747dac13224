package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestHistogramsShowRecentTasksThatLifetimePercentilesHide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := workpool.NewFunc(10, time.Sleep, workpool.WithTiming())
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()
		runAll := func(n int, d time.Duration) workpool.Histogram {
			_, err := pool.SubmitAll(t.Context(), slices.Repeat([]time.Duration{d}, n))
			if err := errors.Join(err, pool.Wait(t.Context())); err != nil {
				t.Fatal(err)
			}
			_, run := pool.Histograms()
			return run
		}
		before, after := runAll(5000, 20*time.Millisecond), runAll(10, 5*time.Second)
		if p99 := pool.Stats().Timing.Run.P99; p99 > time.Second {
			t.Fatalf("the lifetime p99 is %v, so it hides nothing", p99)
		}
		want := slices.Clone(before.Counts)
		want[slices.Index(after.Bounds, 5*time.Second)] += 10
		if !slices.Equal(after.Counts, want) || after.Seconds-before.Seconds != 50 {
			t.Errorf("went from %v to %v", before, after)
		}
	})
}

func TestHistogramsAreZeroWithoutTiming(t *testing.T) {
	pool, err := workpool.New(1)
	if err != nil {
		t.Fatal(err)
	}
	if wait, run := pool.Histograms(); wait.Counts != nil || run.Counts != nil {
		t.Errorf("got %v and %v", wait, run)
	}
}

func ExampleOf_Histograms() {
	pool, err := workpool.New(8, workpool.WithTiming())
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	for range 3 {
		if err := workpool.Do(context.Background(), pool, func(context.Context) error { return nil }); err != nil {
			log.Panic(err)
		}
	}

	_, run := pool.Histograms()
	var quick uint64
	for i, bound := range run.Bounds {
		if bound <= 100*time.Second {
			quick += run.Counts[i]
		}
	}
	fmt.Println(quick, "tasks took at most 100 s")
	// Output: 3 tasks took at most 100 s
}
