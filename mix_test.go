package workpool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

// TestRandomMix has several clients use every feature at once, on two pools with random options.
// The seed fixes what they ask for; the runtime still chooses how they interleave.
func TestRandomMix(t *testing.T) {
	for seed := range uint64(*seeds) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) { runMix(t, dice{rand.New(rand.NewPCG(seed, 0))}) })
	}
}

// dice belong to one goroutine.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool     { return d.IntN(n) == 0 }
func (d dice) fork() dice           { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }
func (d dice) while() time.Duration { return time.Duration(d.IntN(4)) * time.Millisecond }
func oneOf[V any](d dice, of []V) V { return of[d.IntN(len(of))] }

// maybe adds opt to opts once in n times.
func (d dice) maybe(opts []workpool.Option, n int, opt workpool.Option) []workpool.Option {
	if d.oneIn(n) {
		return append(opts, opt)
	}
	return opts
}

// A site is a pool, a child or a key, with what the test has seen of its tasks.
type site struct {
	pool   *workpool.Pool
	parent *site
	name   string
	limit  int64
	isKey  bool
	future atomic.Pointer[workpool.Future[int]] // from outside, for tasks to wait for

	working atomic.Int64 // tasks that are sure to hold a place
	begun   atomic.Int64 // attempts of outside tasks that have begun and not ended
	placed  atomic.Int64 // those of them that have a place here, which cannot be a lent one
	pauses  atomic.Int64 // that have returned, and have not been resumed
}

// A ticket follows one task.
type ticket struct {
	at       *site
	outside  bool
	failures int64 // attempts that fail, before one succeeds
	attempts atomic.Int64
	refused  atomic.Bool
}

type mix struct {
	t       *testing.T
	ctx     context.Context // lives as long as the test
	roots   []*site
	sites   []*site // those of the first root, and then as many of the second
	adopts  bool    // tasks wait for outside work, which may then borrow their places
	ordered bool    // no task calls a site that comes before its own, so there is no deadlock
	closing atomic.Bool
	tickets journal[*ticket]

	plain, ranPlain, returned atomic.Int64 // tasks with no waiter: accepted, run, and back from Stop
}

const (
	mixAttempts = 3
	maxMixDepth = 3
)

func runMix(t *testing.T, d dice) {
	ctx, cancel := context.WithCancel(bg)
	defer cancel()
	m := &mix{t: t, ctx: ctx, adopts: d.oneIn(3)}
	m.ordered = !m.adopts && d.oneIn(2)
	m.plant(d, "p")
	m.plant(d, "q")

	var clients sync.WaitGroup
	for range 2 + d.IntN(5) {
		d := d.fork()
		clients.Go(func() {
			for range 20 {
				m.act(d)
			}
		})
	}
	if d.oneIn(3) {
		time.Sleep(20 * d.while())
		m.close(d, oneOf(d, m.sites))
	}
	m.finishes("the clients", clients.Wait)
	m.closing.Store(true)
	for _, root := range m.roots {
		m.finishes("Close", func() { is(t, root.pool.Close(), nil) })
	}
	m.audit()
}

// finishes fails the test if f hangs. Timers may keep a bubble from seeing that by itself.
func (m *mix) finishes(what string, f func()) {
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	select {
	case <-done:
	case <-time.After(10 * time.Minute):
		m.t.Errorf("%s did not return", what)
		for _, s := range m.sites {
			m.t.Logf("%s (limit %d): %v", s.name, s.limit, s.pool.Stats())
		}
		for _, root := range m.roots {
			m.close(dice{}, root)
		}
		<-done
	}
}

// everyMillisecond is a limiter that makes each caller wait.
type everyMillisecond struct{}

func (everyMillisecond) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Millisecond):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (m *mix) newSite(d dice, parent *site, name string) (*site, error) {
	s := &site{parent: parent, name: name, limit: 1 + d.Int64N(4)}
	opts := d.maybe(nil, 2, workpool.WithQueue(oneOf(d, []int{0, 2, 50, 200})))
	opts = d.maybe(opts, 3, workpool.WithRetry(mixAttempts, time.Millisecond, 4*time.Millisecond))
	opts = d.maybe(opts, 4, workpool.WithMaxWait(time.Millisecond+2*d.while()))
	opts = d.maybe(opts, 4, workpool.WithFairShare())
	opts = d.maybe(opts, 8, workpool.WithRateLimit(everyMillisecond{}))
	opts = d.maybe(opts, 8, workpool.WithSlowTask(time.Second, func(workpool.SlowTask) {}))
	var err error
	if parent == nil {
		opts = d.maybe(opts, 3, workpool.WithIdleTimeout(time.Millisecond))
		opts = d.maybe(opts, 8, workpool.WithTiming())
		s.pool, err = workpool.New(int(s.limit), append(opts, workpool.WithErrorHandler(m.reported))...)
	} else {
		s.pool, err = parent.pool.Child(int(s.limit), d.maybe(opts, 8, workpool.WithPriority(1))...)
	}
	return s, err
}

