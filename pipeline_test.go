package workpool_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// TestRandomPipelinesAccountForEveryResult runs chains of stages, and ends them in every way. Each result
// must reach the caller, a later stage or its discard function once, and the budget must hold and come back.
func TestRandomPipelinesAccountForEveryResult(t *testing.T) {
	discarded := 0
	for seed := 0; seed < 25**seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			p := &pipeline{t: t, seed: seed, dice: dice{rand.New(rand.NewPCG(uint64(seed), 3))}}
			p.play()
			discarded += p.discarded
		})
	}
	if discarded == 0 {
		t.Error("nothing was discarded")
	}
}

const pipelineBudget = 20

// An ending is how a pipeline is to end, unless its input does first.
type ending int

const (
	byInput ending = iota
	byBreak
	byBreakAtError
	byPanicInLoop
	byPanicInInput
	byCancel
	byStop
	byShutdown
	endings
)

type pipeline struct {
	t *testing.T
	dice
	seed   int
	ending ending
	root   *workpool.Pool

	mu        sync.Mutex
	made      []*parcel
	held      int64 // by parcels that have not left the pipeline
	discarded int
	over      bool
}

// A parcel is a result.
type parcel struct {
	id       int
	cost     int64
	contexts []context.Context // of the functions that led to it
	seen     int
}

func (p *pipeline) errorf(format string, args ...any) {
	p.t.Errorf("seed %d, ending %d: %s", p.seed, p.ending, fmt.Sprintf(format, args...))
}

func costOfID(id int) int64 { return int64(id * 7 % 13) }

// make returns a new result, which takes over the cost of from.
func (p *pipeline) make(ctx context.Context, from ...*parcel) *parcel {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &parcel{id: from[0].id, contexts: []context.Context{ctx}}
	for _, f := range from {
		r.cost += f.cost
		r.contexts = append(r.contexts, f.contexts...)
	}
	p.made = append(p.made, r)
	return r
}

// see notes that results have reached a function, the loop or a discard function.
func (p *pipeline) see(results ...*parcel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range results {
		r.seen++
		if p.over {
			p.errorf("result %d is seen after the loop has ended", r.id)
		}
	}
}

func (p *pipeline) hold(cost int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held += cost
	if p.held > pipelineBudget {
		p.errorf("results hold %d", p.held)
	}
}

func (p *pipeline) discard(r *parcel) {
	p.see(r)
	p.hold(-r.cost)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discarded++
}

// work is the function of a stage. It may be slow, fail once or for good, or panic.
func (p *pipeline) work(ctx context.Context, salt uint64, from ...*parcel) (*parcel, error) {
	if workpool.Attempt(ctx) == 1 {
		p.see(from...)
	}
	d := dice{rand.New(rand.NewPCG(salt, uint64(from[0].id)))}
	time.Sleep(d.while())
	lose := func() {
		for _, f := range from {
			p.hold(-f.cost)
		}
	}
	switch choice := d.IntN(24); {
	case choice == 0:
		lose()
		return nil, workpool.Permanent(errBoom)
	case choice == 1:
		lose()
		panic("bang")
	case choice == 2 && workpool.Attempt(ctx) == 1:
		lose()
		for _, f := range from {
			f.cost = 0
		}
		return nil, errBoom
	}
	return p.make(ctx, from...), nil
}

func (p *pipeline) pool() *workpool.Pool {
	switch p.IntN(5) {
	case 0:
		return must(p.root.Child(1 + p.IntN(2)))
	case 1:
		return newKeys(p.root).For("a")
	case 2:
		return newPool(p.t, 2, unheard())
	}
	return p.root
}

func (p *pipeline) options() []workpool.StreamOption {
	opts := []workpool.StreamOption{workpool.WithDiscard(p.discard)}
	if p.oneIn(2) {
		opts = append(opts, workpool.WithWindow(1+p.IntN(6)))
	}
	return opts
}

