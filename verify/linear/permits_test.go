package linear_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/workpool/workpool"
)

// This file's model has permits and keys as well as plain tasks. An Acquire that succeeds
// is a submit and a start, both within the call, and its done is a finish.

// tryAcquire is a submit and a start in one step.
const tryAcquire = finish + 1

// A unit is a task or a permit. Its key is 0 if it went straight to the pool.
type unit struct {
	id, key byte
	permit  bool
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

// mayStart reports whether u may start while those ahead of it are queued. Work under one
// key goes in order, except that a permit and others may pass each other above a limit of 1.
func (s keyedState) mayStart(u unit, ahead []unit) bool {
	if s.paused || len(s.running) >= s.limit || u.key != 0 && underKey(s.running, u.key) >= s.keyLimit {
		return false
	}
	serial := s.limit == 1 || u.key != 0 && s.keyLimit == 1
	return !slices.ContainsFunc(ahead, func(a unit) bool { return a.key == u.key && (serial || !a.permit && !u.permit) })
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
		// An Acquire that Stop drops is recorded as refused, so none can be queued here.
		ok = o.left == string(left)
		s.queue, s.closed = nil, true
	case errors.Is(o.err, workpool.ErrClosed):
		ok = s.closed
	case s.closed:
	case errors.Is(o.err, workpool.ErrFull):
		ok = o.kind == trySubmit && !s.hasRoom(o.unit, o.owed) ||
			o.kind == tryAcquire && (o.owed > 0 || !s.hasRoom(o.unit, 0) || !s.mayStart(o.unit, nil) || s.owesAPlace(o.unit))
	case o.kind == tryAcquire:
		ok = o.err == nil && s.hasRoom(o.unit, 0) && s.mayStart(o.unit, s.queue)
		s.running = plus(s.running, o.unit)
	default:
		ok = o.err == nil && s.hasRoom(o.unit, 0)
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

const unitClients, unitCalls = 3, 3

// A keyedRun is a pool with keys, and the history of calls on it.
type keyedRun struct {
	recorder
	pool  *workpool.Of[unit]
	keyed *workpool.Keyed[byte, unit]
}

func (r *keyedRun) note(o unitOp, from, to int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, porcupine.Operation{Input: o, Call: from, Return: to})
}

// call makes one call for u, and gives back the permit if it got one.
func (r *keyedRun) call(u unit, mayWait bool) {
	ctx, p := context.Background(), r.pool
	if u.key != 0 {
		p = r.keyed.For(u.key)
	}
	var done func(error)
	o, from := unitOp{kind: submit, unit: u}, r.now()
	switch {
	case u.permit && mayWait:
		done, o.err = p.Acquire(ctx)
	case u.permit:
		o.kind = tryAcquire
		done, o.err = p.TryAcquire()
	case mayWait:
		o.err = p.Submit(ctx, u)
	default:
		o.kind, o.err = trySubmit, p.TrySubmit(u)
	}
	to := r.now()
	r.note(o, from, to)
	if !u.permit || o.err != nil {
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

func (r *keyedRun) stop() {
	from := r.now()
	var left []byte
	for _, u := range r.pool.Stop() {
		left = append(left, u.id)
	}
	r.note(unitOp{kind: stop, left: string(left)}, from, r.now())
}

func recordUnits(t *testing.T, seed uint64) (keyedState, []porcupine.Operation) {
	shape := rand.New(rand.NewPCG(seed, unitClients))
	queue, keyQueue := shape.IntN(4), shape.IntN(3)
	s := keyedState{limit: 1 + shape.IntN(3), keyLimit: 1 + shape.IntN(2), paused: shape.IntN(4) == 0}
	s.room, s.keyRoom = s.limit+queue, s.keyLimit+keyQueue

	var r keyedRun
	var ran [unitClients * unitCalls]struct {
		unit
		began, ended int64
	}
	var err error
	r.pool, err = workpool.NewFunc(s.limit, func(u unit) {
		ran[u.id].unit, ran[u.id].began = u, r.now()
		runtime.Gosched()
		ran[u.id].ended = r.now()
	}, workpool.WithQueue(queue))
	if err == nil {
		r.keyed, err = workpool.NewKeyed[byte](r.pool, workpool.WithKeyLimit(s.keyLimit), workpool.WithQueue(keyQueue))
	}
	if err == nil && s.paused {
		_, err = r.pool.Pause(context.Background())
	}
	if err != nil {
		t.Fatal(err)
	}

	var wg sync.WaitGroup
	for client := range unitClients {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(client)))
			for i := range unitCalls {
				runtime.Gosched()
				u := unit{id: byte(client*unitCalls + i), key: byte(rng.IntN(3)), permit: rng.IntN(2) == 0}
				r.call(u, client > 0 && rng.IntN(2) == 0) // client 0 must get to its Stop
			}
			if client == 0 {
				r.stop()
			}
		})
	}
	wg.Wait()
	if err := r.pool.Close(); err != nil {
		t.Fatal(err)
	}

	for i, try := range r.history {
		o := try.Input.(unitOp)
		for _, other := range r.history {
			if other.Input.(unitOp).kind == submit && other.Call < try.Return && try.Call < other.Return {
				o.owed++
			}
		}
		r.history[i].Input = o
	}
	for _, at := range ran {
		if at.began > 0 {
			r.note(unitOp{kind: start, unit: at.unit}, 0, at.began)
			r.note(unitOp{kind: finish, unit: at.unit}, at.ended, r.clock.Load()+1)
		}
	}
	return s, r.history
}

func TestHistoriesWithPermitsAndKeysAreLinearizable(t *testing.T) {
	type outcome struct {
		keyed, permit bool
		err           error
	}
	seen := make(map[outcome]int)
	for seed := range uint64(*histories) {
		initial, history := recordUnits(t, seed)
		if !initial.explains(history) {
			t.Fatalf("seed %d, pool %+v: no order explains %+v", seed, initial, history)
		}
		for _, o := range history {
			if o := o.Input.(unitOp); o.kind <= trySubmit || o.kind == tryAcquire {
				seen[outcome{o.key != 0, o.permit, o.err}]++
			}
		}
	}
	if t.Logf("%d histories; calls by outcome: %v", *histories, seen); len(seen) != 2*2*3 {
		t.Error("want tasks and permits, with and without a key, some accepted, some full and some closed")
	}
}

func TestModelRejectsWrongHistoriesOfPermitsAndKeys(t *testing.T) {
	task := func(k kind, id, key byte) unitOp { return unitOp{kind: k, unit: unit{id, key, false}} }
	permit := func(k kind, id, key byte) unitOp { return unitOp{kind: k, unit: unit{id, key, true}} }
	full := func(o unitOp) unitOp { o.err = workpool.ErrFull; return o }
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
		var r keyedRun
		for _, o := range ops {
			r.note(o, r.now(), r.now())
		}
		s := keyedState{limit: 2, room: 3, keyLimit: 1, keyRoom: 2}
		if without, with := s.explains(r.history[:len(ops)-1]), s.explains(r.history); !without || with {
			t.Errorf("%s: linearizable without its last op: %v; with it: %v", name, without, with)
		}
	}
}
