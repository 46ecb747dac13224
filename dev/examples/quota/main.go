// Quota sends texts of very uneven length to an API that counts both requests and tokens,
// as those of language models do. It serves that API itself, on loopback.
//
// Usage:
//
//	quota [-jobs n] [-requests n] [-tokens n]
//
// The quotas are by the second. Beyond either, the API answers 429.
//
// It shows [workpool.WithRateLimit] and [workpool.WithCostRate] together: a job waits in
// the queue until both quotas allow it, so the client uses nearly all of the scarcer one,
// and is not refused.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
)

func main() {
	jobs := flag.Int("jobs", 500, "how many texts to send")
	var q quota
	flag.IntVar(&q.requests, "requests", 200, "the quota of requests a second")
	flag.IntVar(&q.tokens, "tokens", 20_000, "the quota of tokens a second")
	flag.Parse()
	if flag.NArg() > 0 || min(*jobs, q.requests, q.tokens) < 1 || *jobs > maxJobs {
		fmt.Fprintln(os.Stderr, "usage: quota [-jobs n] [-requests n] [-tokens n]; each is at least 1, and jobs at most", maxJobs)
		os.Exit(2)
	}
	if err := run(q, *jobs); err != nil {
		fmt.Fprintln(os.Stderr, "quota:", err)
		os.Exit(1)
	}
}

const maxJobs = 100_000

func run(q quota, jobs int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	server := httptest.NewServer(newAPI(q))
	defer server.Close()
	r, err := client{server.Client(), server.URL, q}.sendAll(ctx, samples(jobs))
	if err == nil {
		fmt.Println(r)
	}
	return err
}

// samples returns n texts of 10 to 1,000 tokens.
func samples(n int) []string {
	random, texts := rand.New(rand.NewPCG(1, 1)), make([]string, n)
	for i := range texts {
		texts[i] = strings.Repeat("word ", int(10*math.Pow(100, random.Float64())))
	}
	return texts
}
