package poolgrpc

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/edge"
	"github.com/workpool/workpool/internal/observe"
)

// UnaryServerInterceptor runs each unary handler as a task of pool. It panics if pool is nil.
//
// A call waits its turn, for as long as its context and [workpool.WithMaxWait] allow, and is shed at once
// if the pool has no room. The status of a shed call says about how long the backlog will take, in a
// RetryInfo and in the trailer grpc-retry-pushback-ms, which a client's retry policy obeys.
//
// The handler's context is a task's: with that it may wait for other work on the same pool, if that is
// from [workpool.New], and [workpool.Of.Stop] cancels it. If the handler then returns that
// cancellation, the status is Unavailable. A panic frees the place, and goes on to the interceptors before
// this one. A call whose context has ended counts as failed, whatever it returns.
func UnaryServerInterceptor[T any](pool *workpool.Of[T]) grpc.UnaryServerInterceptor {
	gate := edge.NewGate(open(pool))
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
		if exempt(info.FullMethod) {
			return handler(ctx, req)
		}
		err = serve(ctx, gate, info.FullMethod, func(ctx context.Context) (err error) {
			resp, err = handler(ctx, req)
			return err
		})
		return resp, err
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. Each holds its place until its handler
// returns.
func StreamServerInterceptor[T any](pool *workpool.Of[T]) grpc.StreamServerInterceptor {
	gate := edge.NewGate(open(pool))
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		if exempt(info.FullMethod) {
			return handler(server, stream)
		}
		return serve(stream.Context(), gate, info.FullMethod, func(ctx context.Context) error {
			return handler(server, &serverStream{stream, ctx})
		})
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }

// serve returns the error of handle, or the status of a call that did not start.
func serve(ctx context.Context, gate edge.Gate, method string, handle func(context.Context) error) (err error) {
	var request *observe.Request
	if gate.Watched() {
		request = edge.NewRequest("gRPC", strings.Join(metadata.ValueFromIncomingContext(ctx, ":authority"), ""), method)
	}
	refused := gate.Serve(ctx, request, nil, func(ctx context.Context) error {
		err = handle(ctx)
		if edge.Stopped(ctx) && isCancellation(err) { // which the client would take for its own
			err = refusal(workpool.ErrClosed).Err()
		}
		return outcome(ctx, err)
	})
	if refused == nil {
		return err
	}
	s := refusal(refused)
	if s.Code() == codes.ResourceExhausted {
		delay := max(gate.Backlog().Round(time.Millisecond), time.Millisecond)
		// This fails only if the call has ended, or no server made ctx.
		_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, strconv.FormatInt(delay.Milliseconds(), 10)))
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)}); err == nil {
			s = detailed
		}
	}
	return s.Err()
}

func isCancellation(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, workpool.ErrClosed) || status.Code(err) == codes.Canceled
}

// nearDeadline allows for the network. A client whose deadline passes cancels its call, and that races with the
// server's own timer for the same deadline.
const nearDeadline = 20 * time.Millisecond

// outcome returns what to tell the pool of a handler that has returned err.
func outcome(ctx context.Context, err error) error {
	ended := ctx.Err()
	if ended == nil {
		return Classify(err)
	}
	if deadline, ok := ctx.Deadline(); errors.Is(ended, context.DeadlineExceeded) || ok && time.Until(deadline) < nearDeadline {
		return context.DeadlineExceeded
	}
	return workpool.Permanent(ended)
}
