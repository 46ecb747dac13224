package workpool_test

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// TestRandomTreesOfNestedWork runs trees in which each node waits for its children in a
// way of its own, through failures, deadlines, pauses, resizing and closing.
func TestRandomTreesOfNestedWork(t *testing.T) {
	for seed := range uint64(*seeds) {
		synctest.Test(t, func(t *testing.T) { growTrees(t, seed) })
	}
}

type forest struct {
	*testing.T
	seed   uint64
	pools  []*workpool.Pool
	faulty bool
}

func growTrees(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	opts := []workpool.Option{workpool.WithQueue(rng.IntN(3)), workpool.WithErrorHandler(func(error) {})}
	if rng.IntN(3) == 0 {
		opts = append(opts, workpool.WithTiming(), workpool.WithAutoTune())
	}
	p := newPool(t, 1+rng.IntN(3), opts...)
	child := must(p.Child(1, workpool.WithQueue(rng.IntN(2))))
	f := &forest{t, seed, []*workpool.Pool{p, p, child}, rng.IntN(2) == 0}
	stops, closes := seed%4 == 0, seed%4 == 1

	var wg sync.WaitGroup
	var owed atomic.Int64
	for range 3 {
		id, timeout := rng.Uint64(), []time.Duration{someTime(rng), time.Hour}[rng.IntN(2)]
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(bg, timeout)
			defer cancel()
			var pe *workpool.PanicError
			switch err := f.node(ctx, id, 3); {
			case err == nil:
			case f.faulty && (errors.Is(err, errBoom) || errors.As(err, &pe)):
			case timeout < time.Hour && errors.Is(err, context.DeadlineExceeded):
			case (stops || closes) && errors.Is(err, workpool.ErrClosed):
			default:
				t.Errorf("seed %d: a tree failed for no cause: %v", seed, err)
			}
		})
	}
	for range 12 {
		wg.Go(func() {
			if p.Submit(bg, func() { owed.Add(-1); time.Sleep(time.Millisecond) }) == nil {
				owed.Add(1)
			}
		})
	}
	for range 4 {
		f.meddle(rng)
	}
	if stops {
		owed.Add(-int64(len(f.anyPool(rng).Stop())))
	} else if closes {
		ok(t, f.anyPool(rng).Close())
	}
	wg.Wait()
	ok(t, p.Close())
	equal(t, "accepted less run or returned", owed.Load(), 0)
	balanced(t, p)
}

func someTime(rng *rand.Rand) time.Duration { return time.Duration(rng.IntN(4)) * time.Millisecond }

func (f *forest) anyPool(rng *rand.Rand) *workpool.Pool { return f.pools[rng.IntN(len(f.pools))] }

func (f *forest) meddle(rng *rand.Rand) {
	time.Sleep(someTime(rng))
	switch p := f.anyPool(rng); rng.IntN(3) {
	case 0:
		resume := must(p.Pause(bg))
		time.Sleep(time.Millisecond)
		resume()
	case 1:
		ok(f.T, p.Resize(1+rng.IntN(3)))
	case 2:
		ok(f.T, p.ResizeQueue(rng.IntN(3)))
	}
}

func (f *forest) node(ctx context.Context, id uint64, depth int) error {
	rng := rand.New(rand.NewPCG(id, 2))
	if rng.IntN(3) == 0 {
		time.Sleep(someTime(rng))
	}
	if depth == 0 {
		switch fate := rng.IntN(20); {
		case !f.faulty:
		case fate == 0:
			return errBoom
		case fate == 1:
			explode()
		case fate == 2:
			vanish()
		}
		return ctx.Err()
	}

	var live, succeeded atomic.Int32
	children := []uint64{rng.Uint64(), rng.Uint64(), rng.Uint64()}
	way := rng.IntN(len(waysToWait))
	err := waysToWait[way](ctx, f.anyPool(rng), children, func(ctx context.Context, id uint64) error {
		live.Add(1)
		defer live.Add(-1)
		err := f.node(ctx, id, depth-1)
		if err == nil {
			succeeded.Add(1)
		}
		return err
	})
	if live.Load() != 0 || err == nil && succeeded.Load() != 3 {
		f.Errorf("seed %d: way %d returned %v with %d running and %d of 3 done", f.seed, way, err, live.Load(), succeeded.Load())
	}
	return err
}

type visitor func(context.Context, uint64) error

func (v visitor) task(id uint64) func(context.Context) error {
	return func(ctx context.Context) error { return v(ctx, id) }
}

func (v visitor) mapped(ctx context.Context, id uint64) (uint64, error) { return id, v(ctx, id) }

// Each of waysToWait visits ids on p, and returns the first error.
var waysToWait = []func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error{
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			err = workpool.Do(ctx, p, visit.task(ids[i]))
		}
		return err
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) (first error) {
		var futures []*workpool.Future[uint64]
		for _, id := range ids {
			futures = append(futures, workpool.Go(ctx, p, func(ctx context.Context) (uint64, error) { return visit.mapped(ctx, id) }))
		}
		for _, future := range futures {
			if _, err := future.Wait(context.WithoutCancel(ctx)); first == nil {
				first = err
			}
		}
		return first
	},
	inGroup(),
	inGroup(workpool.WithGroupLimit(1)),
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		_, err := workpool.MapSlice(ctx, p, ids, visit.mapped)
		return err
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return workpool.ForEach(ctx, p, slices.Values(ids), visit)
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return firstError(workpool.MapUnordered(ctx, p, slices.Values(ids), visit.mapped))
	},
	func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		return firstError(workpool.Then(ctx, p, workpool.Map(ctx, p, slices.Values(ids), identity), visit.mapped))
	},
}

func inGroup(opts ...workpool.GroupOption) func(context.Context, *workpool.Pool, []uint64, visitor) error {
	return func(ctx context.Context, p *workpool.Pool, ids []uint64, visit visitor) error {
		g := workpool.NewGroup(ctx, p, opts...)
		for _, id := range ids {
			g.Go(ctx, visit.task(id))
		}
		return g.Wait()
	}
}

func firstError[R any](results iter.Seq2[R, error]) error {
	for _, err := range results {
		if err != nil {
			return err
		}
	}
	return nil
}
