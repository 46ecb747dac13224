package flow

import (
	"slices"
	"sync"
	"sync/atomic"
)

// indexes hands out each index below end once. A shift claims from a chunk of its
// own, which no other core touches, until nothing else is left; then shifts share
// the chunks that are unfinished.
type indexes struct {
	mu     sync.Mutex
	next   int
	end    int
	chunks []*chunk
}

type chunk struct {
	next      atomic.Int64
	end       int64
	abandoned atomic.Bool // its shift was interrupted
	_         [104]byte   // two cache lines to itself
}

func (c *chunk) claim() (int, bool) {
	i := c.next.Add(1) - 1
	return int(i), i < c.end
}

func (c *chunk) spent() bool { return c.next.Load() >= c.end }

// chunk returns an abandoned chunk, or else a new one of up to size indexes, or else
// one that another shift is working on, or nil.
func (x *indexes) chunk(size int) *chunk {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.chunks = slices.DeleteFunc(x.chunks, (*chunk).spent)
	for _, c := range x.chunks {
		if c.abandoned.Load() {
			return c
		}
	}
	if x.next < x.end {
		c := new(chunk)
		c.next.Store(int64(x.next))
		x.next += min(size, x.end-x.next)
		c.end = int64(x.next)
		x.chunks = append(x.chunks, c)
		return c
	}
	if len(x.chunks) > 0 {
		return x.chunks[0]
	}
	return nil
}

// left reports whether any index is unclaimed.
func (x *indexes) left() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.next < x.end || slices.ContainsFunc(x.chunks, func(c *chunk) bool { return !c.spent() })
}
