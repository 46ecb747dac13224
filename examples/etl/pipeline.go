package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"iter"
	"time"

	"github.com/workpool/workpool"
)

const (
	ceiling   = 256 // of requests in flight; the pool finds the right number below it
	batchSize = 500
	batchWait = 50 * time.Millisecond
)

func newPool() (*workpool.Pool, error) {
	return workpool.New(ceiling, workpool.WithAutoTune(), workpool.WithRetry(10, 10*time.Millisecond, 2*time.Second))
}

// load prices the orders and writes them to out. Leaving the loop cancels the requests in flight.
func load(ctx context.Context, pool *workpool.Pool, orders iter.Seq2[order, error], c *catalog, out io.Writer) error {
	priced := workpool.ThenUnordered(ctx, pool, orders, c.price)
	for batch, err := range workpool.Batch(ctx, priced, batchSize, batchWait) {
		if err == nil {
			err = write(out, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write makes one call of out, as a bulk insert would make one of a database.
func write(out io.Writer, batch []order) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, o := range batch {
		if err := encoder.Encode(o); err != nil {
			return err
		}
	}
	_, err := lines.WriteTo(out)
	return err
}
