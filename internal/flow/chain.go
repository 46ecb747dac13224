package flow

import (
	"iter"
	"reflect"
	"slices"
	"sync"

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

	mu      sync.Mutex
	earlier func() // cancels the stage before
	closed  bool
}

// A chain is the stages that feed one loop. If that loop is a task's, it alone lends the task's places, since
// only while it waits is the task not executing.
type chain struct {
	grown func() // has that loop begin its wait again

	mu      sync.Mutex
	batches []*task.Batch // of the stages that were made with a task's context
}

func (c *chain) add(b *task.Batch) {
	if !b.Nested() {
		return
	}
	c.mu.Lock()
	c.batches = append(slices.Clip(c.batches), b)
	c.mu.Unlock()
	c.grown()
}

func (c *chain) remove(b *task.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.batches, b); i >= 0 {
		c.batches = slices.Concat(c.batches[:i], c.batches[i+1:])
	}
}

func (c *chain) stages() []*task.Batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.batches
}

func (c *chain) nested() bool { return len(c.stages()) > 0 }

// lend begins a wait for every stage, and returns the function that ends it.
func (c *chain) lend() (end func()) {
	var loans []task.Loans
	for _, b := range c.stages() {
		loans = append(loans, b.Lend())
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
	at.earlier = cancel
	return true
}

func (at *inlet) detach() { at.count.Leave() }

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
