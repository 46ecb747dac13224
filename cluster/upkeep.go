package cluster

import (
	"context"
	"maps"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
)

const (
	// tickEvery is how often a worker looks at its leases and its pool.
	tickEvery = 100 * time.Millisecond

	// A task that has not started after this many ticks goes back to the queue,
	// where another worker may have a place for it.
	maxWaitTicks = 10

	// The servers take a moment to put released tasks first in line. A worker that asked for
	// more at once would be given younger ones, so it waits for this many ticks.
	calmTicks = 2

	// Servers that have not answered for this many ticks are reported.
	silenceTicks = 100

	refreshEvery = 30 * time.Second
)

// watch ticks the intake, and stops the worker if its pool or connection has closed.
func (w *worker) watch(ctx context.Context, closePool context.CancelCauseFunc) {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		switch {
		case w.pool.Closed():
			w.stop(workpool.ErrClosed)
			closePool(workpool.ErrClosed)
		case w.store.conn.IsClosed():
			w.stop(nats.ErrConnectionClosed)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			switch silent, refusal := w.intake.tick(w.pool.Stats().Limit); {
			case silent && refusal != "":
				w.log.Warn("workpool: the servers refuse to hand out tasks; still trying", "error", refusal)
			case silent:
				w.log.Warn("workpool: the servers do not answer; still trying")
			}
		}
	}
}

// refresh reads the time, and the settings that may have changed since the queue was opened,
// and reaps finished tasks. It ignores errors, since watch logs any outage.
func (w *worker) refresh(ctx context.Context) {
	for {
		_ = w.store.reap(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshEvery):
		}
	}
}

// noticeDeletion stops the worker if its queue has gone. The servers tell only the
// pull requests that are waiting at the time; to later ones it looks like an outage.
// It takes two answers in a row, since a starting server may not have loaded the queue.
func (w *worker) noticeDeletion(ctx context.Context) {
	for denials := 0; denials < 2; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(requestTimeout):
		}
		if w.intake.unanswered() && w.store.queueMissing(ctx) {
			denials++
		} else {
			denials = 0
		}
	}
	w.stop(errDeleted)
}

// tick releases the tasks that have waited too long, renews the leases of the rest,
// and asks for more. It reports whether the servers have just been silent for too long,
// or have been refusing.
func (in *intake) tick(limit int) (silent bool, refusal string) {
	now, connected := time.Now(), in.store.conn.IsConnected()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ticks++
	in.ticked = [2]time.Time{in.ticked[1], now}
	in.limit = limit
	maps.DeleteFunc(in.cancelled, func(_ uint64, tick int) bool { return tick < in.ticks-cancelTicks })
	for _, d := range in.held {
		in.checkLeaseLocked(d, now)
	}

	in.window.advance(now)
	if in.recallLocked(in.ticks - maxWaitTicks) {
		in.window.stalled()
		in.calm = in.ticks + calmTicks
	}
	if connected {
		in.renewLocked(now)
	}
	in.puller.expire(now)
	in.refillLocked()
	if connected && in.puller.outstanding == 0 {
		in.silence = 0 // nothing was asked
	}
	in.silence++
	return in.silence == silenceTicks, in.puller.refusal
}

// unanswered reports whether pull requests have gone unanswered for longer than one
// lasts.
func (in *intake) unanswered() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.silence > int(seriesOverdue/tickEvery)
}
