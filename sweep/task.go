package sweep

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// A call is the context of one task.
type call struct {
	context.Context
	number  int
	rows    atomic.Int64
	counted atomic.Bool // AddRows was called
}

type callKey struct{}

func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// TaskNumber returns the number of the task that ctx was given to. The tasks of a sweep are
// numbered from 0 as they start, so the number can pick an input or make a unique key. For any
// other context it returns 0.
func TaskNumber(ctx context.Context) int {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.number
	}
	return 0
}

// AddRows records that a task read or wrote n rows, which may be 0. The context must be the one
// that the task was given. The result then has the count, and warns of a query that matches
// nothing. For any other context it does nothing.
func AddRows(ctx context.Context, n int) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.rows.Add(int64(n))
		c.counted.Store(true)
	}
}

// An outcome is what became of a task.
type outcome struct {
	number       int
	took, waited time.Duration
	rows         int64
	err          error
}

// attempt runs the next task under the timeout.
func (s *sweeper) attempt(ctx context.Context) outcome {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	c := &call{Context: ctx, number: int(s.started.Add(1) - 1)}
	err := s.task(c)
	took := time.Since(start)
	if took >= s.timeout {
		err = fmt.Errorf("no result within the timeout of %v", s.timeout)
	}
	if c.counted.Load() && !s.countsRows.Load() {
		s.countsRows.Store(true)
	}
	return outcome{number: c.number, took: took, rows: c.rows.Load(), err: err}
}
