package flow

import (
	"cmp"
	"iter"
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// Chained stages.
//
// A stage sees the one before it only as an iterator, which gives it no way to cancel that stage
// or wait for it. So while it reads its input, it lists the yield function that it passed. A stage
// that is given that very function knows whom it feeds. If other code stands between the two, the
// function is another, and each behaves as a stream alone.

// inlets holds the inlet of each stage that is reading its input, by its yield function. Functions
// cannot be compared, but their reflect.Values can: two are equal only for one closure.
var inlets sync.Map

// An inlet is the input side of a stage.
type inlet struct {
	*chain
	count counter // that the stage waits on before it ends

	mu       sync.Mutex
	earlier  func() // cancels the stage before
	attached bool   // that has not ended
	closed   bool

	incoming *receipt // of the value that is being yielded into it, or nil
}

// A chain is the stages that feed one loop. If that loop is a task's, it alone lends the task's places, since
// only while it waits is the task not executing.
type chain struct {
	grown func() // has that loop begin its wait again

	mu      sync.Mutex
	stages  []stage // the last first; replaced, and never changed
	retried error   // see keepLastError
}

// A stage is a stream or a batcher, to its chain.
type stage interface {
	jobs() *task.Batch   // or nil
	budget() *admit.Node // the highest that its jobs need, or nil

	// These are called under an engine's lock.
	state() stageState
	flush() bool // has it yield what it holds, and reports whether it was waiting for more
}

type stageState struct {
	idle       bool // its loop waits for more to yield
	full       bool // its feeder waits
	unfinished int
	batch      *task.Batch // which has those
}

func isNested(s stage) bool { return s.jobs() != nil && s.jobs().Nested() }

// add makes s the first stage of c, and returns the later ones.
func (c *chain) add(s stage) (later []stage) {
	c.mu.Lock()
	later = c.stages
	c.stages = append(slices.Clip(later), s)
	c.mu.Unlock()
	if isNested(s) {
		c.grown()
	}
	return later
}

func (c *chain) remove(s stage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.stages, s); i >= 0 {
		c.stages = slices.Concat(c.stages[:i], c.stages[i+1:])
	}
}

// upTo returns the last n stages, or all if there are fewer.
func (c *chain) upTo(n int) []stage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stages[:min(n, len(c.stages))]
}

// keepLastError notes err, unless that is nil, and returns the first such in any stage. It is that of an item which
// was waiting for a retry when its stage was cut short.
func (c *chain) keepLastError(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retried = cmp.Or(c.retried, err)
	return c.retried
}

func (c *chain) nested() bool { return slices.ContainsFunc(c.upTo(math.MaxInt), isNested) }

// lend begins a wait for every stage that was made with a task's context, and returns the function that ends it.
func (c *chain) lend() (end func()) {
	var loans []task.Loans
	for _, s := range c.upTo(math.MaxInt) {
		if isNested(s) {
			loans = append(loans, s.jobs().Lend())
		}
	}
	return func() {
		for _, l := range loans {
			l.End()
		}
	}
}

// A counter is the part of a batch that an inlet needs.
type counter interface {
	Enter() bool
	Leave()
}

// read calls in with yield, which must be a closure that is made for this call.
func read[T any](at *inlet, in iter.Seq2[T, error], yield func(T, error) bool) {
	key := reflect.ValueOf(yield)
	inlets.Store(key, at)
	defer inlets.Delete(key)
	in(yield)
}

// inletOf returns the inlet that yield leads into, or nil.
func inletOf[T any](yield func(T, error) bool) *inlet {
	found, _ := inlets.Load(reflect.ValueOf(yield))
	at, _ := found.(*inlet)
	return at
}

// attach makes the caller the stage before, unless that has ended. The caller calls detach when
// it has ended itself.
func (at *inlet) attach(cancel func()) bool {
	at.mu.Lock()
	defer at.mu.Unlock()
	if at.closed || !at.count.Enter() {
		return false
	}
	at.earlier, at.attached = cancel, true
	return true
}

func (at *inlet) detach() {
	at.mu.Lock()
	at.attached = false
	at.mu.Unlock()
	at.count.Leave()
}

func (at *inlet) isAttached() bool {
	at.mu.Lock()
	defer at.mu.Unlock()
	return at.attached
}

// pass yields a value with its receipt: into the inlet of the next stage, or if that is nil, to the user's loop.
func pass[T any](next *inlet, r *receipt, v T, err error, yield func(T, error) bool) bool {
	if next == nil {
		r.use()
		defer r.settle()
		return yield(v, err)
	}
	next.incoming = r
	defer func() { next.receive().settle() }() // unless that stage has taken it
	return yield(v, err)
}

// receive takes the receipt of the value that is being yielded into at.
func (at *inlet) receive() (r *receipt) {
	r, at.incoming = at.incoming, nil
	return r
}

// closeIfAttached is close, but leaves alone the contexts of a stage that has ended by itself.
func (at *inlet) closeIfAttached() {
	at.mu.Lock()
	attached := at.attached
	at.closed = true
	at.mu.Unlock()
	if attached {
		at.close()
	}
}

// close cancels the stage before, if there is one.
func (at *inlet) close() {
	at.mu.Lock()
	cancel := at.earlier
	at.closed, at.earlier = true, nil
	at.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}
