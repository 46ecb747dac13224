// Package poolhttp puts HTTP servers and clients under the limit of a [workpool] pool.
//
// [Handler] bounds the requests that a server works on, and [Transport] those that a client has in
// flight. [ByHost] gives each host a pool of its own. Each request holds a place, and stays on its own
// goroutine. So the pool's options decide the policy: [workpool.WithQueue] and [workpool.WithMaxWait]
// shed overload, [workpool.WithAutoTune] finds the limit, and a key's pool gives each tenant its own.
package poolhttp
