package workpool_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestOrdinaryGroupStaysFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 1))
		g.Go(bg, func(context.Context) error { return errBoom })
		is(t, g.Wait(), errBoom)
		g.Go(bg, job(func() { t.Error("a failed group ran a task") }))
		is(t, g.Wait(), errBoom)
	})
}
