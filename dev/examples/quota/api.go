package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// A quota is what the API allows in a second. It allows a second's worth at once.
type quota struct{ requests, tokens int }

func countTokens(text string) int64 { return int64(len(strings.Fields(text))) }

// newAPI returns a handler that answers with the number of tokens in the request's body.
func newAPI(q quota) http.Handler {
	requests, tokens := rate.NewLimiter(rate.Limit(q.requests), q.requests), rate.NewLimiter(rate.Limit(q.tokens), q.tokens)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		n := int(countTokens(string(text)))
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case !requests.Allow() || !tokens.AllowN(time.Now(), n):
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			time.Sleep(50 * time.Millisecond) // its work
			fmt.Fprint(w, n)
		}
	})
}
