package main

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

const (
	fetchTimeout = 30 * time.Second
	maxPageSize  = 1 << 20
)

// href is enough for the site that we serve. Other people's HTML needs a parser,
// such as golang.org/x/net/html.
var href = regexp.MustCompile(`<a href="([^"]*)"`)

// fetch returns the status of page and the links in it. A redirect is not followed
// but returned as a link, since it may lead off the site.
func fetch(ctx context.Context, transport http.RoundTripper, page *url.URL) (status int, links []*url.URL, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return 0, nil, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, nil, fmt.Errorf("get %v: %w", page, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPageSize))
	if err != nil {
		return 0, nil, fmt.Errorf("read %v: %w", page, err)
	}

	add := func(ref string) {
		if link, err := page.Parse(ref); err == nil { // a malformed link leads nowhere
			link.Fragment = ""
			links = append(links, link)
		}
	}
	if location := resp.Header.Get("Location"); location != "" {
		add(location)
	}
	for _, match := range href.FindAllSubmatch(body, -1) {
		add(html.UnescapeString(string(match[1])))
	}
	return resp.StatusCode, links, nil
}
