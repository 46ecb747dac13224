package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

type sender struct {
	receiver *url.URL
	client   *http.Client
}

func newSender(receiver *url.URL) sender {
	// Following a redirect would turn the POST into a GET, and report it delivered.
	return sender{receiver, &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// deliver is the handler. A hook may arrive twice, so the receiver gets its id.
func (s sender) deliver(ctx context.Context, h hook) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.receiver.JoinPath(h.Topic).String(), bytes.NewReader(h.Body))
	if err != nil {
		return workpool.Permanent(err)
	}
	task, _ := cluster.Current(ctx)
	req.Header.Set("Content-Type", task.Headers["Content-Type"])
	req.Header.Set("Webhook-Id", task.ID)
	req.Header.Set("Webhook-Submitted", task.Submitted.UTC().Format(time.RFC3339))
	req.Header.Set("Webhook-Attempt", strconv.Itoa(workpool.Attempt(ctx)))
	propagator.Inject(ctx, propagation.HeaderCarrier(req.Header))

	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection is used again

	err = fmt.Errorf("the receiver answered %s", resp.Status)
	switch code := resp.StatusCode; {
	case code < 300:
		return nil
	case code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable:
		return workpool.Throttled(err, retryAfter(resp.Header.Get("Retry-After")))
	case code < 500 && code != http.StatusRequestTimeout:
		return workpool.Permanent(err)
	}
	return err
}

func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // 0 if it is absent
	return time.Duration(seconds) * time.Second
}
