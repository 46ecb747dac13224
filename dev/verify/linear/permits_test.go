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

// This file's model has calls and keys as well as plain tasks. An Acquire that succeeds is a submit and a
// start, both within the call, and its done is a finish. So is a Do, around the first line of its function and
// after the last.

// tryAcquire is a submit and a start in one step.
const tryAcquire = finish + 1

// A unit is a task, or a call of Acquire or Do. Its key is 0 if it went straight to the pool.
type unit struct {
	id, key byte
	call    bool
}

type unitOp struct {
	kind kind
	unit
	err  error
	left string // the tasks that Stop returned
	owed int    // overlapping calls that may have been waiting
}

type keyedState struct {
	limit, room       int
	keyLimit, keyRoom int
	paused, closed    bool
	queue, running    []unit // never changed in place
}

func underKey(units []unit, key byte) (n int) {
	for _, u := range units {
		if u.key == key {
			n++
		}
	}
	return n
}

// hasRoom reports whether u fits once owed others have been let in.
func (s keyedState) hasRoom(u unit, owed int) bool {
	return len(s.queue)+len(s.running)+owed < s.room &&
		(u.key == 0 || underKey(s.queue, u.key)+underKey(s.running, u.key)+owed < s.keyRoom)
}

// hasExtraRoom reports whether u is let in though the room is full: it can start at once, beside all that is
// queued and can start too.
func (s keyedState) hasExtraRoom(u unit) bool {
	wanted := 0
	after := plus(s.queue, u)
	for key := range byte(unitKeys) {
		queued, free := underKey(after, key), s.keyLimit-underKey(s.running, key)
		switch {
		case key == 0:
			wanted += queued
		case key == u.key && queued > free:
			return false
		default:
			wanted += min(queued, free)
		}
	}
	return !s.paused && len(s.running)+wanted <= s.limit && len(s.running)+len(after) <= s.room+s.limit
}

func (s keyedState) admits(u unit) bool { return s.hasRoom(u, 0) || s.hasExtraRoom(u) }

// mayStart reports whether u may start while those ahead of it are queued. Work under one key goes in order,
// except that above a limit of 1 a call may pass a task that has yet to get its worker.
func (s keyedState) mayStart(u unit, ahead []unit) bool {
	if s.paused || len(s.running) >= s.limit || u.key != 0 && underKey(s.running, u.key) >= s.keyLimit {
		return false
	}
	serial := s.limit == 1 || u.key != 0 && s.keyLimit == 1
	return !slices.ContainsFunc(ahead, func(a unit) bool { return a.key == u.key && (serial || a.call || !u.call) })
}

func plus(units []unit, u unit) []unit { return append(slices.Clip(units), u) }

func minus(units []unit, u unit) []unit {
	return slices.DeleteFunc(slices.Clone(units), func(v unit) bool { return v == u })
}

func (s keyedState) step(o unitOp) (ok bool, next keyedState) {
	switch {
	case o.kind == start:
		at := slices.Index(s.queue, o.unit)
		ok = at >= 0 && s.mayStart(o.unit, s.queue[:at])
		s.queue, s.running = minus(s.queue, o.unit), plus(s.running, o.unit)
	case o.kind == finish:
		ok = slices.Contains(s.running, o.unit)
		s.running = minus(s.running, o.unit)
	case o.kind == stop:
		var left []byte
		for _, u := range s.queue {
			left = append(left, u.id)
		}
		// A call that Stop drops is recorded as refused, so none can be queued here.
		ok = o.left == string(left)
		s.queue, s.closed = nil, true
	case errors.Is(o.err, context.Canceled):
		ok = true // and it has left nothing behind
	case errors.Is(o.err, workpool.ErrClosed):
		ok = s.closed
	case s.closed:
	case errors.Is(o.err, workpool.ErrFull):
		ok = o.kind == trySubmit && !s.hasRoom(o.unit, o.owed) && (o.owed > 0 || !s.hasExtraRoom(o.unit)) ||
			o.kind == tryAcquire && (o.owed > 0 || !s.admits(o.unit) || !s.mayStart(o.unit, nil) || s.owesAPlace(o.unit))
	case o.kind == tryAcquire:
		ok = o.err == nil && s.admits(o.unit) && s.mayStart(o.unit, s.queue)
		s.running = plus(s.running, o.unit)
	default:
		ok = o.err == nil && s.admits(o.unit)
		s.queue = plus(s.queue, o.unit)
	}
	return ok, s
}

// owesAPlace reports whether queued work has a better claim than u. A backlog that its own
// key holds back has none.
func (s keyedState) owesAPlace(u unit) bool {
	return slices.ContainsFunc(s.queue, func(q unit) bool { return q.key == u.key || s.mayStart(q, nil) })
}

