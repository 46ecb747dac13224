package poolgrpc_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolgrpc"
)

func must[V any](v V, err error) V {
	if err != nil {
		log.Panic(err)
	}
	return v
}

type service struct {
	pb.UnimplementedTestServiceServer
}

func (service) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return new(pb.Empty), nil }

// connect runs server on loopback, and returns a client of it.
func connect(server *grpc.Server, opts ...grpc.DialOption) (client pb.TestServiceClient, stop func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	pb.RegisterTestServiceServer(server, service{})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	conn := must(grpc.NewClient(listener.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
	return pb.NewTestServiceClient(conn), func() {
		conn.Close()
		server.Stop()
	}
}

func Example_server() {
	pool := must(workpool.New(1, workpool.WithQueue(0)))
	defer pool.Close()
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(poolgrpc.UnaryServerInterceptor(pool)),
		grpc.ChainStreamInterceptor(poolgrpc.StreamServerInterceptor(pool)))
	client, stop := connect(server)
	defer stop()

	ctx := context.Background()
	_, err := client.EmptyCall(ctx, new(pb.Empty))
	fmt.Println(status.Code(err))

	done := must(pool.Acquire(ctx)) // the only place
	defer done(nil)
	_, err = client.EmptyCall(ctx, new(pb.Empty))
	fmt.Println(status.Code(err))
	// Output:
	// OK
	// ResourceExhausted
}

func Example_client() {
	pool := must(workpool.New(256, workpool.WithAutoTune()))
	defer pool.Close()
	client, stop := connect(grpc.NewServer(),
		grpc.WithChainUnaryInterceptor(poolgrpc.UnaryClientInterceptor(pool)),
		grpc.WithChainStreamInterceptor(poolgrpc.StreamClientInterceptor(pool)))
	defer stop()

	_, err := client.EmptyCall(context.Background(), new(pb.Empty))
	fmt.Println(status.Code(err), "- completed:", pool.Stats().Completed)
	// Output: OK - completed: 1
}

func ExampleClassify() {
	pool := must(workpool.New(8, workpool.WithRetry(3, time.Millisecond, time.Second)))
	defer pool.Close()

	for _, code := range []codes.Code{codes.NotFound, codes.ResourceExhausted} {
		attempts := 0
		err := workpool.Do(context.Background(), pool, func(context.Context) error {
			attempts++
			return poolgrpc.Classify(status.Error(code, "as from a client's call"))
		})
		fmt.Println(status.Code(err), attempts)
	}
	// Output:
	// NotFound 1
	// ResourceExhausted 3
}