func (m *mix) reported(err error) {
	if m.ordered && errors.Is(err, workpool.ErrDeadlock) {
		m.t.Errorf("calls in a fixed order met %v", err)
	}
}

// plant adds a pool with two children and three keys. Each site is followed by those within it.
func (m *mix) plant(d dice, name string) {
	root := must(m.newSite(d, nil, name))
	a := must(m.newSite(d, root, name+".a"))
	b := must(m.newSite(d, oneOf(d, []*site{root, a}), name+".b"))
	m.roots, m.sites = append(m.roots, root), append(m.sites, root, a)

	under, limit := oneOf(d, []*site{root, a}), 1+d.IntN(3)/2
	opts := d.maybe([]workpool.Option{workpool.WithKeyLimit(limit)}, 3, workpool.WithFairShare())
	keys := must(workpool.NewKeyed[int](under.pool, d.maybe(opts, 3, workpool.WithQueue(d.IntN(60)))...))
	if under == root {
		m.sites = append(m.sites, b)
	}
	for key := range 3 {
		m.sites = append(m.sites, &site{
			pool: keys.For(key), parent: under, name: fmt.Sprint(under.name, "#", key),
			limit: int64(limit), isKey: true,
		})
	}
	if under == a {
		m.sites = append(m.sites, b)
	}
}

// close closes s in either way, or with no dice stops it.
func (m *mix) close(d dice, s *site) {
	m.closing.Store(true)
	if d.Rand == nil || d.oneIn(2) {
		m.returned.Add(int64(len(s.pool.Stop())))
	} else {
		m.finishes("Close of "+s.name, func() { is(m.t, s.pool.Close(), nil) })
	}
}

// context returns one that never ends, a long-lived one, or a request's, which may time out.
func (m *mix) context(d dice) (context.Context, func()) {
	switch d.IntN(4) {
	case 0:
		return bg, noop
	case 1:
		return m.ctx, noop
	case 2:
		return context.WithCancel(m.ctx)
	}
	return context.WithTimeout(m.ctx, 3*d.while())
}

// act is one step of a client.
func (m *mix) act(d dice) {
	ctx, cancel := m.context(d)
	defer cancel()
	switch s := oneOf(d, m.sites); d.IntN(15) {
	case 0, 1:
		m.flood(ctx, d, s)
	case 2:
		m.pause(ctx, d, s)
	case 3:
		m.expected(s.pool.Wait(ctx))
	case 4:
		if child, err := m.newSite(d, oneOf(d, m.roots), "brief"); m.expected(err) {
			m.call(ctx, d, child, 0)
			m.flood(ctx, d, child)
			if d.oneIn(2) {
				is(m.t, child.pool.Close(), nil)
			}
		}
	case 5:
		time.Sleep(d.while())
	case 6:
		m.chain(ctx, d, s)
	case 7, 8:
		tk, fn := m.function(d, s, maxMixDepth)
		tk.outside = true
		s.future.Store(workpool.Go(m.ctx, s.pool, func(ctx context.Context) (int, error) { return 0, fn(ctx) }))
	case 9:
		if !s.isKey {
			is(m.t, s.pool.ResizeQueue(oneOf(d, []int{0, 50, workpool.Unbounded})), nil)
		}
	default:
		m.call(ctx, d, s, 0)
	}
}

// expected reports whether err is nil, and fails the test if nothing in it explains err.
func (m *mix) expected(err error) bool {
	for _, want := range []error{nil, errBoom, workpool.ErrFull, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, want) {
			return err == nil
		}
	}
	switch {
	case errors.Is(err, workpool.ErrClosed) && m.closing.Load():
	case errors.Is(err, workpool.ErrDeadlock) && !m.ordered:
	default:
		m.t.Errorf("unexpected error: %v", err)
	}
	return false
}

