package otel_test

import (
	"context"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/metrics/internal/pooltest"
)

type task = func(context.Context) error

// submitters has each way to run a task once and wait for it.
var submitters = map[string]func(context.Context, *workpool.Pool, task) error{
	"Do": workpool.Do,
	"Go": func(ctx context.Context, pool *workpool.Pool, fn task) error {
		_, err := workpool.Go(ctx, pool, func(ctx context.Context) (int, error) { return 0, fn(ctx) }).Wait(ctx)
		return err
	},
	"Group.Go": func(ctx context.Context, pool *workpool.Pool, fn task) error {
		// The group's own span must lose to the submitter's.
		groupCtx, span := trace.NewTracerProvider().Tracer("").Start(ctx, "group")
		defer span.End()
		g := workpool.NewGroup(groupCtx, pool)
		g.Go(ctx, fn)
		return g.Wait()
	},
	"Map": func(ctx context.Context, pool *workpool.Pool, fn task) error {
		for _, err := range workpool.Map(ctx, pool, slices.Values([]task{fn}), call) {
			if err != nil {
				return err
			}
		}
		return nil
	},
	"MapSlice": func(ctx context.Context, pool *workpool.Pool, fn task) error {
		_, err := workpool.MapSlice(ctx, pool, []task{fn}, call)
		return err
	},
}

func call(ctx context.Context, fn task) (int, error) { return 0, fn(ctx) }

func TestTaskKeepsTheSubmittersSpan(t *testing.T) {
	for name, submit := range submitters {
		t.Run(name, func(t *testing.T) {
			recorder := tracetest.NewSpanRecorder()
			tracer := trace.NewTracerProvider(trace.WithSpanProcessor(recorder)).Tracer("test")
			pool := pooltest.New(t, "p", 1)

			// chain starts a span, and under it submits a task that does the same.
			var chain func(ctx context.Context, depth int) error
			chain = func(ctx context.Context, depth int) error {
				ctx, span := tracer.Start(ctx, "span")
				defer span.End()
				if depth == 1 {
					return nil
				}
				return submit(ctx, pool, func(ctx context.Context) error { return chain(ctx, depth-1) })
			}

			// The second request has the same worker and Done channel, but its own trace.
			const depth = 3
			for request := range 2 {
				recorder.Reset()
				pooltest.Must(t, chain(t.Context(), depth))
				spans := recorder.Ended() // innermost first
				if len(spans) != depth {
					t.Fatalf("request %d has %d spans, want %d", request, len(spans), depth)
				}
				for i, span := range spans[:depth-1] {
					if got, want := span.Parent(), spans[i+1].SpanContext(); !got.Equal(want) {
						t.Errorf("request %d, span %d: parent is %v, want %v", request, i, got.SpanID(), want.SpanID())
					}
				}
			}
		})
	}
}
