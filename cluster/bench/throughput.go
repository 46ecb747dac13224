package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool/cluster"
)

const throughputLimit = 16

// A contender passes the tasks of queue "q" to handle, until ctx ends.
type contender struct {
	name string
	run  func(ctx context.Context, s *site, q *cluster.Queue[task], handle func(task)) error
}

// throughput drains a backlog of empty tasks. All contenders read the same stream
// through the same consumer, decode JSON, and acknowledge each task after it has run.
func throughput(ctx context.Context, table *tabwriter.Writer) error {
	contenders := []contender{
		{"workpool", func(ctx context.Context, _ *site, q *cluster.Queue[task], handle func(task)) error {
			return work(ctx, q, throughputLimit, func(_ context.Context, t task) error { handle(t); return nil })
		}},
		consumeLoop(500, 0), consumeLoop(4000, 0), consumeLoop(4000, throughputLimit),
	}
	fmt.Fprintln(table, "throughput\tcontender\ttasks/s\tworkpool's share")
	for _, c := range []struct {
		durability
		tasks int
	}{{single, 60_000}, {synced, 3000}, {replicated, 30_000}} {
		err := c.with(func(s *site) error {
			rates, err := interleave(contenders, func(who contender) (float64, error) { return who.rate(ctx, s, c.tasks) })
			for i, rate := range rates {
				fmt.Fprintf(table, "%s\t%s\t%v\t%.0f%%\n", c.name, contenders[i].name, rate, 100*rates[0].median()/rate.median())
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rate times c until the servers have removed the last task.
func (c contender) rate(ctx context.Context, s *site, tasks int) (float64, error) {
	q, err := s.fill(ctx, "q", tasks)
	if err != nil {
		return 0, err
	}
	var runs atomic.Int64
	handled, ended := make(chan struct{}), make(chan error, 1)
	working, stop := context.WithCancel(ctx)
	defer stop()

	start := time.Now()
	go func() {
		ended <- c.run(working, s, q, func(task) {
			if runs.Add(1) == int64(tasks) {
				close(handled)
			}
		})
	}()
	select {
	case <-handled:
	case err := <-ended:
		return 0, errors.Join(err, ctx.Err())
	}
	err = s.awaitEmpty(ctx, "q")
	elapsed := time.Since(start)
	stop()
	return float64(tasks) / elapsed.Seconds(), errors.Join(err, <-ended, checkRuns(int(runs.Load()), tasks))
}

// consumeLoop is what one would write by hand: no leases, retries or dead letters,
// and no confirmation of acknowledgements. With no goroutines, tasks run in the
// subscription's callback.
func consumeLoop(buffer, goroutines int) contender {
	name := fmt.Sprintf("Consume, buffer %d, %d goroutines", buffer, goroutines)
	if goroutines == 0 {
		name = fmt.Sprintf("Consume, buffer %d, in the callback", buffer)
	}
	return contender{name, func(ctx context.Context, s *site, _ *cluster.Queue[task], handle func(task)) error {
		consumer, err := s.js.Consumer(ctx, streamOf("q"), "workers")
		if err != nil {
			return err
		}
		process := func(msg jetstream.Msg) {
			var t task
			if json.Unmarshal(msg.Data(), &t) == nil {
				handle(t)
				_ = msg.Ack() // a failure shows as a task that runs twice
			}
		}
		callback, msgs := process, make(chan jetstream.Msg, buffer)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer close(msgs)
		for range goroutines {
			callback = func(msg jetstream.Msg) { msgs <- msg }
			workers.Go(func() {
				for msg := range msgs {
					process(msg)
				}
			})
		}
		consuming, err := consumer.Consume(callback, jetstream.PullMaxMessages(buffer))
		if err != nil {
			return err
		}
		<-ctx.Done()
		closed := consuming.Closed()
		consuming.Stop()
		<-closed
		return nil
	}}
}
