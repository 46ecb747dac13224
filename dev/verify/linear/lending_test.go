package linear_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/workpool/workpool"
)

// This file's model has tasks that wait for subtasks, give up on them, and yield. Each client runs a chain of
// tasks, in which the subtask of task i is i+1. There is room for all.

const (
	chains      = 3
	chainLength = 3
	nobody      = -1
)

// A move is a step of one task.
type move int

const (
	begin      move = iota // it gets a place
	end                    // it leaves its place for good
	leave                  // it leaves its place, in Yield
	comeBack               // it gets a place again
	await                  // it begins to wait for its subtask
	goOn                   // that wait returns, as the subtask has ended
	giveUp                 // that wait returns, as it was cancelled
	cancelWait             // the context of its wait is cancelled
	cancelTask             // its own context is
)

type lendOp struct {
	move move
	task int
}

type lentTask struct {
	placed, waiting, ended       bool
	waitCancelled, taskCancelled bool
	begun                        bool
	borrower                     int // who has its place
}

type lendState struct {
	free  int // places
	tasks [chains * chainLength]lentTask
}

func newLendState(limit int) lendState {
	s := lendState{free: limit}
	for i := range s.tasks {
		s.tasks[i].borrower = nobody
	}
	return s
}

// take gives task i the place of the task that waits for it, or else a free one.
func (s *lendState) take(i int) (ok bool) {
	s.tasks[i].placed = true
	if i%chainLength > 0 {
		if parent := &s.tasks[i-1]; parent.waiting && parent.borrower == nobody {
			parent.borrower = i
			return true
		}
	}
	s.free--
	return s.free >= 0
}

// leave takes task i out of its place, which is free when its last holder has left.
func (s *lendState) leave(i int) {
	t := &s.tasks[i]
	lender := slices.IndexFunc(s.tasks[:], func(u lentTask) bool { return u.borrower == i })
	if lender != nobody {
		s.tasks[lender].borrower = t.borrower
	} else if t.borrower == nobody {
		s.free++
	}
	t.placed, t.borrower = false, nobody
}

// regain ends the wait of task i, which needs its own place back or a free one.
func (s *lendState) regain(i int) (ok bool) {
	t := &s.tasks[i]
	if t.borrower != nobody {
		if s.free == 0 {
			return false
		}
		s.leave(i)
		s.free--
	}
	ok = t.waiting
	t.placed, t.waiting = true, false
	return ok
}

func (s lendState) step(o lendOp) (ok bool, next lendState) {
	t := &s.tasks[o.task]
	executing := t.placed && !t.waiting
	switch o.move {
	case begin:
		ok = !t.taskCancelled && s.take(o.task)
		t.begun = true
	case comeBack:
		ok = t.begun && !t.placed && s.take(o.task)
	case end, leave:
		ok, t.ended = executing, o.move == end
		s.leave(o.task)
	case await:
		ok, t.waiting = executing, true
	case goOn:
		ok = s.tasks[o.task+1].ended && s.regain(o.task)
	case giveUp:
		sub := s.tasks[o.task+1]
		ok = (t.waitCancelled || sub.taskCancelled && !sub.begun) && s.regain(o.task)
	case cancelWait:
		ok, t.waitCancelled = true, true
	case cancelTask:
		ok, t.taskCancelled = true, true
	}
	return ok, s
}

func (s lendState) explains(history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return s },
		Step: func(s, o, _ any) (bool, any) { return s.(lendState).step(o.(lendOp)) },
	}, history)
}

// A lendRun is a pool with chains of tasks, and their history.
type lendRun struct {
	recorder
	t          *testing.T
	seed       uint64
	pool       *workpool.Pool
	cancellers sync.WaitGroup
}

// task returns the function of task i, which is about to be submitted.
func (r *lendRun) task(i int) func(context.Context) error {
	submitted := r.now()
	return func(ctx context.Context) error {
		r.note(lendOp{begin, i}, submitted, r.now())
		rng := rand.New(rand.NewPCG(r.seed, uint64(i)))
		runtime.Gosched()
		if i%chainLength < chainLength-1 && rng.IntN(4) > 0 {
			r.callNext(context.WithoutCancel(ctx), i, rng)
		} else if rng.IntN(2) == 0 {
			r.yield(ctx, i)
		}
		runtime.Gosched()
		r.note(lendOp{end, i}, r.now(), math.MaxInt64)
		return nil
	}
}

