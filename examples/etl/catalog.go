package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/poolhttp"
)

// A catalog is a client of the service that knows prices.
type catalog struct {
	url    string
	client *http.Client
}

func newCatalog(url string) *catalog {
	// By default only two idle connections are kept, and the rest would be dialled again and again.
	return &catalog{url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: ceiling}, Timeout: 10 * time.Second}}
}

// price fills in the price of o. Its error tells the pool whether to try again, and when.
func (c *catalog) price(ctx context.Context, o order) (order, error) {
	err := c.get(ctx, "/price?sku="+url.QueryEscape(o.SKU), &o.UnitCents)
	if err != nil {
		err = fmt.Errorf("line %d: sku %q: %w", o.line, o.SKU, err)
	}
	return o, err
}

func (c *catalog) get(ctx context.Context, path string, cents *int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		return workpool.Permanent(err)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body) // a refusal's too, or its connection is not used again
	switch code := resp.StatusCode; {
	case err != nil:
		return err
	case code == http.StatusOK:
		return json.Unmarshal(body, cents)
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable:
		return workpool.Throttled(errors.New(resp.Status), min(poolhttp.RetryAfter(resp), time.Minute))
	case code < http.StatusInternalServerError:
		return workpool.Permanent(errors.New(resp.Status))
	}
	return errors.New(resp.Status)
}
