package poolgrpc

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/edge"
	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/observe"
)

// UnaryClientInterceptor makes each unary call under a permit of pool. It panics if pool is nil.
//
// A call waits its turn, for as long as its context and [workpool.WithMaxWait] allow. If it gets no
// permit it is not sent. Its error then has a status, and wraps the pool's error too.
//
// One permit covers all the attempts that the connection's retry policy makes, and the pool is told of the last.
func UnaryClientInterceptor[T any](pool *workpool.Of[T]) grpc.UnaryClientInterceptor {
	engine := open(pool).Engine
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if exempt(method) {
			return invoke(ctx, method, req, reply, conn, opts...)
		}
		done, err := engine.Acquire(ctx, outgoing(engine, conn, method, observe.AwaitsResponse))
		if err != nil {
			return refusedError{err}
		}
		outcome := edge.ErrPanicked
		defer func() { done(outcome) }()
		var trailer metadata.MD
		err = invoke(ctx, method, req, reply, conn, append(slices.Clip(opts), grpc.Trailer(&trailer))...)
		outcome = classify(err, trailer)
		return err
	}
}

// StreamClientInterceptor is [UnaryClientInterceptor] for streams. Each holds its permit until its end has
// been received, its context ends or its connection is closed.
//
// A stream that is dropped before any of those frees its permit when it is collected, which may take
// minutes, and the pool's error handler is told. The stream itself stays open.
func StreamClientInterceptor[T any](pool *workpool.Of[T]) grpc.StreamClientInterceptor {
	opened := open(pool)
	engine, report := opened.Engine, opened.Log.Report
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, start grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if exempt(method) {
			return start(ctx, desc, conn, method, opts...)
		}
		request := outgoing(engine, conn, method, observe.AwaitsStream)
		done, err := engine.Acquire(ctx, request)
		if err != nil {
			return nil, refusedError{err}
		}
		p, outcome := &permit{done: done}, edge.ErrPanicked
		defer func() {
			if outcome != nil {
				p.end(outcome)
			}
		}()
		var trailer metadata.MD // which gRPC sets before it calls the function
		finished := grpc.OnFinish(func(err error) { p.end(classify(err, trailer)) })
		stream, err := start(ctx, desc, conn, method, append(slices.Clip(opts), grpc.Trailer(&trailer), finished)...)
		if outcome = Classify(err); err != nil {
			return nil, err
		}
		request.Answered()
		s := &clientStream{ClientStream: stream, permit: p, oneReply: !desc.ServerStreams}
		s.cleanup = edge.WhenCollected(s, func() {
			dropped := fmt.Errorf("workpool/poolgrpc: a stream of %s was neither read to its end nor cancelled, and held its place until it was collected", method)
			if p.end(workpool.Permanent(dropped)) {
				report(dropped)
			}
		})
		return s, nil
	}
}

// outgoing describes a call, if its pool is watched. Of the target it keeps only the endpoint.
func outgoing(pool inside.Engine, conn *grpc.ClientConn, method string, stage observe.Stage) *observe.Request {
	if !pool.Watched() {
		return nil
	}
	var host string
	if conn != nil {
		host, _, _ = strings.Cut(conn.Target(), "?")
		host = host[strings.LastIndexAny(host, "/@")+1:]
	}
	request := edge.NewRequest("gRPC", host, method)
	request.Enter(stage)
	return request
}

// A permit is that of a stream.
type permit struct {
	done func(error)

	// A task that lent its place for the stream has it back when done returns. Once makes the task wait for
	// that, even if one of gRPC's goroutines calls done.
	once sync.Once
}

// end reports whether it was the first call.
func (p *permit) end(outcome error) (first bool) {
	p.once.Do(func() {
		first = true
		p.done(outcome)
	})
	return first
}

// A clientStream is a stream as its caller has it. Nothing else may refer to it, so that it is collected when the
// caller drops it.
type clientStream struct {
	grpc.ClientStream
	permit   *permit
	oneReply bool
	cleanup  runtime.Cleanup
}

func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	switch {
	case err == nil && !s.oneReply:
		return nil
	case err == nil, err == io.EOF: //nolint:errorlint // gRPC never wraps it
		s.permit.end(nil)
	default:
		s.permit.end(classify(err, s.Trailer()))
	}
	s.cleanup.Stop()
	return err
}
