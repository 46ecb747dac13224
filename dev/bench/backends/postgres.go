package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/workpool/workpool"
)

const (
	replicaCommand = "replica"

	replicas = 4
	locks    = 8
	query    = "SELECT pg_advisory_xact_lock($1), pg_sleep(0.01)"

	// Together the ceilings are far more than the server's 100 connections.
	replicaCeiling = 256
)

// An order tells a replica what to do.
type order struct {
	URL             string
	Size            int       // of its pool, or 0 for a tuned one
	Start, From, To time.Time // it measures from From to To
}

// A report is what replicas measured.
type report struct {
	Throughput, InFlight float64
	Failed               int64
}

func comparePostgres(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("postgres", flag.ExitOnError)
	settle := flags.Duration("settle", 90*time.Second, "how long the tuned pools run before they are measured")
	hold := flags.Duration("hold", time.Minute, "how long they are measured; each fixed size gets a tenth of it")
	if err := flags.Parse(args); err != nil {
		return err
	}
	url := os.Getenv("WORKPOOL_POSTGRES_URL")
	if url == "" {
		return errors.New("WORKPOOL_POSTGRES_URL is not set: run this under scripts/with-databases")
	}

	var best float64
	for _, size := range []int{2, 3, 4, 6, 10, 16} {
		r, err := runFleet(ctx, order{URL: url, Size: size}, time.Second, *hold/10)
		if err != nil {
			return err
		}
		best = max(best, r.Throughput)
		fmt.Printf("%d × %-5d %5.0f queries/s with %4.1f in flight, %d failed\n", replicas, size, r.Throughput, r.InFlight, r.Failed)
	}
	r, err := runFleet(ctx, order{URL: url}, *settle, *hold)
	if err != nil {
		return err
	}
	share := r.Throughput / best
	fmt.Printf("%d × tuned %5.0f queries/s with %4.1f in flight, %d failed: %.1f%% of the best\n", replicas, r.Throughput, r.InFlight, r.Failed, 100*share)
	if share < 0.92 || r.InFlight > 14 {
		return errors.New("the score is 92% of the best with at most 14 in flight")
	}
	return nil
}

// runFleet runs each replica as a process. They start at different times, in the first fifth of settle.
func runFleet(ctx context.Context, o order, settle, hold time.Duration) (sum report, err error) {
	self, err := os.Executable()
	if err != nil {
		return report{}, err
	}
	now := time.Now()
	o.From, o.To = now.Add(settle), now.Add(settle+hold)
	var reports [replicas]report
	g, ctx := errgroup.WithContext(ctx)
	for i := range replicas {
		o.Start = now.Add(settle / 5 * time.Duration(i) / replicas)
		in, err := json.Marshal(o)
		if err != nil {
			return report{}, err
		}
		g.Go(func() error {
			cmd := exec.CommandContext(ctx, self, replicaCommand)
			cmd.Stdin, cmd.Stderr = bytes.NewReader(in), os.Stderr
			out, err := cmd.Output()
			if err != nil {
				return fmt.Errorf("replica %d: %w", i, err)
			}
			return json.Unmarshal(out, &reports[i])
		})
	}
	err = g.Wait()
	for _, r := range reports {
		sum = report{sum.Throughput + r.Throughput, sum.InFlight + r.InFlight, sum.Failed + r.Failed}
	}
	return sum, err
}

// A querier is a Worker that runs the query for a lock, and keeps the account of the measured time.
type querier struct {
	db       *pgxpool.Pool
	from, to time.Time

	succeeded, failed, busy atomic.Int64
}

func (q *querier) Do(ctx context.Context, lock int) error {
	began := time.Now()
	_, err := q.db.Exec(ctx, query, lock)
	switch now := time.Now(); {
	case now.After(q.to):
	case err != nil:
		q.failed.Add(1) // whenever it happens
	case now.After(q.from):
		q.succeeded.Add(1)
		q.busy.Add(int64(now.Sub(began)))
	}
	return err
}

func serveReplica(ctx context.Context, in io.Reader, out io.Writer) error {
	var o order
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return err
	}
	config, err := pgxpool.ParseConfig(o.URL)
	if err != nil {
		return err
	}
	config.MaxConns = replicaCeiling
	db, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	defer db.Close()

	q := &querier{db: db, from: o.From, to: o.To}
	limit, opts := o.Size, []workpool.Option{workpool.WithErrorHandler(func(error) {})} // q counts them
	if limit == 0 {
		limit, opts = replicaCeiling, append(opts, workpool.WithAutoTune())
	}
	pool, err := workpool.NewWorkers(limit, func(int) (workpool.Worker[int], error) { return q, nil }, opts...)
	if err != nil {
		return err
	}
	time.Sleep(time.Until(o.Start))
	ctx, cancel := context.WithDeadline(ctx, o.To)
	defer cancel()
	for i := 0; pool.Submit(ctx, i%locks) == nil; {
		i++
	}
	pool.Stop()
	hold := o.To.Sub(o.From)
	return errors.Join(pool.Close(), json.NewEncoder(out).Encode(report{
		float64(q.succeeded.Load()) / hold.Seconds(), float64(q.busy.Load()) / float64(hold), q.failed.Load(),
	}))
}
