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
			{"2.0", "", 2 * time.Second},
			{"0.25", "", 250 * time.Millisecond},
			{"NaN", "", 0},
			{"Inf", "", 0},
			{"1e9", "", 0},
			{"1.2.3", "", 0},
			{"010", "", 10 * time.Second},
			{"9999999999999", "", longest},
			{"99999999999999999999999", "", longest},
			{"Sun, 06 Nov 1994 08:49:42 GMT", then, 5 * time.Second},
			{"Sunday, 06-Nov-94 08:49:42 GMT", then, 5 * time.Second},
			{"Sun, 06 Nov 1994 08:49:42 UTC", then, 5 * time.Second},
			{"Sun, 06 Nov 1994 09:49:42 +0100", then, 5 * time.Second},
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

func TestRetryAfterReadsTheHeadersOfCommonAPIs(t *testing.T) {
	const date = "Tue, 14 Nov 2023 22:13:20 GMT" // 1,700,000,000
	for _, c := range []struct {
		header []string
		want   time.Duration
	}{
		{[]string{"Retry-After-Ms", "1500", "Retry-After", "2"}, 1500 * time.Millisecond},
		{[]string{"Retry-After-Ms", "soon", "Retry-After", "2"}, 2 * time.Second},
		{[]string{"Retry-After-Ms", "soon", "x-ms-retry-after-ms", "20"}, 20 * time.Millisecond},
		{[]string{"x-ms-retry-after-ms", "20"}, 20 * time.Millisecond},
		{[]string{"X-RateLimit-Reset", "1700000060", "X-RateLimit-Remaining", "0"}, time.Minute},
		{[]string{"X-RateLimit-Reset", "1700000060", "X-RateLimit-Remaining", "4999"}, 0},
		{[]string{"X-RateLimit-Reset", "1700000060", "Retry-After", "2"}, 2 * time.Second},
		{[]string{"X-RateLimit-Reset", "1700000001.5"}, 1500 * time.Millisecond},
		{[]string{"X-RateLimit-Reset", "1700000060000"}, time.Minute},
		{[]string{"X-RateLimit-Reset", "1699999999"}, 0},
		{[]string{"X-RateLimit-Reset", "2023-11-14T22:14:20Z"}, time.Minute},
		{[]string{"X-Rate-Limit-Reset", "1700000060"}, time.Minute},
		{[]string{"RateLimit-Reset", "30"}, 30 * time.Second},
	} {
		resp := &http.Response{Header: http.Header{"Date": {date}}}
		for i := 0; i < len(c.header); i += 2 {
			resp.Header.Set(c.header[i], c.header[i+1])
		}
		if got := RetryAfter(resp); got != c.want {
			t.Errorf("%q: got %v, want %v", c.header, got, c.want)
		}
	}
}
