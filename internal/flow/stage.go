package flow

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A Delivery is what a stream does with its results.
type Delivery uint8

// The deliveries.
const (
	InputOrder Delivery = iota
	FinishOrder
	VerdictOnly // no results; the first error cancels the rest
	InPlace     // likewise, but the function stores results, which may depend on its context
)

func (d Delivery) yields() bool { return d < VerdictOnly }

// A Stage describes a stream.
type Stage[T, R any] struct {
	Fn       func(context.Context, T) (R, error)
	Delivery Delivery
	Window   int           // or 0
	Cost     func(T) int64 // or nil
	Discard  func(R)       // or nil
	Wraps    any           // the user's function, unless that is Fn
}

// named returns the function that the user knows s by.
func (s *Stage[T, R]) named() any {
	if s.Wraps != nil {
		return s.Wraps
	}
	return s.Fn
}

// HasOptions reports whether s has anything but its function.
func (s *Stage[T, R]) HasOptions() bool { return s.Window > 0 || s.Cost != nil || s.Discard != nil }

var errSecondCost = errors.New("workpool: two stages of a pipeline have costs on the same budget; " +
	"the later would wait for what the earlier holds, so give the whole cost to the earlier")

// A discarder calls a user's function for each result that nobody will see, one at a time.
type discarder[R any] struct {
	mu   sync.Mutex
	fn   func(R)
	home *task.Home
}

func (d *discarder[R]) discard(result R) {
	d.mu.Lock()
	err := d.home.Catch.Isolate(func() { d.fn(result) })
	d.mu.Unlock()
	if err != nil {
		d.home.Report(err)
	}
}

// Stream runs a stage on p for each value of in, and yields the results. It returns the error that cut
// the stream short.
func Stream[T, R any](ctx context.Context, p Pool, in iter.Seq2[T, error], stage Stage[T, R], yield func(R, error) bool) (err error) {
	s := &stream[T, R]{ctx: ctx, Stage: stage, next: inletOf(yield), cost: p.Cost()}
	s.feeder.cond.L, s.looper.cond.L = &s.mu, &s.mu
	s.batch.Begin(ctx, p.Home(), task.Options{OneCall: true, Paced: true, Outlive: s.Delivery != VerdictOnly, Notify: s.alert})
	s.inlet.count, s.inlet.chain = &s.batch, &chain{grown: s.wakeLoop}
	s.discarder.fn, s.discarder.home = s.Discard, s.batch.Home()
	s.top, s.most = s.batch.Node.Budgets()
	s.spare = s.most
	s.resize()

	if s.next != nil {
		if !s.next.attach(s.cancel) {
			return s.end(nil)
		}
		defer s.next.detach()
		s.inlet.chain = s.next.chain
	}
	later := s.inlet.add(s)
	defer s.inlet.remove(s)
	var taken results[T, R]
	defer func() { // on a panic in the loop's body too
		if failure := s.end(taken.items[taken.yielded:]); failure != nil && !s.Delivery.yields() {
			err = failure
		}
		if err != nil && !s.Delivery.yields() {
			s.cancel()
		}
		failed, retried := s.lastError()
		retried = s.inlet.keepLastError(retried)
		if err != nil && !s.drained && !failed && retried != nil {
			err = retried
		}
	}()
	if err := s.openAccount(later); err != nil {
		return err
	}
	if home := s.batch.Home(); home.Watched.Load() {
		entry := &task.Stream{Node: s.batch.Node, State: s.describe}
		home.Streams.Add(entry)
		defer home.Streams.Remove(entry)
	}
	go s.feedAll(in)
	return s.loop(&taken, yield)
}

// openAccount has s keep the costs of its items, if it should. The stages after it are later.
func (s *stream[T, R]) openAccount(later []stage) error {
	n := s.batch.Node
	if s.Cost == nil || !s.Delivery.yields() || s.top == nil {
		return nil
	}
	for _, l := range later {
		if l.budget() == s.top {
			return errSecondCost
		}
	}
	s.account = &account{node: n, engine: s.batch.Home().Engine, chain: s.inlet.chain, depth: len(later) + 1, stage: s}
	s.account.keeper = admit.NewKeeper(n, s.account)
	return nil
}

// cancel ends the contexts of s and of the stages before it, even if those have ended.
func (s *stream[T, R]) cancel() {
	s.batch.Cancel(nil)
	s.inlet.close()
}

// end cancels what is left, if anything is, and waits for it. Then it sees to the items that the loop has not
// had, among them those in rest. Their panics go to the error handler.
func (s *stream[T, R]) end(rest []*item[T, R]) error {
	s.mu.Lock()
	s.leaving = true
	s.unlockAndWake(true, false)
	if s.drained {
		s.inlet.closeIfAttached()
	} else {
		s.cancel()
	}
	endLoans := s.lend()
	err := s.conclude(false)
	endLoans()

	s.mu.Lock()
	for it := s.items.front; it != nil; it = it.next {
		rest = append(rest, it)
	}
	feedPanic := s.feedPanic
	s.items, s.ended, s.Fn, s.Wraps = itemQueue[T, R]{}, true, nil, nil // the context of an item may keep s
	s.mu.Unlock()
	if feedPanic != nil {
		s.batch.Home().Report(feedPanic)
	}
	for _, it := range rest {
		if it.panicked {
			s.batch.Home().Report(it.err)
		}
		if it.succeeded && s.Discard != nil {
			s.discarder.discard(it.out)
		}
		it.receipt.settle()
		_, _ = it.clear() // nobody is to see them
	}
	return err
}

func (s *stream[T, R]) jobs() *task.Batch { return &s.batch }
func (*stream[T, R]) flush() bool         { return false }

func (s *stream[T, R]) budget() *admit.Node {
	if s.Cost == nil && s.cost == 0 {
		return nil
	}
	return s.top
}

func (s *stream[T, R]) state() stageState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return stageState{idle: s.looper.asleep, full: s.feeder.asleep, unfinished: s.unfinished, batch: &s.batch}
}

// describe says what s waits for, to those who watch its pool.
func (s *stream[T, R]) describe() task.StreamState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := task.StreamState{Func: s.named(), Window: s.window, InFlight: s.inFlight, Unfinished: s.unfinished}
	yielding := s.Delivery.yields() && !s.looper.asleep
	switch {
	case !s.feeder.asleep && !s.fed && !yielding:
		state.Stall = task.StallInput
	case yielding && s.next != nil:
		state.Stall = task.StallStage
	case yielding:
		state.Stall = task.StallLoop
	case s.wanted > s.spare:
		state.Stall = task.StallBudget
	case s.Delivery == InputOrder && s.unfinished < s.inFlight-s.unfinished:
		state.Stall = task.StallOrder
	case !s.fed && s.inFlight >= s.window:
		state.Stall = task.StallWindow
	default:
		state.Stall = task.StallTasks
	}
	return state
}
