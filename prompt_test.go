package workpool_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// A pool with free permits has nobody watch the contexts of its queued work.
func TestWorkThatAnIdlePoolAcceptedLeavesWhenCancelled(t *testing.T) {
	delays := map[string]func(*testing.T, *workpool.Pool) func(context.Context) error{
		"behind a task": func(t *testing.T, p *workpool.Pool) func(context.Context) error {
			ok(t, p.Resize(1))
			ok(t, workpool.Do(t.Context(), p, succeed))
			ok(t, p.Submit(bg, newGate(t).pass))
			return succeed
		},
		"before a retry": func(*testing.T, *workpool.Pool) func(context.Context) error {
			return func(context.Context) error { return errors.New("again") }
		},
	}
	for name, run := range runners {
		for delay, prepare := range delays {
			t.Run(name+"/"+delay, func(t *testing.T) {
				repeat(t, 20, func(t *testing.T) {
					p := newPool(t, 2, workpool.WithRetry(2, time.Hour, time.Hour))
					for range 3 {
						ok(t, workpool.Do(t.Context(), p, succeed))
					}
					ctx, cancel := context.WithCancel(bg)
					waiting := start(func() error { return run(ctx, p, prepare(t, p)) })
					waiting.blocked(t)
					cancel()
					waiting.returned(t, context.Canceled)
					equal(t, "queued", p.Stats().Queued, 0)
				})
			})
		}
	}
}

func TestGroupThatNobodyWaitsForFreesItsRoomWhenCancelled(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1)
		for range 3 {
			ok(t, workpool.Do(t.Context(), p, succeed))
		}
		ctx, cancel := context.WithCancel(bg)
		g := workpool.NewGroup(ctx, p)
		ok(t, p.Submit(bg, newGate(t).pass))
		g.Go(bg, succeed)
		cancel()
		synctest.Wait()
		equal(t, "queued", p.Stats().Queued, 0)
		is(t, g.TryGo(bg, succeed), context.Canceled)
		is(t, g.Wait(), context.Canceled)
	})
}
