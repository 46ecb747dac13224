package flow

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/fault"
	"github.com/workpool/workpool/internal/task"
)

// Batching describes a stage that gathers items into slices.
type Batching struct {
	Size    int
	MaxWait time.Duration
	Catch   fault.Catcher
	Report  func(error) // takes a panic in the input that the loop has not seen
}

// A batcher is one run of a loop over such a stage. A feeder goroutine fills the next batch while
// the loop has the last, and the two meet once for each.
type batcher[T any] struct {
	Batching
	inlet   inlet
	earlier stages
	timer   *time.Timer   // runs from the arrival of a batch's first item
	due     chan struct{} // tells the loop to look
	grown   chan struct{} // tells the loop to lend to another stage; nil if that is a later stage's job
	taken   chan bool     // tells the feeder whether to go on

	mu sync.Mutex
	gathered[T]
	expected int  // the length of the next batch, as a guess
	blocked  bool // the feeder waits for taken
	awaiting bool // the loop waits for due
	left     bool
}

// gathered is what the feeder has for the loop.
type gathered[T any] struct {
	items []T
	err   error // follows them
	last  bool  // the input has ended, and err is its panic, if any

	forItems, forErr *receipt
}

// stages is a counter of the stages before.
type stages struct{ sync.WaitGroup }

func (s *stages) Enter() bool { s.Add(1); return true }
func (s *stages) Leave()      { s.Done() }

// Batch yields the items of in as slices, and its errors in their places.
func Batch[T any](ctx context.Context, in iter.Seq2[T, error], how Batching, yield func([]T, error) bool) {
	b := &batcher[T]{Batching: how, timer: time.NewTimer(time.Hour), due: make(chan struct{}, 1), taken: make(chan bool, 1)}
	b.grown = make(chan struct{}, 1)
	b.timer.Stop()
	b.inlet.count, b.inlet.chain = &b.earlier, &chain{grown: b.tellGrown}
	next := inletOf(yield)
	if next != nil {
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		if !next.attach(func() {
			cancel()
			b.inlet.close()
		}) {
			return
		}
		defer next.detach()
		b.inlet.chain, b.grown = next.chain, nil
	}
	b.inlet.add(b)
	defer b.inlet.remove(b)
	var got gathered[T] // what the loop has taken, and not yielded
	drained := false
	defer func() { b.end(got, drained) }()
	go b.feedAll(in)

	for {
		if !b.await(ctx) {
			continue
		}
		ctxErr := task.ContextError(ctx)
		got = b.take(ctxErr == nil)
		if !got.yieldTo(next, yield) {
			return
		}
		if got.last {
			drained = true
			return
		}
		if ctxErr != nil {
			yield(nil, ctxErr)
			return
		}
	}
}

// yieldTo yields the items of g and then its error, and takes each out of g first.
func (g *gathered[T]) yieldTo(next *inlet, yield func([]T, error) bool) bool {
	items, r := g.items, g.forItems
	g.items, g.forItems = nil, nil
	if len(items) > 0 && !pass(next, r, items, nil, yield) {
		return false
	}
	err, r := g.err, g.forErr
	g.err, g.forErr = nil, nil
	return err == nil || pass(next, r, nil, err, yield)
}

// await reports whether the loop has something to look at.
func (b *batcher[T]) await(ctx context.Context) bool {
	b.mu.Lock()
	b.awaiting = true
	b.mu.Unlock()
	defer b.lend()()
	select {
	case <-b.due:
	case <-b.timer.C:
	case <-ctx.Done():
	case <-b.grown:
		return false
	}
	return true
}

func (b *batcher[T]) lend() (end func()) {
	if b.grown == nil {
		return func() {}
	}
	return b.inlet.lend()
}

func (b *batcher[T]) tellGrown() {
	select {
	case b.grown <- struct{}{}:
	default:
	}
}

// take returns what b holds, and tells the feeder whether to go on.
func (b *batcher[T]) take(goOn bool) (got gathered[T]) {
	b.mu.Lock()
	got, b.gathered = b.gathered, got
	b.expected, b.left, b.awaiting = len(got.items), !goOn, false
	b.timer.Stop()
	select {
	case <-b.due:
	default:
	}
	if b.blocked {
		b.blocked = false
		b.taken <- goOn
	}
	b.mu.Unlock()
	got.forItems.park(-1)
	return got
}

// unseen sees to what the loop will not yield.
func (b *batcher[T]) unseen(got gathered[T]) {
	got.forItems.settle()
	got.forErr.settle()
	if got.last && got.err != nil {
		b.Report(got.err)
	}
}

// end waits for the stages before. It cancels them, unless the loop has had all that they gave.
func (b *batcher[T]) end(rest gathered[T], drained bool) {
	held := b.take(false)
	if !drained {
		b.inlet.close()
	}
	endLoans := b.lend()
	b.earlier.Wait()
	endLoans()
	b.unseen(rest)
	b.unseen(held)
}

func (*batcher[T]) jobs() *task.Batch   { return nil }
func (*batcher[T]) budget() *admit.Node { return nil }

func (b *batcher[T]) flush() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.items) > 0 {
		b.tellLocked()
	}
	return len(b.items) > 0 && b.awaiting
}

func (b *batcher[T]) state() stageState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return stageState{idle: b.awaiting && !b.blocked && !b.last, full: b.blocked}
}

func (b *batcher[T]) feedAll(in iter.Seq2[T, error]) {
	b.Catch.Guard(func() {
		read(&b.inlet, in, b.feed)
		b.endFeed(nil)
	}, b.endFeed)
}

func (b *batcher[T]) feed(v T, err error) bool {
	b.mu.Lock()
	if b.left {
		b.mu.Unlock()
		return false
	}
	var r *receipt
	if b.inlet.incoming != nil {
		r = b.inlet.receive()
	}
	if err != nil {
		b.err, b.forErr, r = err, r, nil
	} else {
		if b.items == nil {
			b.items = make([]T, 0, min(2*b.expected+8, b.Size))
			b.startWaitLocked()
		}
		b.items, b.forItems = append(b.items, v), b.forItems.merge(r)
	}
	blocked := err != nil || len(b.items) == b.Size
	if blocked {
		b.blocked = true
		b.tellLocked()
	}
	b.mu.Unlock()
	r.park(1)
	return !blocked || <-b.taken
}

func (b *batcher[T]) tellLocked() {
	select {
	case b.due <- struct{}{}:
	default:
	}
}

// startWaitLocked has the loop take the batch after MaxWait. It sets no timer for 0, since under
// testing/synctest that hangs the runtime of Go 1.25.
func (b *batcher[T]) startWaitLocked() {
	if b.MaxWait == 0 {
		b.tellLocked()
	} else {
		b.timer.Reset(b.MaxWait)
	}
}

// endFeed tells the loop that no more input will come. If the input panicked, pe says so.
func (b *batcher[T]) endFeed(pe error) {
	b.mu.Lock()
	left := b.left
	if !left {
		b.last, b.err = true, pe
		b.tellLocked()
	}
	b.mu.Unlock()
	if left && pe != nil {
		b.Report(pe)
	}
}
