package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool"
)

const (
	ceiling     = 32
	bareLimit   = 4
	idleTimeout = 2 * time.Millisecond
)

var errPlanned = errors.New("a planned failure")

// A mix is long-lived pools, and a ledger of their tasks.
type mix struct {
	pool, urgent, paced *workpool.Pool
	bare                *workpool.Pool // with no option that keeps tasks off the fast paths
	keyed               *workpool.Keyed[uint32, func()]
	workers             *workpool.Of[func()]
	service             *service

	owed     atomic.Int64 // plain tasks accepted, less those run or handed back
	faults   atomic.Int64 // plain tasks that did not return, less the reports of them
	open     atomic.Int64 // Workers made, less those closed
	running  atomic.Int64
	overshot atomic.Bool
}

type yielder struct{}

func (yielder) Wait(context.Context) error { runtime.Gosched(); return nil }

type worker struct{ m *mix }

var _ io.Closer = worker{}

func (worker) Do(_ context.Context, task func()) error { task(); return nil }
func (w worker) Close() error                          { w.m.open.Add(-1); return nil }

func newMix() (m *mix, err error) {
	m = new(mix)
	common := []workpool.Option{
		workpool.WithIdleTimeout(idleTimeout),
		workpool.WithErrorHandler(func(error) { m.faults.Add(-1) }),
	}
	m.pool, err = workpool.New(ceiling, append(common, workpool.WithQueue(128), workpool.WithAutoTune(),
		workpool.WithTiming(), workpool.WithReport(20*time.Millisecond, func(workpool.Report) {}))...)
	if err != nil {
		return nil, err
	}
	var errs [6]error
	m.bare, errs[4] = workpool.New(bareLimit, common...)
	m.urgent, errs[0] = m.pool.Child(4, workpool.WithPriority(1), workpool.WithQueue(8))
	m.paced, errs[1] = m.pool.Child(2, workpool.WithRateLimit(yielder{}), workpool.WithQueue(8))
	m.keyed, errs[2] = workpool.NewKeyed[uint32](m.pool, workpool.WithQueue(4))
	m.workers, errs[3] = workpool.NewWorkers(4, func(int) (workpool.Worker[func()], error) {
		m.open.Add(1)
		return worker{m}, nil
	}, common...)
	m.service, errs[5] = newService(m)
	return m, errors.Join(errs[:]...)
}

func (m *mix) plain() { m.owed.Add(-1) }

func (m *mix) faulty() {
	m.faults.Add(1)
	if m.owed.Add(-1)%2 == 0 {
		runtime.Goexit()
	}
	panic(errPlanned)
}

func (m *mix) job(context.Context) error {
	if m.running.Add(1) > ceiling+bareLimit {
		m.overshot.Store(true)
	}
	runtime.Gosched()
	m.running.Add(-1)
	return nil
}

func (m *mix) echo(ctx context.Context, v int) (int, error) { return v, m.job(ctx) }

func (m *mix) accepted(err error) error {
	if err == nil {
		m.owed.Add(1)
	}
	return err
}

// step does one random thing, under ctx itself, under a fresh context that ends with the
// step, or under one that ends at any moment.
func (m *mix) step(ctx context.Context, rng *rand.Rand) error {
	var cancel context.CancelFunc
	switch rng.IntN(4) {
	case 0:
		ctx, cancel = context.WithTimeout(ctx, time.Duration(rng.IntN(200_000)))
		defer cancel()
	case 1:
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
	}
	act := m.act
	if rng.IntN(2) == 0 {
		act = m.service.serve
	}
	err := act(ctx, rng, []*workpool.Pool{m.bare, m.bare, m.pool, m.pool, m.urgent, m.paced}[rng.IntN(6)])
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, workpool.ErrFull) || errors.Is(err, errPlanned) {
		return nil
	}
	return err
}

