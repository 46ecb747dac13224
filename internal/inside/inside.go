// Package inside lets packages poolhttp, poolgrpc and pooldebug reach more of a pool than programs can.
package inside

import (
	"context"

	"github.com/workpool/workpool/internal/observe"
)

// A Pool is the inside of a pool of any type.
type Pool struct {
	Engine Engine
	Log    *observe.Log // a key has that of its pool
}

// An Engine is a pool as package engine has it.
type Engine interface {
	Serve(ctx context.Context, request *observe.Request, waits func(), run func(context.Context), outcome func() error) error
	Acquire(ctx context.Context, purpose *observe.Request) (done func(error), err error)
	Snapshot() observe.Snapshot
	Watch() []observe.Window
	Watched() bool
	Alias(alias string)
}

// Open returns the inside of a *workpool.Of, or the zero Pool for nil and anything else. That package sets it, since only it can see in.
var Open func(pool any) Pool