func (p *pipeline) first(ctx context.Context) iter.Seq2[*parcel, error] {
	n, salt, costs := p.IntN(40), p.Uint64(), !p.oneIn(4)
	input := func(yield func(int) bool) {
		count(n)(yield)
		if p.ending == byPanicInInput {
			panic("bang")
		}
	}
	opts := p.options()
	if costs {
		opts = append(opts, workpool.WithItemCost(costOfID))
	}
	stage := oneOf(p.dice, []func(context.Context, *workpool.Pool, iter.Seq[int], func(context.Context, int) (*parcel, error), ...workpool.StreamOption) iter.Seq2[*parcel, error]{
		workpool.Map[int, *parcel], workpool.MapUnordered[int, *parcel],
	})
	pool := oneOf(p.dice, []*workpool.Pool{p.root, must(p.root.Child(2)), newKeys(p.root).For("b")})
	return stage(ctx, pool, input, func(ctx context.Context, id int) (*parcel, error) {
		in := &parcel{id: id}
		if costs {
			in.cost = costOfID(id)
		}
		p.hold(in.cost)
		return p.work(ctx, salt, in)
	}, opts...)
}

func (p *pipeline) batch(ctx context.Context, in iter.Seq2[*parcel, error]) iter.Seq2[[]*parcel, error] {
	return workpool.Batch(ctx, in, 1+p.IntN(6), oneOf(p.dice, []time.Duration{0, time.Millisecond, 24 * time.Hour}))
}

func (p *pipeline) then(ctx context.Context, in iter.Seq2[*parcel, error]) iter.Seq2[*parcel, error] {
	salt := p.Uint64()
	one := func(ctx context.Context, r *parcel) (*parcel, error) { return p.work(ctx, salt, r) }
	many := func(ctx context.Context, rs []*parcel) (*parcel, error) { return p.work(ctx, salt, rs...) }
	switch p.IntN(3) {
	case 0:
		return workpool.Then(ctx, p.pool(), in, one, p.options()...)
	case 1:
		return workpool.ThenUnordered(ctx, p.pool(), in, one, p.options()...)
	}
	return workpool.Then(ctx, p.pool(), p.batch(ctx, in), many, p.options()...)
}

func (p *pipeline) play() {
	p.ending = ending(p.IntN(int(endings)))
	opts := []workpool.Option{workpool.WithBudget(pipelineBudget), workpool.WithQueue(oneOf(p.dice, []int{0, 2, 1000})), unheard()}
	p.root = newPool(p.t, 1+p.IntN(4), p.maybe(opts, 2, workpool.WithRetry(2, time.Millisecond, time.Millisecond))...)
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	if end := map[ending]func(){byCancel: cancel, byStop: func() { p.root.Stop() }, byShutdown: func() { _ = p.root.Close() }}[p.ending]; end != nil {
		defer time.AfterFunc(time.Duration(p.IntN(30))*time.Millisecond, end).Stop()
	}

	began := time.Now()
	if p.oneIn(3) {
		_ = workpool.Do(ctx, p.root, func(ctx context.Context) error { return p.run(ctx) }) // it may be refused
	} else {
		_ = p.run(ctx)
	}
	if took := time.Since(began); took >= time.Second {
		p.errorf("it took %v", took)
	}
	p.check()
}

func (p *pipeline) run(ctx context.Context) error {
	defer func() { _ = recover() }()
	results := p.first(ctx)
	for range p.IntN(4) {
		results = p.then(ctx, results)
	}
	left := p.IntN(10)
	body := func(err error, rs ...*parcel) bool {
		if err == nil {
			p.receive(rs)
		}
		left--
		if p.ending == byPanicInLoop && left < 0 {
			panic("bang")
		}
		return (p.ending != byBreak || left >= 0) && (p.ending != byBreakAtError || err == nil)
	}
	if p.oneIn(4) {
		p.batch(ctx, results)(func(rs []*parcel, err error) bool { return body(err, rs...) })
	} else {
		results(func(r *parcel, err error) bool { return body(err, r) })
	}
	return nil
}

func (p *pipeline) receive(rs []*parcel) {
	p.see(rs...)
	time.Sleep(p.while())
	for _, r := range rs {
		p.hold(-r.cost)
		for _, ctx := range r.contexts {
			if ctx.Err() != nil && p.ending < byPanicInInput {
				p.errorf("result %d comes with a context that has ended", r.id)
			}
		}
	}
}

func (p *pipeline) check() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.over = true
	for _, r := range p.made {
		if r.seen != 1 {
			p.errorf("result %d was seen %d times", r.id, r.seen)
		}
		if p.ending == byInput && r.contexts[0].Err() != nil {
			p.errorf("the context of result %d has ended", r.id)
		}
	}
	if cost := p.root.Stats().Cost; cost != 0 || p.held != 0 {
		p.errorf("the pool counts a cost of %d, and the results %d", cost, p.held)
	}
}