// flood submits enough plain tasks in a row to change how s is served.
func (m *mix) flood(ctx context.Context, d dice, s *site) {
	var last atomic.Int64
	for i := range 1 + d.Int64N(80) {
		tk, length := m.newTicket(s, 0), d.while()*time.Duration(d.IntN(8)/7)
		task := func() {
			defer m.begin(tk)()
			if before := last.Swap(i); s.limit == 1 && before > i {
				m.t.Errorf("%s ran task %d after task %d", s.name, i, before)
			}
			m.work(s, length)
			m.ranPlain.Add(1)
		}
		var err error
		if d.oneIn(8) {
			err = s.pool.TrySubmit(task)
		} else {
			err = s.pool.Submit(ctx, task)
		}
		if tk.refused.Store(err != nil); m.expected(err) {
			m.plain.Add(1)
		}
	}
}

func (m *mix) pause(ctx context.Context, d dice, s *site) {
	resume, err := s.pool.Pause(ctx)
	defer resume()
	if m.expected(err) {
		s.pauses.Add(1)
		defer s.pauses.Add(-1)
		if n := s.begun.Load() + s.working.Load(); n > 0 && !m.closing.Load() {
			m.t.Errorf("Pause of %s returned with tasks under way", s.name)
		}
		time.Sleep(2 * d.while())
	}
}

func (m *mix) newTicket(s *site, depth int) *ticket {
	tk := &ticket{at: s, outside: depth == 0}
	m.tickets.add(tk)
	return tk
}

// begin checks that an attempt may start now, and returns what to call at its end.
func (m *mix) begin(tk *ticket) (end func()) {
	if n := tk.attempts.Add(1); n > min(tk.failures+1, mixAttempts) {
		m.t.Errorf("a task of %s that fails %d times ran %d times", tk.at.name, tk.failures, n)
	}
	for s := tk.at; s != nil; s = s.parent {
		if s.pauses.Load() > 0 && !m.closing.Load() {
			m.t.Errorf("a task of %s started while %s was paused", tk.at.name, s.name)
		}
		if tk.outside {
			s.begun.Add(1)
		}
		m.place(tk, s, 1)
	}
	return func() {
		for s := tk.at; s != nil && tk.outside; s = s.parent {
			s.begun.Add(-1)
			m.place(tk, s, -1)
		}
	}
}

// place counts a place that tk takes in s, or gives up, unless that could be a lent one. Outside work never
// borrows a key. It may borrow other places if a task waits for it, or for one after it under its key.
func (m *mix) place(tk *ticket, s *site, change int64) {
	mayBorrow := !tk.outside || !s.isKey && (m.adopts || tk.at.isKey)
	if !mayBorrow && s.placed.Add(change) > s.limit {
		m.t.Errorf("more than %d tasks of %s are under way", s.limit, s.name)
	}
}

// yield has tk do without its places for a while, but for its key.
func (m *mix) yield(ctx context.Context, d dice, tk *ticket) (placed bool) {
	count := func(change int64) {
		for s := tk.at; s != nil; s = s.parent {
			if !s.isKey {
				m.place(tk, s, change)
			}
		}
	}
	count(-1)
	defer count(1)
	return m.expected(yielding(d.while())(ctx))
}

// work takes some time, and checks the limits.
func (m *mix) work(s *site, length time.Duration) {
	for ; s != nil; s = s.parent {
		if s.working.Add(1) > s.limit {
			m.t.Errorf("more than %d tasks of %s are running", s.limit, s.name)
		}
		defer s.working.Add(-1)
	}
	time.Sleep(length)
}

// function returns a task that may fail at first, and may call on other sites.
func (m *mix) function(d dice, s *site, depth int) (*ticket, func(context.Context) error) {
	tk, d := m.newTicket(s, depth), d.fork()
	tk.failures = max(d.Int64N(12)-8, 0)
	return tk, func(ctx context.Context) error {
		defer m.begin(tk)()
		if got, want := workpool.Attempt(ctx), tk.attempts.Load(); int64(got) != want {
			m.t.Errorf("Attempt = %d, want %d", got, want)
		}
		if d.oneIn(3) {
			ctx.Done()
		}
		m.work(s, d.while())
		if d.oneIn(6) && !m.yield(ctx, d, tk) {
			return workpool.Permanent(workpool.ErrDeadlock)
		}
		if depth < maxMixDepth && d.oneIn(3) {
			m.nest(ctx, d, s, depth+1)
			m.work(s, d.while())
		}
		if tk.attempts.Load() <= tk.failures {
			if d.oneIn(8) {
				panic(errBoom)
			}
			return errBoom
		}
		return nil
	}
}

