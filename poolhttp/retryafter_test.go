package poolhttp

import (
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetryAfterReadsSecondsAndEachFormOfDate(t *testing.T) {
	const then = "Sun, 06 Nov 1994 08:49:37 GMT"
	const longest = math.MaxInt64 / time.Second * time.Second
	synctest.Test(t, func(t *testing.T) { // where it is the start of 2000
		for _, c := range []struct {
			value, date string
			want        time.Duration
		}{
			{"120", then, 2 * time.Minute},
			{"010", "", 10 * time.Second},
			{"9999999999999", "", longest},
			{"99999999999999999999999", "", longest},
			{"Sun, 06 Nov 1994 08:49:42 GMT", then, 5 * time.Second},
			{"Sunday, 06-Nov-94 08:49:42 GMT", then, 5 * time.Second},
			{"Sun Nov  6 08:49:42 1994", then, 5 * time.Second},
			{"Sat, 01 Jan 2000 00:01:00 GMT", "", time.Minute},
			{"Sat, 01 Jan 2000 00:01:00 GMT", "today", time.Minute},
			{then, "", 0},
			{"", then, 0},
			{"-1", then, 0},
			{"soon", then, 0},
		} {
			resp := &http.Response{Header: http.Header{"Retry-After": {c.value}, "Date": {c.date}}}
			if got := RetryAfter(resp); got != c.want {
				t.Errorf("%q at %q: got %v, want %v", c.value, c.date, got, c.want)
			}
		}
	})
}
