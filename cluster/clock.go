package cluster

import (
	"sync/atomic"
	"time"
)

// slowReading is the longest round trip whose reading replaces an earlier one.
const slowReading = 250 * time.Millisecond

// A clock tells the servers' time, by which every process counts start times and back-offs.
// It runs on from the last reading by the monotonic clock, so it is behind by that reading's
// way back, and never ahead.
type clock struct{ last atomic.Pointer[reading] }

type reading struct{ server, local time.Time }

// set takes the time in the answer to a request that was sent at asked.
func (c *clock) set(server, asked time.Time) {
	now := time.Now()
	if now.Sub(asked) <= slowReading || server.After(c.now()) {
		c.last.Store(&reading{server, now})
	}
}

func (c *clock) now() time.Time { return c.at(time.Now()) }

// at converts a time of this process. It returns the zero time before the first reading.
func (c *clock) at(local time.Time) time.Time {
	r := c.last.Load()
	if r == nil {
		return time.Time{}
	}
	return r.server.Add(local.Sub(r.local))
}

func (c *clock) until(t time.Time) time.Duration { return t.Sub(c.now()) }
