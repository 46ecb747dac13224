// Package poolgrpc puts gRPC servers and clients under the limit of a [workpool] pool.
//
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(poolgrpc.UnaryServerInterceptor(pool)),
//		grpc.ChainStreamInterceptor(poolgrpc.StreamServerInterceptor(pool)))
//
// Each call holds a place, and stays on its own goroutine. So the pool's options decide the policy:
// [workpool.WithQueue] and [workpool.WithMaxWait] shed overload, and [workpool.WithAutoTune] finds the
// limit. The interceptors retry nothing, and pass on every status as it came. They tell the pool what it
// says of load, as [Classify] does.
//
// A call that cannot start gets the status that gRPC itself would give:
//
//   - ResourceExhausted if it is shed.
//   - Unavailable if the pool is closed.
//   - DeadlineExceeded or Canceled if its context ends first.
//   - FailedPrecondition if the pool could never meet its cost. A server's pool tells its error handler why.
//
// The standard health service is exempt, so that a busy server is not taken for a dead one. A stream
// holds its place for as long as it is open: give those that last a pool of their own, or none. An
// interceptor is cheap enough to make for each call, so one of your own can choose the pool, as from
// [workpool.Keyed.For].
package poolgrpc

import (
	"strings"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/inside"
)

func exempt(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

func open[T any](pool *workpool.Of[T]) inside.Pool {
	if pool == nil {
		panic("workpool/poolgrpc: pool is nil")
	}
	return inside.Open(pool)
}
