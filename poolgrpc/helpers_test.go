package poolgrpc

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/workpool/workpool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPool returns a pool, and fails the test if it ends with a place held.
func newPool(t *testing.T, limit int, opts ...workpool.Option) *workpool.Pool {
	t.Helper()
	pool, err := workpool.New(limit, opts...)
	must(t, err)
	t.Cleanup(func() { awaitRest(t, pool) })
	return pool
}

// occupy takes a place until the returned function is called or the test ends.
func occupy(t *testing.T, pool *workpool.Pool) (free func()) {
	t.Helper()
	done, err := pool.Acquire(t.Context())
	must(t, err)
	free = func() { done(nil) }
	t.Cleanup(free)
	return free
}

func awaitRest(t *testing.T, pool *workpool.Pool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Minute)
	defer cancel()
	must(t, pool.Wait(ctx))
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatal("it never came about that", what)
		}
	}
}

func awaitQueued(t *testing.T, pool *workpool.Pool, n int) {
	t.Helper()
	await(t, fmt.Sprint(n, " are queued"), func() bool { return pool.Stats().Queued == n })
}

// A service does its work in each kind of call, and answers if that succeeds.
type service struct {
	pb.UnimplementedTestServiceServer
	work func(context.Context) error
}

func succeed(context.Context) error { return nil }

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (s service) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: req.GetPayload()}, s.work(ctx)
}

func (s service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	if err := s.work(stream.Context()); err != nil {
		return err
	}
	return stream.Send(new(pb.StreamingOutputCallResponse))
}

func (s service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	size, err := drain(stream.Recv)
	if err == nil {
		err = s.work(stream.Context())
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.StreamingInputCallResponse{AggregatedPayloadSize: int32(size)})
}

func (s service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	if _, err := drain(stream.Recv); err != nil {
		return err
	}
	return s.StreamingOutputCall(nil, stream)
}

// drain returns the size of a stream's payloads.
func drain[M interface{ GetPayload() *pb.Payload }](receive func() (M, error)) (size int, err error) {
	for {
		m, err := receive()
		if err == io.EOF { //nolint:errorlint // gRPC never wraps it
			return size, nil
		}
		if err != nil {
			return size, err
		}
		size += len(m.GetPayload().GetBody())
	}
}

// A call makes one to its end.
type call func(context.Context, *grpc.ClientConn) error

var calls = map[string]call{
	"unary": func(ctx context.Context, conn *grpc.ClientConn) error {
		_, err := pb.NewTestServiceClient(conn).UnaryCall(ctx, new(pb.SimpleRequest))
		return err
	},
	"server stream": func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewTestServiceClient(conn).StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
		if err == nil {
			_, err = drain(stream.Recv)
		}
		return err
	},
	"client stream": func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewTestServiceClient(conn).StreamingInputCall(ctx)
		if err == nil {
			_, err = stream.CloseAndRecv()
		}
		return err
	},
	"duplex": func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := pb.NewTestServiceClient(conn).FullDuplexCall(ctx)
		if err == nil {
			err = stream.CloseSend()
		}
		if err == nil {
			_, err = drain(stream.Recv)
		}
		return err
	},
}

func forEachCall(t *testing.T, test func(*testing.T, call)) {
	for name, c := range calls {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

// listen starts a server on loopback, under pool unless that is nil, and returns its address.
func listen(t *testing.T, pool *workpool.Pool, work func(context.Context) error, opts ...grpc.ServerOption) string {
	t.Helper()
	if pool != nil {
		opts = append(opts, grpc.ChainUnaryInterceptor(UnaryServerInterceptor(pool)), grpc.ChainStreamInterceptor(StreamServerInterceptor(pool)))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer(append(opts, grpc.WaitForHandlers(true))...)
	pb.RegisterTestServiceServer(server, service{work: work})
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// dial returns a connection, under pool unless that is nil.
func dial(t *testing.T, pool *workpool.Pool, address string, opts ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	if pool != nil {
		opts = append(opts, grpc.WithUnaryInterceptor(UnaryClientInterceptor(pool)), grpc.WithStreamInterceptor(StreamClientInterceptor(pool)))
	}
	conn, err := grpc.NewClient(address, append(opts, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// A side returns a connection to a server that does work, with pool at one end.
type side func(pool *workpool.Pool, work func(context.Context) error) *grpc.ClientConn

func onBothSides(t *testing.T, test func(*testing.T, side, call)) {
	forEachCall(t, func(t *testing.T, c call) {
		t.Run("server", func(t *testing.T) {
			test(t, func(pool *workpool.Pool, work func(context.Context) error) *grpc.ClientConn {
				return dial(t, nil, listen(t, pool, work))
			}, c)
		})
		t.Run("client", func(t *testing.T) {
			test(t, func(pool *workpool.Pool, work func(context.Context) error) *grpc.ClientConn {
				return dial(t, pool, listen(t, nil, work))
			}, c)
		})
	})
}

func kindOf(outcome error) string {
	switch after, throttled := workpool.IsThrottled(outcome); {
	case outcome == nil:
		return "success"
	case throttled:
		return fmt.Sprint("throttled ", after)
	case workpool.IsPermanent(outcome):
		return "permanent"
	}
	return "failure"
}

// expectTold checks all that pool has been told, by counts that Stats does not show.
func expectTold(t *testing.T, pool *workpool.Pool, want told) {
	t.Helper()
	awaitRest(t, pool)
	s := open(pool).Engine.Snapshot()
	if got := (told{s.Completed - s.Failed, s.Failed - s.Throttled - s.Permanent, s.Throttled, s.Permanent}); got != want {
		t.Errorf("the pool was told %+v, want %+v", got, want)
	}
}

type told struct{ success, failure, throttled, permanent uint64 }
