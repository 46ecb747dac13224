package task

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func newSource(base context.Context, signal *Signal, links *Links) *Source {
	s := new(Source)
	s.Init(BaseOf(base), signal, links)
	return s
}

// collectUntil runs the garbage collector, and its cleanups, until done returns true.
func collectUntil(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the garbage collector has not brought that about")
		}
		runtime.GC()
	}
}

func TestCallsWithOneBaseShareAChannel(t *testing.T) {
	var stop Signal
	var links Links
	defer links.Close()
	first := newSource(t.Context(), &stop, &links).Done()
	for range 100 {
		if newSource(t.Context(), &stop, &links).Done() != first {
			t.Fatal("a later call has a channel of its own")
		}
	}
	if n := listeners(&stop); n != 1 {
		t.Errorf("the signal has %d listeners", n)
	}
}

func TestPoolsWithOneBaseStopApart(t *testing.T) {
	var stops [2]Signal
	var links Links
	defer links.Close()
	stopped, live := newSource(t.Context(), &stops[0], &links).Done(), newSource(t.Context(), &stops[1], &links).Done()
	stops[0].Stop(errStopped)
	if !IsClosed(stopped) || IsClosed(live) {
		t.Errorf("closed in the pool that stopped: %v; in the other: %v", IsClosed(stopped), IsClosed(live))
	}
}

func TestLinksToEndedBasesAreDropped(t *testing.T) {
	var stop Signal
	var links Links
	defer links.Close()
	for range 640 {
		ctx, cancel := context.WithCancel(context.Background())
		newSource(ctx, &stop, &links).Done()
		cancel()
	}
	if n := listeners(&stop); n > looksPerAdd {
		t.Errorf("%d links are left", n)
	}
}

func TestIdleLinksKeepNothingAndTheirChannelsStillClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stop Signal
		var links Links
		done := newSource(t.Context(), &stop, &links).Done()
		time.Sleep(2 * linkLife)
		links.mu.Lock()
		if len(links.byBase) != 0 || links.timer != nil {
			t.Errorf("%d links are left, and the timer is %v", len(links.byBase), links.timer)
		}
		links.mu.Unlock()
		stop.Stop(errStopped)
		<-done
	})
}

func TestWeakLinkLastsJustAsLongAsItsChannel(t *testing.T) {
	var stop Signal
	var links Links
	links.Close() // so that every link is weak
	held := newSource(t.Context(), &stop, &links).Done()
	for range 100 {
		newSource(t.Context(), &stop, &links).Done()
	}
	collectUntil(t, func() bool { return listeners(&stop) == 1 })
	stop.Stop(errStopped)
	if !IsClosed(held) {
		t.Error("a channel that outlived its source was not closed")
	}
}
