// Etl reads orders from a CSV file, asks a catalog service for the price of each, and
// writes them out in batches, as JSON lines in no particular order.
//
// Usage:
//
//	etl [-out file] [-comma character] [-capacity n] orders.csv
//
// Try it with examples/etl/testdata/orders.csv. The file is UTF-8, and its first row
// names the columns order, sku and quantity, among any others. The job serves its own
// catalog on loopback, which answers 429 beyond its capacity. The first bad row ends
// the job, and its output file is then removed.
//
// It shows a pipeline with [workpool.ThenUnordered] and [workpool.Batch], on a pool that
// retries, obeys Retry-After, and finds how much the catalog can take.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unicode/utf8"
)

type config struct {
	in, out, comma string
	capacity       int
}

func main() {
	var c config
	flag.StringVar(&c.out, "out", "", "a new file to write, in place of standard output")
	flag.StringVar(&c.comma, "comma", ",", "the character between the input's columns")
	flag.IntVar(&c.capacity, "capacity", 32, "the most requests that the catalog serves at a time")
	flag.Parse()
	if c.in = flag.Arg(0); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "etl: want one CSV file after the flags, such as examples/etl/testdata/orders.csv")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	if err := run(ctx, c, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "etl:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config, out, progress io.Writer) (err error) {
	comma, size := utf8.DecodeRuneInString(c.comma)
	switch {
	case size == 0 || size < len(c.comma):
		return fmt.Errorf("-comma must be one character, got %q", c.comma)
	case c.capacity < 1:
		return fmt.Errorf("-capacity must be positive, got %d", c.capacity)
	}
	in, err := os.Open(c.in)
	if err != nil {
		return err
	}
	defer in.Close()
	if c.out != "" {
		file, createErr := os.OpenFile(c.out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if createErr != nil {
			return createErr
		}
		defer func() {
			if err = errors.Join(err, file.Close()); err != nil {
				os.Remove(c.out) // half a result looks too much like a whole one
			}
		}()
		out = file
	}

	server := httptest.NewServer(newBackend(c.capacity, 5*time.Millisecond))
	defer server.Close()
	pool, err := newPool()
	if err != nil {
		return err
	}
	defer pool.Close()

	err = load(ctx, pool, readOrders(in, comma), newCatalog(server.URL), out)
	fmt.Fprintln(progress, pool.Stats())
	return err
}
