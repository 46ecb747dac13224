package cluster

import (
	"context"
	"math/rand/v2"
	"time"
)

// A backoff is a series of pauses, each twice the last.
type backoff struct{ first, longest time.Duration }

// polling paces the waits that JetStream has no event for.
var polling = backoff{2 * time.Millisecond, 250 * time.Millisecond}

// pause returns pause n, from 0, less some jitter.
func (b backoff) pause(n int) time.Duration {
	d := b.first
	for ; n > 0 && d < b.longest; n-- {
		d *= 2
	}
	d = min(d, b.longest)
	return d - rand.N(d/4+1)
}

// atLeast returns the pause for a backend that asked for d. It is bounded, since a stranger may
// have named it, and has some jitter added, since many tasks may have been told the same.
func (b backoff) atLeast(d time.Duration) time.Duration {
	d = min(max(d, b.first), max(b.longest, time.Hour))
	return d + rand.N(d/4+1)
}

// sleep waits out pause n, unless ctx ends.
func (b backoff) sleep(ctx context.Context, n int) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(b.pause(n)):
		return nil
	}
}
