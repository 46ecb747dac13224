package poolhttp

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/edge"
	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/observe"
)

// Handler returns a handler that runs next as a task of pool, on the server's own goroutine. It panics
// if either is nil.
//
// A request waits its turn, for as long as its context and [workpool.WithMaxWait] allow. If it cannot
// start because of those, or because the pool is closed or has no room, the answer is 503. Its
// Retry-After is about how long the backlog will take, from a second to five minutes, unless that
// header has been set already. A request whose cost the pool could never meet is answered with 413, and
// the pool's error handler is told why.
//
// The body of a request that waits is read ahead into memory. Over HTTP/2 it would otherwise stall the
// other uploads of its connection, and over HTTP/1 it would hide that its client has left. All waiting
// bodies in the process take at most 64 MiB. Beyond that an HTTP/2 request is refused. An HTTP/1 request
// goes on waiting, and may then run though its client has left. So does one that is over a MiB, expects
// "100 Continue", or has a body of unknown length that middleware has wrapped.
//
// Next gets the server's own ResponseWriter, so flushing, hijacking and panics work as they do without
// Handler, except that it must read a request's body to its end before it hijacks. Its request's context
// is a task's: with that it may wait for other work on the same pool, if that is from [workpool.New], and
// [workpool.Of.Stop] cancels it. If next then returns with no answer, the status is 503. The place is held
// until next returns: route event streams and WebSockets around it, unless the limit is meant for them.
//
// A request is never retried. It counts as failed if next panics, or if its context has ended by then.
// If its client has left, that failure is [workpool.Permanent]. The pool does not see the status.
//
// Handler is cheap enough to call for each request, as with the pool from [workpool.Keyed.For].
func Handler[T any](pool *workpool.Of[T], next http.Handler) http.Handler {
	switch {
	case pool == nil:
		panic("workpool/poolhttp: pool is nil")
	case next == nil:
		panic("workpool/poolhttp: handler is nil")
	}
	return &handler{edge.NewGate(inside.Open(pool)), next}
}

type handler struct {
	gate edge.Gate
	next http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, inner := r.Context(), *r // copied now, since reading the body may set r.Trailer
	var ahead *readAhead
	var waits func()
	if worthReadingAhead(r) {
		var giveUp context.CancelFunc
		ctx, giveUp = context.WithCancel(ctx)
		defer giveUp()
		waits = func() { ahead = startReadAhead(r, giveUp) }
		defer func() { ahead.discard() }()
	}
	var request *observe.Request
	if h.gate.Watched() {
		request = newRequest(r, r.Host)
	}
	served := false
	err := h.gate.Serve(ctx, request, waits, func(ctx context.Context) error {
		if ahead != nil {
			ahead.stop(ctx)
			inner.Body, inner.Trailer = ahead, ahead.trailer
		}
		if ctx.Err() == nil {
			served = true
			h.serveCopy(w, r, inner.WithContext(ctx))
			if edge.Stopped(ctx) {
				// Next may take its client for gone, and silence would be 200. A status that it has sent stays.
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
		return edge.Failure(ctx, ctx.Err())
	})
	if served {
		return
	}
	if ahead != nil {
		ahead.abandon()
	}
	// An ended context is answered too. Its client may still be there, and would take silence for 200.
	h.refuse(w, err)
}

// serveCopy passes inner to next, and leaves on r what those above look for there afterwards. The server removes
// the files of a form, and middleware names a request by its pattern.
func (h *handler) serveCopy(w http.ResponseWriter, r, inner *http.Request) {
	defer func() {
		if inner.MultipartForm != r.MultipartForm {
			r.MultipartForm = inner.MultipartForm
		}
		if inner.Pattern != r.Pattern {
			r.Pattern = inner.Pattern
		}
	}()
	h.next.ServeHTTP(w, inner)
}

func (h *handler) refuse(w http.ResponseWriter, reason error) {
	if edge.TooCostly(reason) {
		http.Error(w, http.StatusText(http.StatusRequestEntityTooLarge), http.StatusRequestEntityTooLarge)
		return
	}
	if w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", strconv.Itoa(int(max(math.Round(h.gate.Backlog().Seconds()), 1))))
	}
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}
