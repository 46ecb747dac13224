package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestPoolsOwnLimitIsLentToAnyTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1)
		slow := must(p.Child(1))
		resume := must(slow.Pause(bg))
		waiting := start(func() error {
			return workpool.Do(bg, p, func(ctx context.Context) error { return workpool.Do(ctx, slow, succeed) })
		})
		ok(t, workpool.Do(bg, p, succeed))
		resume()
		waiting.returned(t, nil)
	})
}
