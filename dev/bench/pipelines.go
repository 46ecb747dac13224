package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/destel/rill"

	"github.com/workpool/workpool"
)

func batchWithWorkpool(in iter.Seq2[int, error], size int, write func([]int) error) error {
	for batch, err := range workpool.Batch(context.Background(), in, size, batchWait) {
		if err == nil {
			err = write(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// batchWithRill feeds rill from a deep channel, as openRillStream does.
func batchWithRill(in iter.Seq2[int, error], size int, write func([]int) error) error {
	items := make(chan rill.Try[int], defaultQueue)
	go func() {
		defer close(items)
		for item, err := range in {
			items <- rill.Wrap(item, err)
		}
	}()
	return rill.ForEach(rill.Batch(items, size, batchWait), 1, write)
}

// etlWithWorkpool is the pipeline of examples/etl.
func etlWithWorkpool(ctx context.Context, j job) error {
	pool, err := workpool.New(etlLimit, workpool.WithRetry(attempts, firstDelay, longestDelay))
	if err != nil {
		return err
	}
	defer pool.Close()
	fetched := workpool.ThenUnordered(ctx, pool, j.rows, j.fetch)
	for batch, err := range workpool.Batch(ctx, fetched, etlBatch, batchWait) {
		if err == nil {
			err = j.write(batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// etlWithRill is the same. Rill has no retries, so they are written out, with the same delays.
func etlWithRill(ctx context.Context, j job) error {
	ctx, scope := rill.WithContext(ctx)
	fetched := rill.Map(rill.FromSeq2(j.rows), etlLimit, func(row int) (int, error) {
		for attempt, delay := 1, firstDelay; ; attempt, delay = attempt+1, min(2*delay, longestDelay) {
			result, err := j.fetch(ctx, row)
			if err == nil || attempt == attempts {
				return result, err
			}
			select {
			case <-time.After(delay - rand.N(delay/2)):
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
	})
	return rill.ForEach(rill.Batch(fetched, etlBatch, batchWait), 1, j.write, scope)
}
