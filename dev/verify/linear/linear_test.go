// Package linear_test checks recorded histories of a pool against a sequential model.
package linear_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/workpool/workpool"
)

var histories = flag.Int("histories", 500, "how many histories to record and check")

type kind int

const (
	submit kind = iota
	trySubmit
	stop
	start
	finish
)

// An op is a call and its result. The pool's own steps, start and finish, are ops too.
type op struct {
	kind kind
	task byte
	err  error
	left string // the tasks that Stop returned
	owed int    // Submits that overlap a TrySubmit, and so may have been waiting
}

// A state is a pool. Its strings hold a byte per task. With no child or key, a task that could start at once
// always has room, so none needs extra.
type state struct {
	limit, room int
	queue       string
	running     int
	closed      bool
}

func (s state) step(o op) (bool, state) {
	held := len(s.queue) + s.running
	switch {
	case o.kind == start:
		ok := s.running < s.limit && s.queue != "" && s.queue[0] == o.task
		if ok {
			s.queue, s.running = s.queue[1:], s.running+1
		}
		return ok, s
	case o.kind == finish:
		s.running--
		return s.running >= 0, s
	case o.kind == stop:
		ok := o.left == s.queue
		s.queue, s.closed = "", true
		return ok, s
	case errors.Is(o.err, workpool.ErrClosed):
		return s.closed, s
	case errors.Is(o.err, workpool.ErrFull):
		return o.kind == trySubmit && !s.closed && held+o.owed >= s.room, s
	}
	s.queue += string(o.task)
	return o.err == nil && !s.closed && held < s.room, s
}

func linearizable(initial state, history []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return initial },
		Step: func(s, o, _ any) (bool, any) { return s.(state).step(o.(op)) },
	}, history)
}

type recorder struct {
	clock   atomic.Int64
	mu      sync.Mutex
	history []porcupine.Operation
}

func (r *recorder) now() int64 { return r.clock.Add(1) }

func (r *recorder) note(o any, from, to int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = append(r.history, porcupine.Operation{Input: o, Call: from, Return: to})
}

// record has three clients make four calls each. A third of the pools are paused, so that
// nothing but those calls changes the room.
func record(t *testing.T, seed uint64) (state, []porcupine.Operation) {
	const clients, calls = 3, 4
	limit, queue, paused := 1+int(seed%2), int(seed/2%5), seed%3 == 0
	var r recorder
	var ran [clients * calls]struct{ began, ended int64 }
	p, err := workpool.NewFunc(limit, func(task byte) {
		ran[task].began = r.now()
		runtime.Gosched()
		ran[task].ended = r.now()
	}, workpool.WithQueue(queue))
	if err == nil && paused {
		_, err = p.Pause(context.Background())
	}
	if err != nil {
		t.Fatal(err)
	}

	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(client)))
			for i := range calls {
				runtime.Gosched()
				o, from := op{kind: trySubmit, task: byte(client*calls + i)}, r.now()
				switch {
				case client == 0 && i == calls-1 || rng.IntN(30) == 0:
					o.kind, o.left = stop, string(p.Stop())
				case client > 0 && rng.IntN(2) == 0: // client 0 must get to its Stop
					o.kind, o.err = submit, p.Submit(context.Background(), o.task)
				default:
					o.err = p.TrySubmit(o.task)
				}
				r.note(o, from, r.now())
			}
		})
	}
	wg.Wait()
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}

	countOwed(r.history)
	// A task leaves the queue some time before its first line, and its room some time
	// after its last.
	for task, at := range ran {
		if at.began > 0 {
			r.note(op{kind: start, task: byte(task)}, 0, at.began)
			r.note(op{kind: finish}, at.ended, r.clock.Load()+1)
		}
	}
	return state{limit: limit, room: limit + queue}, r.history
}

func countOwed(history []porcupine.Operation) {
	for i, try := range history {
		o := try.Input.(op)
		for _, other := range history {
			if other.Input.(op).kind == submit && other.Call < try.Return && try.Call < other.Return {
				o.owed++
			}
		}
		history[i].Input = o
	}
}

func TestHistoriesAreLinearizable(t *testing.T) {
	results := make(map[error]int)
	for seed := range uint64(*histories) {
		initial, history := record(t, seed)
		if !linearizable(initial, history) {
			t.Fatalf("seed %d, pool %+v: no order explains %+v", seed, initial, history)
		}
		for _, o := range history {
			if o := o.Input.(op); o.kind <= trySubmit {
				results[o.err]++
			}
		}
	}
	t.Logf("%d histories; submits by result: %v", *histories, results)
	if len(results) != 3 {
		t.Error("want some submits accepted, some full and some closed")
	}
}

func TestModelRejectsWrongHistories(t *testing.T) {
	accept := func(task byte) op { return op{kind: trySubmit, task: task} }
	for name, ops := range map[string][]op{
		"past the room":   {accept(1), accept(2), accept(3)},
		"full too soon":   {accept(1), {kind: trySubmit, err: workpool.ErrFull}},
		"lost":            {accept(1), {kind: stop}},
		"run and left":    {accept(1), {kind: start, task: 1}, {kind: stop, left: "\x01"}},
		"out of order":    {accept(1), accept(2), {kind: start, task: 2}},
		"past the limit":  {accept(1), accept(2), {kind: start, task: 1}, {kind: start, task: 2}},
		"after stop":      {{kind: stop}, accept(1)},
		"closed too soon": {{kind: submit, err: workpool.ErrClosed}},
	} {
		var r recorder
		for _, o := range ops {
			r.note(o, r.now(), r.now())
		}
		last := len(ops) - 1
		got := fmt.Sprint(linearizable(state{limit: 1, room: 2}, r.history[:last]), linearizable(state{limit: 1, room: 2}, r.history))
		if got != "true false" {
			t.Errorf("%s: linearizable without and with its last op: %s", name, got)
		}
	}
}
