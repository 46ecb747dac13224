package poolhttp

import (
	"net/http"

	"github.com/workpool/workpool"
)

// Handler returns a handler that runs next under a permit of pool. It panics if either is nil.
//
// A request waits its turn, for as long as its context and [workpool.WithMaxWait] allow. If it gets no
// permit, because of those or because the pool is closed, the answer is 503 with "Retry-After: 1".
// An HTTP/1 server sees that a client has left only once the request's body has been read, so a
// request with a body may still run after that: WithMaxWait bounds for how long.
//
// Next gets the server's own ResponseWriter and Request, so flushing, hijacking and panics work as
// they do without Handler. The permit is held until next returns: route event streams and WebSockets
// around it, unless the limit is meant for them. The pool counts a request as failed if next panics,
// or if the request's context has ended by then. It does not see the status.
//
// Next must not wait for other work on the same pool, which could deadlock it; use a second pool.
//
// Handler is cheap enough to call for each request, as with the pool from [workpool.Keyed.For].
func Handler[T any](pool *workpool.Of[T], next http.Handler) http.Handler {
	switch {
	case pool == nil:
		panic("workpool/poolhttp: pool is nil")
	case next == nil:
		panic("workpool/poolhttp: handler is nil")
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		done, err := pool.Acquire(r.Context())
		if err != nil {
			// An ended context is answered too. Its client may still be there, and would take
			// silence for 200.
			w.Header().Set("Retry-After", "1")
			http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
			return
		}
		outcome := errPanicked
		defer func() { done(outcome) }()
		next.ServeHTTP(w, r)
		outcome = r.Context().Err()
	})
}
