package docs_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
)

// The guide pairs WithRateLimit with x/time/rate, which the root module cannot import.

// pacedBacklog queues n tasks behind limiter, and returns the count of those started.
func pacedBacklog(t *testing.T, limiter workpool.Limiter, n int) *atomic.Int64 {
	t.Helper()
	var started atomic.Int64
	pool, err := workpool.NewFunc(8, func(int) { started.Add(1) },
		workpool.WithRateLimit(limiter), workpool.WithQueue(n), workpool.WithErrorHandler(func(error) {}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		pool.Stop()
		pool.Close()
	})
	if _, err := pool.SubmitAll(t.Context(), make([]int, n)); err != nil {
		t.Fatal(err)
	}
	return &started
}

func TestPoolStartsNoMoreThanTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := pacedBacklog(t, rate.NewLimiter(100, 5), 500)
		time.Sleep(time.Second + time.Millisecond)
		if n := started.Load(); n != 105 {
			t.Errorf("%d starts in a second, want the burst of 5 and 100 more", n)
		}
	})
}
