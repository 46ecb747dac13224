package workpool_test

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

var stressOps = flag.Int("stress", 400, "operations per goroutine in the stress test")

// TestStress uses every feature at once, in real time, and checks what must hold
// under any interleaving.
func TestStress(t *testing.T) {
	const maxLimit, goroutines = 6, 8
	for name, opts := range map[string][]workpool.Option{"plain": nil, "observed": everything()} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, maxLimit, append(opts, workpool.WithQueue(32),
				workpool.WithIdleTimeout(50*time.Microsecond), workpool.WithErrorHandler(func(error) {}))...)
			s := &stress{T: t, pool: p, child: must(p.Child(2, workpool.WithQueue(4), workpool.WithPriority(1))), keyed: must(workpool.NewKeyed[int](p))}
			together(goroutines, func(i int) {
				rng := rand.New(rand.NewPCG(uint64(i), 1))
				var last workpool.Stats
				for range *stressOps {
					s.step(rng, maxLimit)
					now := p.Stats()
					if min(now.Running, now.Queued, now.Workers) < 0 || now.Running > maxLimit || now.Submitted < last.Submitted ||
						now.Completed < last.Completed || now.Dropped < last.Dropped || now.Failed+now.Panicked > now.Completed {
						t.Errorf("impossible stats: %v, after %v", now, last)
					}
					last = now
				}
			})
			s.owed.Add(-int64(len(p.Stop())))
			ok(t, p.Close())
			equal(t, "accepted less run or returned", s.owed.Load(), 0)
			s.active.atMost(t, maxLimit)
			balanced(t, p)
			balanced(t, s.child)
		})
	}
}

type stress struct {
	*testing.T
	pool, child *workpool.Pool
	keyed       *workpool.Keyed[int, func()]
	active      gauge
	owed        atomic.Int64
}

func (s *stress) task() {
	s.active.visit()
	s.owed.Add(-1)
}

func (s *stress) submitted(n int, err error) {
	s.owed.Add(int64(n))
	if err != nil && !errors.Is(err, workpool.ErrFull) && !errors.Is(err, context.Canceled) {
		s.Errorf("unexpected error: %v", err)
	}
}

func (s *stress) submittedOne(err error) {
	if err == nil {
		s.owed.Add(1)
	}
	s.submitted(0, err)
}

func (s *stress) step(rng *rand.Rand, maxLimit int) {
	p := []*workpool.Pool{s.pool, s.pool, s.pool, s.child}[rng.IntN(4)]
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	if rng.IntN(4) == 0 {
		go cancel()
	}
	leaf := job(s.active.visit)
	switch n := rng.IntN(40); {
	case n < 12:
		s.submittedOne(p.Submit(ctx, s.task))
	case n < 18:
		s.submittedOne(p.TrySubmit(s.task))
	case n < 22:
		s.submitted(p.SubmitAll(ctx, slices.Repeat([]func(){s.task}, 5)))
	case n < 24:
		s.submittedOne(s.keyed.Submit(ctx, rng.IntN(3), s.task))
	case n < 26:
		s.submittedOne(p.Submit(ctx, func() { s.task(); vanish() }))
	case n < 30:
		s.submitted(0, workpool.Do(ctx, p, leaf))
	case n < 35:
		names := slices.Sorted(maps.Keys(nestings))
		nest := nestings[names[rng.IntN(len(names))]]
		s.submitted(0, workpool.Do(ctx, p, func(ctx context.Context) error { return nest(ctx, s.pool, leaf) }))
	case n < 37:
		s.submitted(0, nestings["Then"](ctx, p, leaf))
	case n == 37:
		s.submitted(0, s.pool.Resize(1+rng.IntN(maxLimit)))
	case n == 38:
		s.submitted(0, s.pool.ResizeQueue(rng.IntN(64)))
	default:
		resume, err := p.Pause(ctx)
		s.submitted(0, err)
		resume()
	}
}