// nest has a task of from call on any site of its own pool or a later one. Two pools that wait
// for each other have no protection.
func (m *mix) nest(ctx context.Context, d dice, from *site, depth int) {
	sites := m.sites
	switch at := slices.Index(sites, from); {
	case m.ordered && at >= 0:
		sites = sites[at:]
	case from.within(m.roots[1]):
		sites = sites[len(sites)/2:]
	}
	if d.oneIn(4) {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, 2*d.while())
		defer cancel()
	}
	switch to := oneOf(d, sites); {
	case !m.adopts:
		m.call(ctx, d, to, depth)
	case depth == 1 && from.parent == nil && to.parent == from && d.oneIn(2):
		m.expected(to.pool.Wait(ctx))
	case to.future.Load() != nil && d.oneIn(3):
		m.expected(second(to.future.Load().Wait(ctx)))
	default:
		m.call(ctx, d, to, depth)
	}
}

func (s *site) within(outer *site) bool { return s != nil && (s == outer || s.parent.within(outer)) }

// chain has each of some plain tasks submit the next, so that s is not empty until the last.
func (m *mix) chain(ctx context.Context, d dice, s *site) {
	var left atomic.Int64
	left.Store(d.Int64N(40))
	var submit func()
	submit = func() {
		err := s.pool.TrySubmit(func() {
			if m.ranPlain.Add(1); left.Add(-1) >= 0 {
				submit()
			}
		})
		if m.expected(err) {
			m.plain.Add(1)
		} else {
			left.Store(-1)
		}
	}
	if submit(); m.expected(s.pool.Wait(ctx)) && left.Load() >= 0 && !m.closing.Load() {
		m.t.Errorf("Wait of %s returned with %d tasks to come", s.name, left.Load()+1)
	}
}

// call runs functions on s in one of the ways that have a waiter.
func (m *mix) call(ctx context.Context, d dice, s *site, depth int) {
	var tickets []*ticket
	var fns []func(context.Context) error
	prepare := func(n int) {
		for range n {
			tk, fn := m.function(d, s, depth)
			tickets, fns = append(tickets, tk), append(fns, fn)
		}
	}
	item := func(ctx context.Context, i int) (int, error) { return i, fns[i](ctx) }
	n, way := 1+d.IntN(4), d.IntN(7)
	if way == 0 {
		m.permit(ctx, d, s, depth)
		return
	}
	if way == 1 {
		n = 1
	}
	prepare(n)

	var err error
	switch way {
	case 1:
		err = workpool.Do(ctx, s.pool, fns[0])
	case 2:
		var futures []*workpool.Future[int]
		for i := range n {
			futures = append(futures, workpool.Go(ctx, s.pool, func(ctx context.Context) (int, error) { return item(ctx, i) }))
		}
		for _, i := range d.Perm(n) {
			err = errors.Join(err, second(futures[i].Wait(context.WithoutCancel(ctx))))
		}
	case 3, 4:
		opts := []workpool.GroupOption{workpool.WithGroupLimit(1 + d.IntN(2)), workpool.WithAllErrors()}
		g := workpool.NewGroup(ctx, s.pool, opts[d.IntN(3):]...)
		for _, fn := range fns {
			g.Go(ctx, fn)
		}
		err = g.Wait()
	case 5:
		err = second(workpool.MapSlice(ctx, s.pool, upTo(n), item))
	case 6:
		for _, itemErr := range workpool.Batch(context.WithoutCancel(ctx), workpool.Map(ctx, s.pool, count(n), item), 2, time.Millisecond) {
			err = errors.Join(err, itemErr)
		}
	}
	for _, tk := range tickets {
		if m.expected(err) && tk.attempts.Load() != tk.failures+1 {
			m.t.Errorf("way %d on %s reported success for a task that had none", way, s.name)
		}
	}
}

func (m *mix) permit(ctx context.Context, d dice, s *site, depth int) {
	acquire := func() (func(error), error) { return s.pool.Acquire(ctx) }
	if depth == 0 && d.oneIn(3) {
		acquire = s.pool.TryAcquire
	}
	done, err := acquire()
	defer done(oneOf(d, []error{nil, nil, errBoom}))
	if m.expected(err) {
		defer m.begin(m.newTicket(s, depth))()
		m.work(s, d.while())
	}
}

// audit checks the books, once the pools have closed.
func (m *mix) audit() {
	synctest.Wait()
	for _, tk := range m.tickets.all() {
		if tk.refused.Load() && tk.attempts.Load() > 0 {
			m.t.Errorf("a task that %s refused has run", tk.at.name)
		}
	}
	equal(m.t, "plain tasks run or returned", m.ranPlain.Load()+m.returned.Load(), m.plain.Load())
	for _, s := range m.sites {
		stats := balanced(m.t, s.pool)
		if stats.Queued+stats.Waiting+stats.Workers > 0 || stats.PeakRunning > int(s.limit) {
			m.t.Errorf("%s has closed with %v", s.name, stats)
		}
	}
}