func (s keyedState) explains(history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return s },
		Step: func(s, o, _ any) (bool, any) { return s.(keyedState).step(o.(unitOp)) },
		Equal: func(x, y any) bool {
			a, b := x.(keyedState), y.(keyedState)
			// The units that run follow from the ops taken, which Porcupine compares itself.
			return a.closed == b.closed && slices.Equal(a.queue, b.queue)
		},
	}, history)
}

const unitClients, unitCalls, unitKeys = 3, 3, 3

// A keyedRun is a pool with keys, and the history of calls on it.
type keyedRun struct {
	recorder
	pool  *workpool.Pool
	keyed *workpool.Keyed[byte, func()]

	handedBack func(unit) // set once the pool has closed
}

// task returns the function for u. Once the pool has closed, that only says which unit it is.
func (r *keyedRun) task(u unit) func() {
	return func() {
		if r.handedBack != nil {
			r.handedBack(u)
			return
		}
		began := r.now()
		runtime.Gosched()
		r.note(unitOp{kind: start, unit: u}, 0, began)
		r.note(unitOp{kind: finish, unit: u}, r.now(), math.MaxInt64)
	}
}

func (r *keyedRun) poolOf(u unit) *workpool.Pool {
	if u.key != 0 {
		return r.keyed.For(u.key)
	}
	return r.pool
}

func (r *keyedRun) do(ctx context.Context, u unit) {
	var began, ended int64
	from := r.now()
	err := workpool.Do(ctx, r.poolOf(u), func(context.Context) error {
		began = r.now()
		runtime.Gosched()
		ended = r.now()
		return nil
	})
	if err != nil {
		r.note(unitOp{kind: submit, unit: u, err: err}, from, r.now())
		return
	}
	r.note(unitOp{kind: finish, unit: u}, ended, r.now())
	r.note(unitOp{kind: submit, unit: u}, from, began)
	r.note(unitOp{kind: start, unit: u}, from, began)
}

// call submits u or takes a permit for it, which it gives back.
func (r *keyedRun) call(ctx context.Context, u unit, mayWait bool) {
	p := r.poolOf(u)
	var done func(error)
	o, from := unitOp{kind: submit, unit: u}, r.now()
	switch {
	case u.call && mayWait:
		done, o.err = p.Acquire(ctx)
	case u.call:
		o.kind = tryAcquire
		done, o.err = p.TryAcquire()
	case mayWait:
		o.err = p.Submit(ctx, r.task(u))
	default:
		o.kind, o.err = trySubmit, p.TrySubmit(r.task(u))
	}
	to := r.now()
	r.note(o, from, to)
	if !u.call || o.err != nil {
		return
	}
	if mayWait {
		r.note(unitOp{kind: start, unit: u}, from, to)
	}
	runtime.Gosched()
	from = r.now()
	done(nil)
	r.note(unitOp{kind: finish, unit: u}, from, r.now())
}

// stop stops the pool. Call record once that has closed.
func (r *keyedRun) stop() (record func()) {
	from := r.now()
	tasks := r.pool.Stop()
	to := r.now()
	return func() {
		var left []byte
		r.handedBack = func(u unit) { left = append(left, u.id) }
		for _, task := range tasks {
			task()
		}
		r.note(unitOp{kind: stop, left: string(left)}, from, to)
	}
}

func recordUnits(t *testing.T, seed uint64) (keyedState, []porcupine.Operation) {
	shape := rand.New(rand.NewPCG(seed, unitClients))
	queue, keyQueue := shape.IntN(4), shape.IntN(3)
	s := keyedState{limit: 1 + shape.IntN(3), keyLimit: 1 + shape.IntN(2), paused: shape.IntN(4) == 0}
	s.room, s.keyRoom = s.limit+queue, s.keyLimit+keyQueue

	var r keyedRun
	var err error
	r.pool, err = workpool.New(s.limit, workpool.WithQueue(queue))
	if err == nil {
		r.keyed, err = workpool.NewKeyed[byte](r.pool, workpool.WithKeyLimit(s.keyLimit), workpool.WithQueue(keyQueue))
	}
	if err == nil && s.paused {
		_, err = r.pool.Pause(context.Background())
	}
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var recordStop func()
	var wg sync.WaitGroup
	for client := range unitClients {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(client)))
			for i := range unitCalls {
				runtime.Gosched()
				u := unit{id: byte(client*unitCalls + i), key: byte(rng.IntN(unitKeys)), call: rng.IntN(2) == 0}
				mayWait := client > 0 && rng.IntN(3) > 0 // client 0 must get to its Stop
				ctx := []context.Context{context.Background(), ctx}[rng.IntN(2)]
				if u.call && mayWait && rng.IntN(2) == 0 {
					r.do(ctx, u)
				} else {
					r.call(ctx, u, mayWait)
				}
				if client == 0 && rng.IntN(4) == 0 {
					cancel()
				}
			}
			if client == 0 {
				recordStop = r.stop()
			}
		})
	}
	wg.Wait()
	if err := r.pool.Close(); err != nil {
		t.Fatal(err)
	}
	recordStop()

	for i, try := range r.history {
		o := try.Input.(unitOp)
		for _, other := range r.history {
			if other.Input.(unitOp).kind == submit && other.Call < try.Return && try.Call < other.Return {
				o.owed++
			}
		}
		r.history[i].Input = o
	}
	return s, r.history
}