func (m *mix) act(ctx context.Context, rng *rand.Rand, p *workpool.Pool) error {
	items := rng.Perm(rng.IntN(20))
	switch rng.IntN(14) {
	case 0:
		return m.accepted(p.TrySubmit(m.plain))
	case 1:
		n, err := p.SubmitAll(ctx, slices.Repeat([]func(){m.plain}, len(items)))
		m.owed.Add(int64(n))
		return err
	case 2:
		return m.accepted(m.keyed.Submit(ctx, rng.Uint32()>>rng.IntN(32), m.plain))
	case 3:
		return errors.Join(m.accepted(p.Submit(ctx, m.faulty)), m.accepted(m.workers.Submit(ctx, m.faulty)))
	case 4:
		return m.accepted(m.workers.Submit(ctx, m.plain))
	case 5:
		_, err := workpool.Go(ctx, p, func(ctx context.Context) (int, error) { return m.echo(ctx, 0) }).Wait(ctx)
		return err
	case 6:
		g := workpool.NewGroup(ctx, p, workpool.WithGroupLimit(3))
		for _, v := range items {
			g.Go(ctx, m.job)
			if v == 15 {
				g.Go(ctx, func(context.Context) error { return errPlanned })
			}
		}
		return g.Wait()
	case 7:
		return m.chain(ctx, p, items)
	case 8:
		out, err := workpool.MapSlice(ctx, p, items, m.echo)
		if err == nil && !slices.Equal(out, items) {
			return fmt.Errorf("MapSlice of %v gave %v", items, out)
		}
		return err
	case 9:
		return workpool.ForEach(ctx, p, slices.Values(items), func(ctx context.Context, _ int) error {
			return workpool.Do(ctx, m.pool, m.job)
		})
	case 10:
		return errors.Join(m.pool.Resize(1+rng.IntN(ceiling)), m.pool.ResizeQueue(rng.IntN(256)))
	case 11:
		resume, err := p.Pause(ctx)
		resume()
		return err
	case 12:
		return m.briefChild(ctx, p)
	}
	return m.accepted(p.Submit(ctx, m.plain))
}

func (m *mix) chain(ctx context.Context, p *workpool.Pool, items []int) error {
	i := 0
	for v, err := range workpool.Then(ctx, m.pool, workpool.Map(ctx, p, slices.Values(items), m.echo), m.echo) {
		switch {
		case err != nil || v == 12:
			return err
		case v != items[i]:
			return fmt.Errorf("result %d of %v is %d", i, items, v)
		}
		i++
	}
	return nil
}

func (m *mix) briefChild(ctx context.Context, p *workpool.Pool) error {
	child, err := p.Child(1)
	if err != nil {
		return err
	}
	err = errors.Join(workpool.Do(ctx, child, m.job), m.accepted(child.Submit(ctx, m.plain)))
	m.owed.Add(-int64(len(child.Stop())))
	return errors.Join(err, child.Close())
}

// audit waits for the pools to empty, and checks the ledger against them.
func (m *mix) audit(ctx context.Context) error {
	for _, p := range append([]*workpool.Pool{m.bare, m.pool, m.urgent, m.paced, m.workers, m.service.narrow}, m.service.hosts[:]...) {
		if err := p.Wait(ctx); err != nil {
			return err
		}
		if s := p.Stats(); s.Running+s.Queued != 0 || s.Submitted != s.Completed+s.Dropped {
			return fmt.Errorf("totals do not add up: %v", s)
		}
	}
	if owed, faults := m.owed.Load(), m.faults.Load(); owed != 0 || faults != 0 || m.overshot.Load() {
		return fmt.Errorf("%d tasks lost, %d faults unreported, limit passed: %v", owed, faults, m.overshot.Load())
	}
	return nil
}

func (m *mix) close() error {
	err := errors.Join(m.bare.Close(), m.pool.Close(), m.workers.Close())
	if open := m.open.Load(); err == nil && open != 0 {
		return fmt.Errorf("%d workers were never closed", open)
	}
	return err
}
