package poolgrpc

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/workpool/workpool"
)

func TestFullServerThrottlesItsClient(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		server, client := newPool(t, 1, workpool.WithQueue(0)), newPool(t, 1)
		occupy(t, server)
		err := call(t.Context(), dial(t, client, listen(t, server, succeed)))
		if status.Code(err) != codes.ResourceExhausted || kindOf(Classify(err)) != "throttled 1s" || server.Stats().Rejected != 1 {
			t.Errorf("got %v, which is %s; %v", err, kindOf(Classify(err)), server.Stats())
		}
		expectTold(t, client, told{throttled: 1})
	})
}

// invoke passes a handler to an interceptor of pool, with no server.
func invoke(ctx context.Context, pool *workpool.Pool, work func(context.Context) error) error {
	_, err := UnaryServerInterceptor(pool)(ctx, nil, new(grpc.UnaryServerInfo), func(ctx context.Context, _ any) (any, error) { return nil, work(ctx) })
	return err
}

func TestDelayFollowsTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 2, workpool.WithQueue(9))
		call := func() error {
			return invoke(t.Context(), pool, func(context.Context) error {
				time.Sleep(40 * time.Millisecond)
				return nil
			})
		}
		must(t, call())
		var clients sync.WaitGroup
		for range 11 {
			clients.Go(func() { _ = call() })
		}
		synctest.Wait()
		if got := kindOf(Classify(call())); got != "throttled 200ms" {
			t.Error(got)
		}
		clients.Wait()
		expectTold(t, pool, told{success: 12})
	})
}

func TestRetryPolicyOfGRPCObeysThePushback(t *testing.T) {
	const policy = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"],
		"initialBackoff": "36000s", "maxBackoff": "36000s", "backoffMultiplier": 1}}]}`
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1, workpool.WithQueue(0))
		conn := dial(t, nil, listen(t, pool, succeed), grpc.WithDefaultServiceConfig(policy))
		must(t, call(t.Context(), conn)) // so that the delay is that of a quick call
		occupy(t, pool)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		// If the last refusal overtakes a stream's request, grpc-go reports an EOF in place of the status.
		if err := call(ctx, conn); err == nil || ctx.Err() != nil || pool.Stats().Rejected != 2 {
			t.Errorf("got %v; %v", err, pool.Stats())
		}
	})
}

func TestHandlerMayWaitForItsOwnPoolAndKeepsItsMetadata(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1)
		conn := dial(t, nil, listen(t, pool, func(ctx context.Context) error {
			return workpool.Do(ctx, pool, func(ctx context.Context) error {
				if got := metadata.ValueFromIncomingContext(ctx, "tenant"); fmt.Sprint(got) != "[acme]" {
					return fmt.Errorf("the tenant is %v", got)
				}
				return grpc.SetHeader(ctx, metadata.Pairs("seen", "yes"))
			})
		}))
		must(t, call(metadata.AppendToOutgoingContext(t.Context(), "tenant", "acme"), conn))
	})
}

func TestPanicReachesAnOuterInterceptorAndCostsNoPlace(t *testing.T) {
	catch := func(err *error) {
		if value := recover(); value != nil {
			*err = status.Error(codes.Internal, value.(string))
		}
	}
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1)
		conn := dial(t, nil, listen(t, pool, func(context.Context) error { panic("boom") },
			grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
				defer catch(&err)
				return next(ctx, req)
			}),
			grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
				defer catch(&err)
				return next(server, stream)
			})))
		if err := call(t.Context(), conn); status.Convert(err).Message() != "boom" {
			t.Error(err)
		}
		expectTold(t, pool, told{failure: 1})
	})
}

func TestTimeoutIsAFailureWhicheverEndSeesItFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 1)
		for _, cancelled := range []time.Duration{time.Second - time.Millisecond, time.Hour} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			time.AfterFunc(cancelled, cancel)
			must(t, invoke(ctx, pool, untilCancelled))
		}
		expectTold(t, pool, told{failure: 2})
	})
}

// gRPC frees the connection's window as data arrives, so it needs no reading ahead.
func TestWaitingUploadsStallNoOther(t *testing.T) {
	const uploads, parts, partSize = 8, 8, 256 << 10
	pool := newPool(t, 1)
	client := pb.NewTestServiceClient(dial(t, nil, listen(t, pool, succeed)))
	free := occupy(t, pool)
	var clients sync.WaitGroup
	for range uploads {
		stream, err := client.StreamingInputCall(t.Context())
		must(t, err)
		clients.Go(func() {
			for range parts {
				_ = stream.Send(&pb.StreamingInputCallRequest{Payload: &pb.Payload{Body: make([]byte, partSize)}}) // the reply tells
			}
			if reply, err := stream.CloseAndRecv(); reply.GetAggregatedPayloadSize() != parts*partSize {
				t.Errorf("got %v, %v", reply, err)
			}
		})
	}
	awaitQueued(t, pool, uploads)
	free()
	clients.Wait()
}

func TestCallThatStopCutsShortIsUnavailableUnlessItHasAStatusOfItsOwn(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		for returned, want := range map[error]codes.Code{
			context.Canceled:                   codes.Unavailable,
			workpool.ErrClosed:                 codes.Unavailable,
			status.Error(codes.Canceled, "no"): codes.Unavailable,
			status.Error(codes.NotFound, "no"): codes.NotFound,
			nil:                                codes.OK,
		} {
			pool := newPool(t, 1)
			conn := dial(t, nil, listen(t, pool, func(ctx context.Context) error {
				go pool.Stop()
				<-ctx.Done()
				return returned
			}))
			if err := call(t.Context(), conn); status.Code(err) != want {
				t.Errorf("%v became %v, want %v", returned, err, want)
			}
		}
	})
}
