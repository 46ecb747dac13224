package poolgrpc

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/workpool/workpool"
)

func TestCallsBeyondTheLimitWaitTheirTurn(t *testing.T) {
	onBothSides(t, func(t *testing.T, connect side, call call) {
		pool, entered, proceed := newPool(t, 2), make(chan struct{}, 5), make(chan struct{})
		conn := connect(pool, func(context.Context) error {
			entered <- struct{}{}
			<-proceed
			return nil
		})
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() {
				if err := call(t.Context(), conn); err != nil {
					t.Error(err)
				}
			})
		}
		awaitQueued(t, pool, 3)
		if len(entered) > 2 {
			t.Errorf("%d calls are being handled", len(entered))
		}
		close(proceed)
		clients.Wait()
		expectTold(t, pool, told{success: 5})
	})
}

func TestEveryStatusArrivesUnchangedAndIsToldToThePoolOnce(t *testing.T) {
	onBothSides(t, func(t *testing.T, connect side, call call) {
		var next atomic.Uint32
		pool := newPool(t, 1, workpool.WithRetry(3, 0, 0))
		conn := connect(pool, func(context.Context) error { return status.Error(codes.Code(next.Add(1)-1), "text") })
		for code := range codes.Unauthenticated + 1 {
			if err := call(t.Context(), conn); fmt.Sprint(err) != fmt.Sprint(status.Error(code, "text")) || workpool.IsPermanent(err) {
				t.Errorf("got %v, want %v", err, code)
			}
		}
		expectTold(t, pool, told{success: 1, failure: 5, throttled: 1, permanent: 10})
	})
}

func TestCallThatCannotStartHasTheStatusOfItsReason(t *testing.T) {
	onBothSides(t, func(t *testing.T, connect side, call call) {
		expect := func(ctx context.Context, pool *workpool.Pool, want codes.Code) {
			t.Helper()
			conn := connect(pool, func(context.Context) error { return status.Error(codes.Internal, "handled") })
			if err := call(ctx, conn); status.Code(err) != want {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		impatient, closed, full := newPool(t, 1, workpool.WithMaxWait(time.Millisecond)), newPool(t, 1), newPool(t, 1)
		occupy(t, impatient)
		expect(t.Context(), impatient, codes.ResourceExhausted)
		expect(t.Context(), newPool(t, 1, workpool.WithBudget(10), workpool.WithErrorHandler(func(error) {})).Costing(11), codes.FailedPrecondition)
		must(t, closed.Close())
		expect(t.Context(), closed, codes.Unavailable)
		occupy(t, full)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		expect(ctx, full, codes.DeadlineExceeded)
	})
}

func TestCallThatIsCancelledInTheQueueIsNeverHandled(t *testing.T) {
	onBothSides(t, func(t *testing.T, connect side, call call) {
		pool := newPool(t, 1)
		conn := connect(pool, func(context.Context) error { return status.Error(codes.Internal, "handled") })
		free := occupy(t, pool)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- call(ctx, conn) }()
		awaitQueued(t, pool, 1)
		cancel()
		awaitQueued(t, pool, 0)
		free()
		if err := <-result; status.Code(err) != codes.Canceled {
			t.Error(err)
		}
		expectTold(t, pool, told{success: 1})
	})
}

func TestCancellationSaysNothingOfLoad(t *testing.T) {
	onBothSides(t, func(t *testing.T, connect side, call call) {
		pool := newPool(t, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		conn := connect(pool, func(ctx context.Context) error {
			cancel()
			return untilCancelled(ctx)
		})
		if err := call(ctx, conn); status.Code(err) != codes.Canceled {
			t.Error(err)
		}
		expectTold(t, pool, told{permanent: 1})
	})
}

func TestHealthChecksAreExempt(t *testing.T) {
	pool := newPool(t, 1, workpool.WithQueue(0), workpool.WithMaxWait(time.Millisecond))
	occupy(t, pool)
	client := grpc_health_v1.NewHealthClient(dial(t, pool, listen(t, pool, succeed)))
	_, err := client.Check(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	must(t, err)
	watch, err := client.Watch(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	must(t, err)
	_, err = watch.Recv()
	must(t, err)
}

func TestNilPoolIsNamed(t *testing.T) {
	var none *workpool.Pool
	for _, call := range []func(){
		func() { UnaryServerInterceptor(none) },
		func() { StreamServerInterceptor(none) },
		func() { UnaryClientInterceptor(none) },
		func() { StreamClientInterceptor(none) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "pool is nil") {
					t.Error("panicked with", got)
				}
			}()
			call()
		}()
	}
}
