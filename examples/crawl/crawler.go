package main

import (
	"context"
	"net/http"
	"net/url"
	"sync"

	"github.com/workpool/workpool"
)

type crawler struct {
	home      *url.URL
	transport *http.Transport
	group     *workpool.Group

	mu       sync.Mutex
	statuses map[string]int // 0 until the page has been fetched
}

// crawl returns the HTTP status of each URL on start's site that links lead to from
// there. The first request that gets no answer cancels the rest.
func crawl(ctx context.Context, pool *workpool.Pool, start string) (map[string]int, error) {
	home, err := url.Parse(start)
	if err != nil {
		return nil, err
	}
	c := &crawler{
		home:      home,
		transport: &http.Transport{MaxIdleConnsPerHost: pool.Stats().Limit},
		group:     workpool.NewGroup(ctx, pool),
		statuses:  make(map[string]int),
	}
	defer c.transport.CloseIdleConnections()

	c.visit(ctx, home)
	if err := c.group.Wait(); err != nil {
		return nil, err
	}
	return c.statuses, nil
}

func (c *crawler) visit(ctx context.Context, page *url.URL) {
	if page.Scheme != c.home.Scheme || page.Host != c.home.Host || !c.claim(page) {
		return
	}
	c.group.Go(ctx, func(ctx context.Context) error {
		status, links, err := fetch(ctx, c.transport, page)
		if err != nil {
			return err
		}
		c.record(page, status)
		for _, link := range links {
			// With the task's own ctx, Go waits only for this task's earlier pages, which
			// may use its place meanwhile. They need c.mu, so it must not be held here.
			c.visit(ctx, link)
		}
		return nil
	})
}

// claim reports whether the caller is the first to come to page.
func (c *crawler) claim(page *url.URL) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, seen := c.statuses[page.String()]
	if !seen {
		c.statuses[page.String()] = 0
	}
	return !seen
}

func (c *crawler) record(page *url.URL, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statuses[page.String()] = status
}
