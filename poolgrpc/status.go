package poolgrpc

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/edge"
)

// pushbackKey is the trailer in which a server names a delay for gRPC's own retries.
const pushbackKey = "grpc-retry-pushback-ms"

// Classify marks the error of a call for what its status says of load. It is for a function that a pool
// retries or tunes itself by, to return. The result has the status of err, and is nil if that is nil.
//
//   - ResourceExhausted is [workpool.Throttled], with the delay in its RetryInfo. So is Unavailable, if
//     it names a delay. The client interceptors read the trailer grpc-retry-pushback-ms too.
//   - DeadlineExceeded is a time-out, which lowers a tuned limit.
//   - Unavailable, Aborted, Internal and Unknown are plain failures, which load may cause.
//   - The other codes, such as NotFound and Canceled, say nothing of load, and are [workpool.Permanent].
//     So is the ResourceExhausted that gRPC gives a message that is too large.
//
// An error that has no status, or has been marked already, is returned as it is.
func Classify(err error) error { return classify(err, nil) }

func classify(err error, trailer metadata.MD) error {
	if _, throttled := workpool.IsThrottled(err); err == nil || throttled || workpool.IsPermanent(err) {
		return err
	}
	s := status.Convert(err)
	delay, named := delayOf(s, trailer)
	switch s.Code() {
	case codes.ResourceExhausted:
		if named || !tooLarge(s) {
			return workpool.Throttled(err, delay)
		}
	case codes.Unavailable:
		if named {
			return workpool.Throttled(err, delay)
		}
		return err
	case codes.DeadlineExceeded:
		return timeOut{err}
	case codes.Aborted, codes.Internal, codes.Unknown:
		return err
	}
	return workpool.Permanent(err)
}

// A timeOut is an error that a pool takes for one, as it does those of package net.
type timeOut struct{ error }

func (timeOut) Timeout() bool   { return true }
func (t timeOut) Unwrap() error { return t.error }

// tooLarge goes by the words of grpc-go and of gRPC's C core, since they give no other sign.
func tooLarge(s *status.Status) bool {
	return strings.Contains(s.Message(), " larger than max") || strings.Contains(s.Message(), "message too large")
}

func delayOf(s *status.Status, trailer metadata.MD) (delay time.Duration, named bool) {
	if values := trailer.Get(pushbackKey); len(values) == 1 {
		if ms, err := strconv.ParseInt(values[0], 10, 64); err == nil && ms >= 0 {
			return time.Duration(min(ms, int64(math.MaxInt64/time.Millisecond))) * time.Millisecond, true
		}
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok && info.GetRetryDelay() != nil {
			return info.GetRetryDelay().AsDuration(), true
		}
	}
	return 0, false
}

// refusal returns the status of a call that a pool would not start, because of err. Its message is fixed, since it
// may go to a stranger.
func refusal(err error) *status.Status {
	switch {
	case errors.Is(err, workpool.ErrFull):
		return status.New(codes.ResourceExhausted, "too many calls are waiting")
	case errors.Is(err, workpool.ErrClosed):
		return status.New(codes.Unavailable, "shutting down")
	case errors.Is(err, context.DeadlineExceeded):
		return status.New(codes.DeadlineExceeded, "the call could not start before its deadline")
	case errors.Is(err, context.Canceled):
		return status.New(codes.Canceled, "the call was cancelled before it started")
	case edge.TooCostly(err):
		return status.New(codes.FailedPrecondition, "the call costs more than could ever be met")
	}
	return status.New(codes.Aborted, "the call could not start")
}

// A refusedError is a pool's error with a status, for a caller in the same process.
type refusedError struct{ err error }

func (e refusedError) Error() string { return e.GRPCStatus().Err().Error() }
func (e refusedError) Unwrap() error { return e.err }
func (e refusedError) GRPCStatus() *status.Status {
	return status.New(refusal(e.err).Code(), e.err.Error())
}
