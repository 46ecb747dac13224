// Package httpload reads what an HTTP response says of its server's load. Package poolhttp and the sweep command
// share it.
package httpload

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// statusOverloaded is not registered, but several APIs answer with it.
const statusOverloaded = 529

// Throttled reports whether resp is a refusal by a server that wants less load, and the delay that it names.
func Throttled(resp *http.Response) (delay time.Duration, ok bool) {
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable, code == statusOverloaded:
		delay, _ = Delay(resp.Header)
		return delay, true
	case code == http.StatusForbidden, code >= http.StatusInternalServerError:
		return Delay(resp.Header)
	}
	return 0, false
}

// Delay returns the delay that a response's header asks for, and whether it names any.
func Delay(h http.Header) (time.Duration, bool) {
	for _, name := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if ms, ok := number(h.Get(name)); ok {
			return duration(ms, time.Millisecond), true
		}
	}
	after := h.Get("Retry-After")
	if seconds, ok := number(after); ok {
		return duration(seconds, time.Second), true
	}
	if d, ok := untilDate(h, after); ok {
		return d, true
	}
	for _, prefix := range []string{"X-Ratelimit-", "X-Rate-Limit-", "Ratelimit-"} {
		// Servers send these with every response. The reset matters only once the quota is spent.
		if remaining, _ := number(h.Get(prefix + "Remaining")); remaining > 0 {
			continue
		}
		if d, ok := untilReset(h, h.Get(prefix+"Reset")); ok {
			return d, true
		}
	}
	return 0, false
}

// untilReset reads a value that some servers give in seconds from now, some in seconds or milliseconds since
// 1970, and some as a date. Its size tells the first three apart.
func untilReset(h http.Header, value string) (time.Duration, bool) {
	const threeYears = 1e8
	n, ok := number(value)
	switch {
	case !ok:
		return untilDate(h, value)
	case n < threeYears:
		return duration(n, time.Second), true
	case n < 1000*threeYears:
		n *= 1000
	}
	return duration(n-float64(now(h).UnixMilli()), time.Millisecond), true
}

func untilDate(h http.Header, value string) (time.Duration, bool) {
	if value == "" {
		return 0, false
	}
	// HTTP's own three forms, and then those that date libraries lead servers to send.
	for _, layout := range []string{http.TimeFormat, time.RFC850, time.ANSIC, "Mon, 02 Jan 2006 15:04:05 UTC", time.RFC1123Z, time.RFC3339} {
		if date, err := time.Parse(layout, value); err == nil {
			return max(date.Sub(now(h)), 0), true
		}
	}
	return 0, false
}

// now returns the time by the server's clock, if it has told it.
func now(h http.Header) time.Time {
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}

// number reads a decimal that has no sign and no exponent.
func number(value string) (float64, bool) {
	if value == "" || strings.TrimLeft(value, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(value, 64)
	return n, err == nil || math.IsInf(n, 1)
}

// duration returns n units, or as near as a delay can be.
func duration(n float64, unit time.Duration) time.Duration {
	const longest = math.MaxInt64 / time.Second * time.Second
	if n *= float64(unit); n < float64(longest) {
		return time.Duration(math.Round(max(n, 0)))
	}
	return longest
}
