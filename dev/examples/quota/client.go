package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

type client struct {
	http  *http.Client
	url   string
	quota quota
}

// A report is how a run went.
type report struct {
	jobs, tokens int
	took         time.Duration
	stats        workpool.Stats
}

func (r report) String() string {
	return fmt.Sprintf("%d jobs of %d tokens in %v, %d refused; the median job waited %v and ran %v", r.jobs, r.tokens,
		r.took.Round(time.Millisecond), r.stats.Throttled,
		r.stats.Timing.Wait.P50.Round(time.Millisecond), r.stats.Timing.Run.P50.Round(time.Millisecond))
}

// limiter keeps to a quota. Its burst is below the API's, since requests may bunch up on their way.
func limiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), max(perSecond*3/4, 1))
}

func (c client) sendAll(ctx context.Context, texts []string) (report, error) {
	pool, err := workpool.New(64,
		workpool.WithRateLimit(limiter(c.quota.requests)),
		workpool.WithCostRate(limiter(c.quota.tokens)),
		workpool.WithRetry(5, time.Second, time.Minute), workpool.WithTiming())
	if err != nil {
		return report{}, err
	}
	defer pool.Close()
	began := time.Now()
	counts, err := workpool.MapSlice(ctx, pool, texts, c.send, workpool.WithItemCost(countTokens))

	r := report{jobs: len(counts), took: time.Since(began), stats: pool.Stats()}
	for _, n := range counts {
		r.tokens += n
	}
	return r, err
}

// send makes one attempt, and returns the tokens that the API has counted.
func (c client) send(ctx context.Context, text string) (tokens int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(text))
	if err != nil {
		return 0, workpool.Permanent(err)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		_, err = fmt.Fscan(resp.Body, &tokens)
		return tokens, err
	case http.StatusTooManyRequests: // another client may share the quota
		return 0, workpool.Throttled(errors.New(resp.Status), poolhttp.RetryAfter(resp))
	}
	return 0, workpool.Permanent(errors.New(resp.Status))
}
