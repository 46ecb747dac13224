package poolhttp

import (
	"net/http"
	"time"

	"github.com/workpool/workpool/internal/httpload"
)

// RetryAfter returns the delay that resp asks for, or 0 if it names none. It is for a function that a
// pool retries, to pass to [workpool.Throttled]. The first of these headers that is valid counts:
//
//   - Retry-After-Ms or X-Ms-Retry-After-Ms, in milliseconds.
//   - Retry-After, as a date or in seconds, which may have a fraction.
//   - X-RateLimit-Reset, X-Rate-Limit-Reset or RateLimit-Reset, as a date, a Unix time or seconds from
//     now. It is ignored if the matching Remaining header is above 0.
//
// A date or a Unix time is measured from the response's own Date, if it has one, so the two machines'
// clocks need not agree.
func RetryAfter(resp *http.Response) time.Duration {
	delay, _ := httpload.Delay(resp.Header)
	return delay
}