func (r *lendRun) yield(ctx context.Context, i int) {
	from := r.now()
	err := workpool.Yield(ctx, func() error {
		r.note(lendOp{leave, i}, from, r.now())
		runtime.Gosched()
		from = r.now()
		return nil
	})
	if err != nil {
		r.t.Errorf("seed %d: Yield: %v", r.seed, err)
	}
	r.note(lendOp{comeBack, i}, from, r.now())
}

// callNext has task i submit its subtask and wait for it.
func (r *lendRun) callNext(ctx context.Context, i int, rng *rand.Rand) {
	sub := r.task(i + 1)
	future := func(ctx context.Context) *workpool.Future[int] {
		return workpool.Go(ctx, r.pool, func(ctx context.Context) (int, error) { return 0, sub(ctx) })
	}
	var err error
	from := r.now()
	switch rng.IntN(3) {
	case 0:
		err = workpool.Do(r.cancellable(ctx, lendOp{cancelTask, i + 1}, rng), r.pool, sub)
	case 1:
		_, err = future(r.cancellable(ctx, lendOp{cancelTask, i + 1}, rng)).Wait(ctx)
	default:
		_, err = future(ctx).Wait(r.cancellable(ctx, lendOp{cancelWait, i}, rng))
	}
	to, outcome := r.now(), goOn
	if errors.Is(err, context.Canceled) {
		outcome = giveUp
	} else if err != nil {
		r.t.Errorf("seed %d: %v", r.seed, err)
	}
	r.note(lendOp{await, i}, from, to)
	r.note(lendOp{outcome, i}, from, to)
}

// cancellable returns a context that ends in a moment, which is recorded as o.
func (r *lendRun) cancellable(ctx context.Context, o lendOp, rng *rand.Rand) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	delay := rng.IntN(8)
	r.cancellers.Go(func() {
		for range delay {
			runtime.Gosched()
		}
		from := r.now()
		cancel()
		r.note(o, from, r.now())
	})
	return ctx
}

func recordLending(t *testing.T, seed uint64) (lendState, []porcupine.Operation) {
	limit := 1 + int(seed%2)
	pool, err := workpool.New(limit, workpool.WithQueue(chains*chainLength))
	if err != nil {
		t.Fatal(err)
	}
	r := lendRun{t: t, seed: seed, pool: pool}
	var wg sync.WaitGroup
	for chain := range chains {
		wg.Go(func() {
			if err := workpool.Do(context.Background(), pool, r.task(chain*chainLength)); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
	wg.Wait()
	if err := pool.Close(); err != nil {
		t.Fatal(err)
	}
	r.cancellers.Wait()
	return newLendState(limit), r.history
}

func TestHistoriesWithLendingAndCancellationAreLinearizable(t *testing.T) {
	seen := make(map[move]int)
	for seed := range uint64(*histories) {
		initial, history := recordLending(t, seed)
		if !initial.explains(history) {
			t.Fatalf("seed %d, limit %d: no order explains %+v", seed, initial.free, history)
		}
		for _, o := range history {
			seen[o.Input.(lendOp).move]++
		}
	}
	t.Logf("%d histories; moves by kind: %v", *histories, seen)
	if len(seen) != int(cancelTask)+1 {
		t.Error("want moves of every kind")
	}
}

func TestModelRejectsWrongHistoriesOfLending(t *testing.T) {
	const stranger = chainLength
	for name, ops := range map[string][]lendOp{
		"lent to a stranger":         {{begin, 0}, {await, 0}, {begin, stranger}},
		"lent with no wait":          {{begin, 0}, {begin, 1}},
		"lent after the wait":        {{begin, 0}, {await, 0}, {cancelWait, 0}, {giveUp, 0}, {begin, 1}},
		"on beside the borrower":     {{begin, 0}, {await, 0}, {begin, 1}, {cancelWait, 0}, {giveUp, 0}},
		"freed by the borrower":      {{begin, 0}, {await, 0}, {begin, 1}, {end, 1}, {begin, stranger}},
		"result before the end":      {{begin, 0}, {await, 0}, {goOn, 0}},
		"given up for nothing":       {{begin, 0}, {await, 0}, {giveUp, 0}},
		"begun though cancelled":     {{begin, 0}, {await, 0}, {cancelTask, 1}, {begin, 1}},
		"run and said to be skipped": {{begin, 0}, {await, 0}, {begin, 1}, {cancelTask, 1}, {end, 1}, {giveUp, 0}},
		"back with no place":         {{begin, 0}, {leave, 0}, {begin, stranger}, {comeBack, 0}},
	} {
		rejectsLast(t, name, ops, newLendState(1).explains)
	}
}
