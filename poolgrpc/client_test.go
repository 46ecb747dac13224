package poolgrpc

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/workpool/workpool"
)

func TestRefusedCallWrapsThePoolsError(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1)
		must(t, pool.Close())
		if err := call(t.Context(), dial(t, pool, listen(t, nil, succeed))); !errors.Is(err, workpool.ErrClosed) {
			t.Error(err)
		}
	})
}

func TestSlowCallSaysWhatItIs(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		slow := make(chan workpool.SlowTask, 2)
		watch := workpool.WithSlowTask(time.Millisecond, func(task workpool.SlowTask) { slow <- task })
		address := listen(t, newPool(t, 1, watch), untilCancelled)
		conn := dial(t, newPool(t, 1, watch), address)
		ctx, cancel := context.WithCancel(t.Context())
		var calling sync.WaitGroup
		calling.Go(func() { _ = call(ctx, conn) }) // it is cancelled
		for range 2 {                              // the client's permit, and the server's task
			if got := (<-slow).Request; !strings.HasPrefix(got, "gRPC "+address+"/grpc.testing.TestService/") {
				t.Errorf("the request is %q", got)
			}
		}
		cancel()
		calling.Wait()
	})
}

func TestPushbackMakesUnavailableThrottled(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1)
		conn := dial(t, pool, listen(t, nil, func(ctx context.Context) error {
			if err := grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, "250")); err != nil {
				return err
			}
			return status.Error(codes.Unavailable, "later")
		}))
		if err := call(t.Context(), conn); status.Code(err) != codes.Unavailable {
			t.Error(err)
		}
		expectTold(t, pool, told{throttled: 1})
	})
}

func TestCallersOwnTrailerIsStillSet(t *testing.T) {
	conn := dial(t, newPool(t, 1), listen(t, nil, func(ctx context.Context) error { return grpc.SetTrailer(ctx, metadata.Pairs("sum", "5")) }))
	var trailer metadata.MD
	if _, err := pb.NewTestServiceClient(conn).UnaryCall(t.Context(), new(pb.SimpleRequest), grpc.Trailer(&trailer)); len(trailer["sum"]) != 1 {
		t.Errorf("got %v, %v", trailer, err)
	}
}

func TestMessageThatIsTooLargeSaysNothingOfLoad(t *testing.T) {
	pool := newPool(t, 1)
	client := pb.NewTestServiceClient(dial(t, pool, listen(t, nil, succeed, grpc.MaxRecvMsgSize(1000))))
	for size, limit := range map[int]grpc.CallOption{2000: grpc.EmptyCallOption{}, 200: grpc.MaxCallSendMsgSize(100), 300: grpc.MaxCallRecvMsgSize(100)} {
		_, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, size)}}, limit)
		if status.Code(err) != codes.ResourceExhausted {
			t.Error(err)
		}
	}
	expectTold(t, pool, told{permanent: 3})
}

func TestTaskMayCallThroughItsOwnPool(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1, workpool.WithQueue(0))
		conn := dial(t, pool, listen(t, nil, succeed))
		must(t, workpool.Do(t.Context(), pool, func(ctx context.Context) error { return errors.Join(call(ctx, conn), call(ctx, conn)) }))
		expectTold(t, pool, told{success: 3})
	})
}

func TestCallOnAClosedConnectionCostsNoPermit(t *testing.T) {
	forEachCall(t, func(t *testing.T, call call) {
		pool := newPool(t, 1)
		conn := dial(t, pool, listen(t, nil, succeed))
		must(t, conn.Close())
		if err := call(t.Context(), conn); err == nil || pool.Stats().Completed != 1 {
			t.Errorf("got %v; %v", err, pool.Stats())
		}
	})
}

func TestStreamThatIsNeverReadHoldsItsPermitUntilItEnds(t *testing.T) {
	for name, end := range map[string]func(*grpc.ClientConn, context.CancelFunc){
		"cancelled":         func(_ *grpc.ClientConn, cancel context.CancelFunc) { cancel() },
		"connection closed": func(conn *grpc.ClientConn, _ context.CancelFunc) { conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t, 1)
			conn := dial(t, pool, listen(t, nil, untilCancelled))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stream, err := pb.NewTestServiceClient(conn).FullDuplexCall(ctx)
			must(t, err)
			runtime.GC()
			if s := pool.Stats(); s.Running != 1 {
				t.Error(s)
			}
			end(conn, cancel)
			expectTold(t, pool, told{permanent: 1})
			runtime.KeepAlive(stream)
		})
	}
}

func TestDroppedStreamFreesItsPermitAndIsReportedOnceCollected(t *testing.T) {
	reports := make(chan error, 1)
	pool := newPool(t, 1, workpool.WithErrorHandler(func(err error) { reports <- err }))
	_, err := pb.NewTestServiceClient(dial(t, pool, listen(t, nil, succeed))).StreamingOutputCall(t.Context(), new(pb.StreamingOutputCallRequest))
	must(t, err)
	await(t, "the stream is collected", func() bool {
		runtime.GC()
		return len(reports) > 0
	})
	if err := <-reports; !strings.Contains(err.Error(), "StreamingOutputCall") {
		t.Error(err)
	}
	expectTold(t, pool, told{permanent: 1})
}
