package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// requestTimeout bounds the wait for one answer.
	requestTimeout = 5 * time.Second

	// outageLimit is how long a request is repeated while the servers do not
	// answer. It is well inside idWindow, so a repeated publish is stored once.
	outageLimit = time.Minute
)

// JetStream's error codes that nats.go has no name for.
const (
	codeNoPeers         jetstream.ErrorCode = 10005
	codeUnavailable     jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeInvalidConfig   jetstream.ErrorCode = 10052
	codeNotClustered    jetstream.ErrorCode = 10074
	codeNeedsMaxBytes   jetstream.ErrorCode = 10113
	codeStoreFailed     jetstream.ErrorCode = 10077
	codeStreamOffline   jetstream.ErrorCode = 10118
	codeConsumerOffline jetstream.ErrorCode = 10119
	codeIDInFlight      jetstream.ErrorCode = 10158
	codeSubjectInFlight jetstream.ErrorCode = 10164
	codeTooManyRequests jetstream.ErrorCode = 10167
)

var errNoLeader = errors.New("the servers have no leader for it")

// withRetry makes a request, and repeats it through an election or a reconnection.
// The request must be safe to repeat.
func withRetry[R any](ctx context.Context, request func(context.Context) (R, error)) (R, error) {
	start := time.Now()
	var reason error // the last that the servers gave, which says more than a time-out
	for n := 0; ; n++ {
		// Servers with no leader drop requests, so the first waits are short.
		bounded, cancel := context.WithTimeout(ctx, min(time.Second+time.Since(start), requestTimeout))
		answer, err := request(bounded)
		cancel()
		if err == nil || !transient(err) && ctx.Err() == nil {
			return answer, err
		}
		if codeOf(err) != 0 {
			reason = err
		}
		switch err = cmp.Or(reason, err); {
		case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || !transient(err)):
			return answer, err
		case time.Since(start) > outageLimit:
			if reason != nil {
				return answer, fmt.Errorf("the servers have refused for %v: %w", outageLimit, reason)
			}
			// Not wrapped: a time-out would pass for the caller's own deadline.
			return answer, fmt.Errorf("no answer from the servers in %v: %s", outageLimit, err.Error())
		}
		if stop := polling.sleep(ctx, n); stop != nil {
			return answer, fmt.Errorf("%w, after: %w", stop, err)
		}
	}
}

// codeOf returns the code of the servers' refusal, or 0 if err is not one.
func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// transient reports whether err may pass once the servers have recovered.
func transient(err error) bool {
	switch codeOf(err) {
	case codeNoPeers, codeUnavailable, codeNotLeader, codeStreamOffline, codeConsumerOffline, codeIDInFlight, codeTooManyRequests:
		return true
	}
	for _, passing := range []error{
		context.DeadlineExceeded, errNoLeader, jetstream.ErrNoStreamResponse,
		nats.ErrNoResponders, nats.ErrDisconnected, nats.ErrReconnectBufExceeded,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}

// isFull reports whether a stream refused a message for want of room. The code
// covers every failure to store, so only the text can tell.
func isFull(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == codeStoreFailed &&
		(refusal.Description == "maximum messages exceeded" || refusal.Description == "maximum bytes exceeded")
}

// isConflict reports whether a publish was refused because its subject had been written to.
func isConflict(err error) bool {
	code := codeOf(err)
	return code == jetstream.JSErrCodeStreamWrongLastSequence || code == codeSubjectInFlight
}
