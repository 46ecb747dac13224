package workpool_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool"
)

func TestAnItemThatWaitsForARetryDoesNotHoldUpMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 10, workpool.WithRetry(2, 0, 0))
		began := time.Now()
		for _, err := range workpool.Map(bg, p, slices.Values(upTo(2000)), func(ctx context.Context, i int) (int, error) {
			if i == 100 && workpool.Attempt(ctx) == 1 {
				return 0, workpool.Throttled(errors.New("slow down"), time.Second)
			}
			time.Sleep(10 * time.Millisecond)
			return i, nil
		}) {
			ok(t, err)
		}
		if took := time.Since(began); took > 2100*time.Millisecond {
			t.Errorf("two seconds of work took %v", took)
		}
	})
}
