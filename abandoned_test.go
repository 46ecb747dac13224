package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestFaultGoesToAWaiterThatStayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, workpool.WithErrorHandler(func(err error) { t.Errorf("also reported: %v", err) }))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		isPanic(t, workpool.Do(ctx, p, job(func() { cancel(); explode() })), "explode")
		isPanic(t, viaFuture(bg, p, job(explode)), "explode")
		ok(t, p.Close())
	})
}
