package workpool_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/workpool/workpool"
)

func TestAllErrorsGroupRunsEachBatchWithItsOwnErrors(t *testing.T) {
	for name, opts := range map[string][]workpool.GroupOption{"no limit": nil, "a limit": {workpool.WithGroupLimit(1)}} {
		bubble(t, name, func(t *testing.T) {
			g := workpool.NewGroup(t.Context(), newPool(t, 2), append(opts, workpool.WithAllErrors())...)
			var ran gauge
			for i, want := range []error{errBoom, nil, io.EOF, errBoom, nil} {
				task := func(ctx context.Context) error { ran.visit(); return errors.Join(ctx.Err(), want) }
				if i%2 == 0 {
					g.Go(bg, task)
				} else {
					ok(t, g.TryGo(bg, task))
				}
				for range 2 { // with nothing added, the answer stands
					err := g.Wait()
					if is(t, err, want); err != nil && want != nil {
						equal(t, "errors", err.Error(), want.Error())
					}
				}
				equal(t, "tasks run", ran.total.Load(), int64(i+1))
			}
		})
	}
}

func TestAllErrorsGroupRunsAgainAfterAFault(t *testing.T) {
	eachFault(t, func(t *testing.T, fault func(), name string) {
		g := workpool.NewGroup(bg, newPool(t, 1), workpool.WithAllErrors())
		g.Go(bg, job(fault))
		isPanic(t, g.Wait(), name)
		g.Go(bg, succeed)
		ok(t, g.Wait())
	})
}

func TestOrdinaryGroupStaysFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := workpool.NewGroup(bg, newPool(t, 1))
		g.Go(bg, func(context.Context) error { return errBoom })
		is(t, g.Wait(), errBoom)
		g.Go(bg, job(func() { t.Error("a failed group ran a task") }))
		is(t, g.Wait(), errBoom)
	})
}
