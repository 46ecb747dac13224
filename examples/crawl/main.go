// Crawl serves a small site on the loopback interface, fetches every page that can
// be reached from its first, and prints their statuses. It never leaves that site.
//
// Usage:
//
//	crawl [-workers n] [-pages n]
//
// It shows safe nesting with a group: each page is a task that adds a task per new
// link. Workers that fed their own bounded channel like this would deadlock.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/workpool/workpool"
)

func main() {
	workers := flag.Int("workers", 8, "the most pages to fetch at a time")
	pages := flag.Int("pages", 30, "the size of the site")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "usage: crawl [-workers n] [-pages n]")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	if err := run(ctx, *workers, *pages, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "crawl:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, workers, pages int, stdout io.Writer) error {
	if pages < 1 {
		return fmt.Errorf("-pages must be at least 1, got %d", pages)
	}
	pool, err := workpool.New(workers, workpool.WithQueue(0)) // subtasks need no queue
	if err != nil {
		return fmt.Errorf("-workers: %w", err)
	}
	defer pool.Close()

	server := httptest.NewServer(site(pages))
	defer server.Close()

	statuses, err := crawl(ctx, pool, server.URL+"/")
	if err != nil {
		return err
	}
	for _, page := range slices.Sorted(maps.Keys(statuses)) {
		if _, err := fmt.Fprintln(stdout, statuses[page], strings.TrimPrefix(page, server.URL)); err != nil {
			return err
		}
	}
	return nil
}
