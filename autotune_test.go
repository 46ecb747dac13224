package workpool_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// The scenarios that the tuner is scored on run through a real pool in
// internal/tune/livetest. These tests cover the wiring.

func ExampleWithAutoTune_floorAndCeiling() {
	ctx := context.Background()
	query := func(context.Context) error { return nil }

	pool, err := workpool.New(200, // the ceiling
		workpool.WithAutoTune(),
		workpool.WithMinWorkers(8), // the floor
		workpool.WithDecisionHandler(func(d workpool.Decision) {
			slog.Debug("tuned", "limit", d.Limit, "pace", d.Pace, "reason", d.Reason)
		}))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	fmt.Println("starts at", pool.Stats().Limit)

	err = workpool.Do(ctx, pool, query) // the tuner sees whether query fails
	fmt.Println(err)
	// Output:
	// starts at 8
	// <nil>
}

func TestTunedLimitStaysBetweenFloorAndCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var decisions journal[workpool.Decision]
		oneAtATime := make(chan struct{}, 1)
		p := managed(t, must(workpool.NewFunc(64, func(int) {
			oneAtATime <- struct{}{}
			time.Sleep(10 * time.Millisecond)
			<-oneAtATime
		}, workpool.WithAutoTune(), workpool.WithMinWorkers(6), workpool.WithDecisionHandler(decisions.add))))
		must(p.SubmitAll(bg, upTo(1000)))
		time.Sleep(8 * time.Second)
		ok(t, p.Resize(3))
		equal(t, "limit under a lower ceiling", p.Stats().Limit, 3)

		previous, held := 0, false
		for _, d := range decisions.all() {
			if d.Limit < 6 || d.Limit > 64 || d.Previous != previous || d.Reason == "" {
				t.Errorf("bad decision %+v after a limit of %d", d, previous)
			}
			previous, held = d.Limit, held || d.Limit == 6
		}
		equal(t, "came down to the floor", held, true)
	})
}

func TestTunedPoolHasRoomByItsCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 100, workpool.WithAutoTune(), workpool.WithQueue(5))
		block(t, p, 105)
		is(t, p.TrySubmit(noop), workpool.ErrFull)
		if s := p.Stats(); s.Running != s.Limit || s.Limit >= 100 {
			t.Errorf("a cold pool should start small: %v", s)
		}
		time.Sleep(time.Minute)
		equal(t, "running, with every task stuck", p.Stats().Running, 100)
	})
}
