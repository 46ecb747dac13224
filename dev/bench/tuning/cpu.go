package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/workpool/workpool/internal/tune/livetest"
	"github.com/workpool/workpool/internal/tune/sim"
)

const cpuBound = "cpu-bound"

// A pace is how long a contender gets, in real time.
type pace struct{ settle, hold time.Duration }

var cpuPace = pace{10 * time.Second, 5 * time.Second}

// cpuSetups are few because each takes real time.
var cpuSetups = []setup{defaultSetup, {300 * time.Millisecond, 10, 0.9, 400}, {20 * time.Millisecond, 10, 0.9, 50}}

func playCPUBound(p pace) (row, error) {
	cores := runtime.GOMAXPROCS(0)
	sc := sim.CPUBound(cores)
	sc.Name = cpuBound
	phase := &sc.Phases[0]

	var errs []error
	play := func(p pace, open livetest.Opener) livetest.Result {
		phase.Settle, phase.Hold = p.settle, p.hold
		r, err := livetest.Play(sc, 0, newHasher(p), open)
		errs = append(errs, err)
		return r
	}

	// The best fixed size has to be measured. The others are scored against it
	// by way of a backend that has its throughput, with a knee at the cores.
	fixed := map[int]livetest.Result{}
	r := row{scenario: sc, bestSize: cores}
	for _, size := range []int{cores, 2 * cores, perCore(), sc.Ceiling} {
		fixed[size] = play(pace{p.settle / 20, p.hold}, livetest.Fixed(size))
	}
	if err := errors.Join(errs...); err != nil {
		return row{}, err
	}
	for size, result := range fixed {
		if final(result).Throughput > final(fixed[r.bestSize]).Throughput {
			r.bestSize = size
		}
	}
	each := float64(cores) / final(fixed[r.bestSize]).Throughput
	phase.Backend = sim.Backend{Capacity: cores, Service: sim.Constant(time.Duration(each * float64(time.Second)))}
	for _, result := range fixed {
		result.Scores[0] = sc.Score(0, final(result).Outcome)
	}

	r.best, r.perCore = fixed[r.bestSize], fixed[perCore()]
	r.tuned = play(p, livetest.Tuned)
	for _, s := range cpuSetups {
		r.peers = append(r.peers, attempt{s, play(p, s.open)})
	}
	return r, errors.Join(errs...)
}

// A hasher is a backend of one phase, whose calls compute.
type hasher struct {
	from, to time.Time // the scored part
	data     []byte

	closed atomic.Bool
	ended  atomic.Int64
	busy   atomic.Int64 // the integral of calls in flight, in nanoseconds
}

func newHasher(p pace) *hasher {
	from := time.Now().Add(p.settle)
	return &hasher{from: from, to: from.Add(p.hold), data: make([]byte, 256<<10)}
}

func (h *hasher) Serve(context.Context, int) error {
	if h.closed.Load() {
		return sim.ErrFailed
	}
	began := time.Now()
	runtime.KeepAlive(sha256.Sum256(h.data))
	if now := time.Now(); now.After(h.from) && now.Before(h.to) {
		h.ended.Add(1)
		h.busy.Add(int64(min(now.Sub(began), now.Sub(h.from))))
	}
	return nil
}

func (h *hasher) Seen() []sim.Seen {
	hold := h.to.Sub(h.from)
	return []sim.Seen{{
		Throughput: float64(h.ended.Load()) / hold.Seconds(),
		Running:    float64(h.busy.Load()) / float64(hold),
	}}
}

func (h *hasher) Close() { h.closed.Store(true) }
