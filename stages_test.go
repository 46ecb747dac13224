package workpool_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

// slowStage makes a stage in generic code. After the first, its calls run until they
// are cancelled, and a second longer.
func slowStage[T any](p *workpool.Pool, running *gauge) iter.Seq2[[]T, error] {
	return workpool.Map(bg, p, count(3), func(ctx context.Context, i int) ([]T, error) {
		running.enter()
		defer running.leave()
		if i > 0 {
			<-ctx.Done()
		}
		time.Sleep(time.Second)
		return nil, nil
	})
}

func passOn[T any](p *workpool.Pool, in iter.Seq2[T, error]) iter.Seq2[T, error] {
	return workpool.Then(bg, p, in, identity[T])
}

func leaveAtOnce[T any](results iter.Seq2[T, error]) error {
	for _, err := range results {
		return err
	}
	return nil
}

func leaveGenericChain[T any](p *workpool.Pool, running *gauge) error {
	return leaveAtOnce(passOn(p, passOn(p, slowStage[T](p, running))))
}

func TestLeavingThenEndsAStageMadeInGenericCode(t *testing.T) {
	for name, leave := range map[string]func(*workpool.Pool, *gauge) error{
		"first stage only": func(p *workpool.Pool, running *gauge) error {
			return leaveAtOnce(workpool.Then(bg, p, slowStage[int](p, running), identity))
		},
		"last stage only": func(p *workpool.Pool, running *gauge) error {
			return leaveAtOnce(passOn(p, workpool.Then(bg, p, slowStage[int](p, running), identity)))
		},
		"int":       leaveGenericChain[int],
		"pointer":   leaveGenericChain[*int],
		"interface": leaveGenericChain[error],
		"struct":    leaveGenericChain[struct{ a, b string }],
	} {
		bubble(t, name, func(t *testing.T) {
			var running gauge
			ok(t, leave(newPool(t, 8), &running))
			equal(t, "calls of the first stage that began", running.total.Load(), 3)
			equal(t, "calls that still run", running.now.Load(), 0)
		})
	}
}
