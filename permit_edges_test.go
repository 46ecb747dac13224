package workpool_test

import (
	"context"
	"testing"
)

func TestPermitIsNotGrantedAfterItsContextEnded(t *testing.T) {
	repeat(t, 50, func(t *testing.T) {
		p := newPool(t, 1)
		release := must(p.Acquire(bg))
		ctx, cancel := context.WithCancel(bg)
		waiting := start(func() error {
			done, err := p.Acquire(ctx)
			done(nil)
			return err
		})
		cancel()
		release(nil)
		waiting.returned(t, context.Canceled)
	})
}
