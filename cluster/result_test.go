package cluster_test

import (
	"context"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/workpool/workpool/cluster"
)

func serve[T, R any](s *site, q *cluster.Queue[T], handler func(context.Context, T) (R, error)) job {
	return s.spawn(func(ctx context.Context) error { return cluster.Serve(ctx, q, s.pool(4), handler) })
}

func square(_ context.Context, n int) (int, error) { return n * n, nil }

func TestEachFutureGetsItsOwnResult(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	j := serve(s, q, square)
	var futures []*cluster.Future[int]
	for n := range 50 {
		futures = append(futures, must(cluster.Go[int](s.ctx, q, n)))
		equal(t, "result", must(futures[n].Wait(s.ctx)), n*n)
	}
	submit(s, q, 50)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	for n, f := range futures {
		equal(t, "stored result", must(f.Wait(s.ctx)), n*n)
	}
	equal(t, "results stored", s.messages("workpool-results-q"), 50)
}

func TestFutureReportsADeadLetter(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithAttempts(2))
	j := serve(s, q, func(_ context.Context, task string) (float64, error) {
		if task == "fail" {
			return 0, errBoom
		}
		return math.NaN(), nil
	})
	_, err := must(cluster.Go[float64](s.ctx, q, "fail")).Wait(s.ctx)
	wantError(t, err, cluster.ErrDead, "boom")
	_, err = must(cluster.Go[float64](s.ctx, q, "nan")).Wait(s.ctx)
	wantError(t, err, cluster.ErrDead, "encoding the result")
	check(t, j.stop())
	equal(t, "dead letters", len(deadLetters(s, q)), 2)
}

func TestResultHasItsCodecAndSizeLimit(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithResultCodec(text{}))
	j := serve(s, q, func(_ context.Context, n int) (string, error) { return strings.Repeat("\xff", n), nil })
	equal(t, "size", len(must(must(cluster.Go[string](s.ctx, q, maxTask)).Wait(s.ctx))), maxTask)
	_, err := must(cluster.Go[string](s.ctx, q, maxTask+1)).Wait(s.ctx)
	wantError(t, err, cluster.ErrDead, "result is too large")
	check(t, j.stop())

	_, err = cluster.Go[int](s.ctx, q, 1)
	wantError(t, err, nil, "WithResultCodec is for the type string, want int")
	wantError(t, cluster.Serve(s.ctx, q, s.pool(1), square), nil, "WithResultCodec")
}

func TestResultOfAnotherTypeIsAnError(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	j := serve(s, q, square)
	_, err := must(cluster.Go[string](s.ctx, q, 2)).Wait(s.ctx)
	wantError(t, err, nil, "decoding the result")
	check(t, j.stop())
}

func TestGivingUpAWaitDisturbsNothing(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	f := must(cluster.Go[int](s.ctx, q, 3))
	waiter := s.spawn(func(ctx context.Context) error { _, err := f.Wait(ctx); return err })
	wantError(t, waiter.stop(), context.Canceled, "")
	sameTasks(t, collect(s, q), []int{3})
	_, err := f.Wait(s.ctx)
	wantError(t, err, cluster.ErrNotFound, "used Work and not Serve")
}

func TestRepeatedIDSharesItsResult(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithID(strconv.Itoa))
	j := serve(s, q, square)
	for range 2 {
		equal(t, "result", must(must(cluster.Go[int](s.ctx, q, 3)).Wait(s.ctx)), 9)
	}

	// The first submit of this one asked for no result.
	submit(s, q, 4)
	_, err := must(cluster.Go[int](s.ctx, q, 4)).Wait(s.ctx)
	wantError(t, err, cluster.ErrNotFound, "has left the queue")
	check(t, j.stop())
}
