// Package poolhttp puts HTTP servers and clients under the limit of a [workpool] pool.
//
// [Handler] bounds the requests that a server works on, and [Transport] those that a client has in
// flight. Each request holds a permit, as from [workpool.Of.Acquire], and stays on its own goroutine.
// So the pool's options decide the policy: [workpool.WithMaxWait] sheds overload,
// [workpool.WithAutoTune] finds the limit, and a key's pool gives each tenant or host its own.
package poolhttp

import "errors"

// errPanicked is the outcome of a request whose goroutine panicked or called Goexit.
var errPanicked = errors.New("workpool/poolhttp: request panicked")