func TestHistoriesWithPermitsAndKeysAreLinearizable(t *testing.T) {
	type outcome struct {
		keyed, call bool
		err         error
	}
	seen := make(map[outcome]int)
	for seed := range uint64(*histories) {
		initial, history := recordUnits(t, seed)
		if !initial.explains(history) {
			t.Fatalf("seed %d, pool %+v: no order explains %+v", seed, initial, history)
		}
		for _, o := range history {
			if o := o.Input.(unitOp); o.kind <= trySubmit || o.kind == tryAcquire {
				seen[outcome{o.key != 0, o.call, sentinel(o.err)}]++
			}
		}
	}
	t.Logf("%d histories; calls by outcome: %v", *histories, seen)
	if len(seen) != 2*2*4 {
		t.Error("want tasks and calls, with and without a key, some accepted, some full, some cancelled and some closed")
	}
}

func sentinel(err error) error {
	for _, known := range []error{workpool.ErrClosed, workpool.ErrFull, context.Canceled} {
		if errors.Is(err, known) {
			return known
		}
	}
	return err
}

func TestModelRejectsWrongHistoriesOfPermitsAndKeys(t *testing.T) {
	task := func(k kind, id, key byte) unitOp { return unitOp{kind: k, unit: unit{id, key, false}} }
	permit := func(k kind, id, key byte) unitOp { return unitOp{kind: k, unit: unit{id, key, true}} }
	full := func(o unitOp) unitOp {
		o.err = workpool.ErrFull
		return o
	}
	for name, ops := range map[string][]unitOp{
		"permit past the limit":    {permit(tryAcquire, 1, 0), permit(tryAcquire, 2, 1), permit(tryAcquire, 3, 2)},
		"task beside two permits":  {permit(tryAcquire, 1, 0), permit(tryAcquire, 2, 0), task(submit, 3, 0), task(start, 3, 0)},
		"permit past a key's":      {permit(tryAcquire, 1, 1), permit(tryAcquire, 2, 1)},
		"permit out of turn":       {task(submit, 1, 1), permit(tryAcquire, 2, 1)},
		"free permit refused":      {permit(tryAcquire, 1, 1), permit(finish, 1, 1), full(permit(tryAcquire, 2, 1))},
		"refused for another key":  {permit(tryAcquire, 1, 1), task(submit, 2, 1), full(permit(tryAcquire, 3, 2))},
		"permit after Stop":        {{kind: stop}, permit(tryAcquire, 1, 0)},
		"key out of order":         {task(submit, 1, 1), task(submit, 2, 1), task(start, 2, 1)},
		"past a key's room":        {task(submit, 1, 1), task(submit, 2, 1), task(submit, 3, 1)},
		"permits take no room":     {permit(tryAcquire, 1, 0), task(submit, 2, 1), task(submit, 3, 2), task(submit, 4, 0)},
		"full for another key":     {task(submit, 1, 1), task(submit, 2, 1), full(task(trySubmit, 3, 2))},
		"keys handed back swapped": {task(submit, 1, 1), task(submit, 2, 2), {kind: stop, left: "\x02\x01"}},
	} {
		rejectsLast(t, name, ops, keyedState{limit: 2, room: 3, keyLimit: 1, keyRoom: 2}.explains)
	}
	backlog := []unitOp{task(submit, 1, 1), task(submit, 2, 1), task(start, 1, 1)}
	for name, ops := range map[string][]unitOp{
		"extra room refused":       {full(task(trySubmit, 3, 2))},
		"extra room for a backlog": {task(submit, 3, 1)},
		"extra room with no place": {task(submit, 3, 2), task(submit, 4, 0)},
	} {
		rejectsLast(t, name, slices.Concat(backlog, ops), keyedState{limit: 2, room: 2, keyLimit: 1, keyRoom: 4}.explains)
	}
}

// rejectsLast checks that a model explains ops, one after another, up to the last.
func rejectsLast[Op any](t *testing.T, name string, ops []Op, explains func([]porcupine.Operation) bool) {
	var r recorder
	for _, o := range ops {
		r.note(o, r.now(), r.now())
	}
	if without, with := explains(r.history[:len(ops)-1]), explains(r.history); !without || with {
		t.Errorf("%s: linearizable without its last op: %v; with it: %v", name, without, with)
	}
}
