package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	throughputLimit = 16
	singleSubmits   = 3000
	latencyTasks    = 50
	latencyPause    = 5 * time.Millisecond
)

// A contender is a queue and a way to work it.
type contender struct {
	name       string
	submit     func(context.Context, task) error
	submitAll  func(context.Context, []task) error
	prepare    func(context.Context) error                        // if not nil, before a drain is timed
	work       func(ctx context.Context, handle func(task)) error // until ctx ends
	awaitEmpty func(context.Context) error                        // until the servers know that all is done
	reset      func(context.Context) error
}

func (s *site) workpool(ctx context.Context, name string) (contender, error) {
	q, err := s.fill(ctx, name, 0)
	return contender{
		name:   "workpool",
		submit: q.Submit,
		submitAll: func(ctx context.Context, tasks []task) error {
			_, err := q.SubmitAll(ctx, tasks)
			return err
		},
		work: func(ctx context.Context, handle func(task)) error {
			return work(ctx, q, throughputLimit, func(_ context.Context, t task) error { handle(t); return nil })
		},
		awaitEmpty: func(ctx context.Context) error { return s.awaitEmpty(ctx, name) },
		reset: func(ctx context.Context) error {
			stream, err := s.js.Stream(ctx, streamOf(name))
			if err != nil {
				return err
			}
			return stream.Purge(ctx)
		},
	}, err
}

// throughput drains a backlog of empty tasks. workpool and the loops read the same stream
// through the same consumer, decode JSON, and acknowledge each task after it has run.
// Submits and latency are measured too, beside River where it has a server.
func throughput(ctx context.Context, table *tabwriter.Writer) error {
	rivers, closeRivers, err := openRivers(ctx, strings.Fields(*postgres))
	defer closeRivers()
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "servers\tmeasure\tcontender\tmedian (range)\tworkpool's, as a share")
	return eachSite(func(s *site, tasks int) error { return s.compare(ctx, table, tasks, rivers[s.durability]) })
}

// eachSite calls use with each way to run the servers, and a backlog that suits it.
func eachSite(use func(s *site, tasks int) error) error {
	for _, c := range []struct {
		durability
		tasks int
	}{{single, 60_000}, {synced, 6000}, {replicated, 30_000}} {
		if *only != "" && *only != c.key {
			continue
		}
		if err := c.with(func(s *site) error { return use(s, c.tasks) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) compare(ctx context.Context, table *tabwriter.Writer, tasks int, river []contender) error {
	ours, err := s.workpool(ctx, "q")
	if err != nil {
		return err
	}
	rows := func(what string, contenders []contender, measure func(contender) (float64, error)) error {
		all, err := interleave(contenders, func(c contender) (float64, error) {
			if err := c.reset(ctx); err != nil {
				return 0, err
			}
			return measure(c)
		})
		for i, got := range all {
			fmt.Fprintf(table, "%s\t%s\t%s\t%v\t%.0f%%\n", s.name, what, contenders[i].name, got, 100*all[0].median()/got.median())
		}
		return err
	}
	loops := []contender{s.consumeLoop(ours, 500, 0), s.consumeLoop(ours, 4000, 0), s.consumeLoop(ours, 4000, throughputLimit)}
	pair := append([]contender{ours}, river...)
	err = rows("drained/s", append(pair, loops...), func(c contender) (float64, error) { return c.drainRate(ctx, tasks) })
	if err != nil {
		return err
	}
	return errors.Join(
		rows("submitted/s, singly", pair, func(c contender) (float64, error) {
			return rate(singleSubmits, func() error { return inParallel(ctx, singleSubmits, throughputLimit, c.submit) })
		}),
		rows("submitted/s, in bulk", pair, func(c contender) (float64, error) {
			bulk := makeTasks(tasks / 3)
			return rate(len(bulk), func() error { return c.submitAll(ctx, bulk) })
		}),
		rows("latency, µs", pair, func(c contender) (float64, error) { return c.latency(ctx) }),
	)
}

func rate(n int, do func() error) (float64, error) {
	start := time.Now()
	err := do()
	return float64(n) / time.Since(start).Seconds(), err
}

// working calls use while c is being worked. The context of use ends if the work does.
func (c contender) working(ctx context.Context, handle func(task), use func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- c.work(ctx, handle)
	}()
	err := use(ctx)
	stop()
	return errors.Join(err, <-ended)
}

func (c contender) drainRate(ctx context.Context, tasks int) (float64, error) {
	if err := c.submitAll(ctx, makeTasks(tasks)); err != nil {
		return 0, err
	}
	if c.prepare != nil {
		if err := c.prepare(ctx); err != nil {
			return 0, err
		}
	}
	return c.timeDrain(ctx, tasks)
}

// timeDrain times c until the servers have recorded the end of the last task.
func (c contender) timeDrain(ctx context.Context, tasks int) (perSecond float64, err error) {
	var runs atomic.Int64
	handled, start := make(chan struct{}), time.Now()
	err = c.working(ctx, func(task) {
		if runs.Add(1) == int64(tasks) {
			close(handled)
		}
	}, func(ctx context.Context) error {
		select {
		case <-handled:
		case <-ctx.Done():
		}
		err := c.awaitEmpty(ctx)
		perSecond = float64(tasks) / time.Since(start).Seconds()
		return err
	})
	return perSecond, errors.Join(err, checkRuns(int(runs.Load()), tasks))
}

// latency returns the median time from the call of submit to an idle worker's handler.
func (c contender) latency(ctx context.Context) (microseconds float64, err error) {
	var times samples
	started := make(chan time.Time, latencyTasks)
	err = c.working(ctx, func(task) { started <- time.Now() }, func(ctx context.Context) error {
		for _, t := range makeTasks(latencyTasks) {
			time.Sleep(latencyPause)
			start := time.Now()
			if err := c.submit(ctx, t); err != nil {
				return err
			}
			select {
			case at := <-started:
				times = append(times, float64(at.Sub(start).Microseconds()))
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		microseconds = times.median()
		return nil
	})
	return microseconds, err
}

// consumeLoop is what one would write by hand: no leases, retries or dead letters,
// and no confirmation of acknowledgements. With no goroutines, tasks run in the
// subscription's callback.
func (s *site) consumeLoop(c contender, buffer, goroutines int) contender {
	c.name = fmt.Sprintf("Consume, buffer %d, %d goroutines", buffer, goroutines)
	if goroutines == 0 {
		c.name = fmt.Sprintf("Consume, buffer %d, in the callback", buffer)
	}
	c.work = func(ctx context.Context, handle func(task)) error {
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
	}
	return c
}
