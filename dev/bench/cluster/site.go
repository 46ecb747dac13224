package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/internal/rig"
)

// A task is about 120 bytes of JSON.
type task struct {
	N    int
	Body string
}

// A durability is a way to run the servers.
type durability struct {
	key, name  string
	servers    int
	syncAlways bool
}

var (
	single     = durability{"one", "1 server", 1, false}
	synced     = durability{"synced", "1 server, sync always", 1, true}
	replicated = durability{"three", "3 servers", 3, false}
)

// A site is running servers, each a process, and a connection to them.
type site struct {
	durability
	url  string
	conn *nats.Conn
	js   jetstream.JetStream
}

func (d durability) with(use func(*site) error) error {
	dir, err := os.MkdirTemp("", "workpool-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	servers, err := rig.StartServers(dir, d.servers, d.syncAlways)
	if err != nil {
		return err
	}
	defer servers.KillAll()
	s := &site{durability: d, url: servers.URL()}
	if s.conn, err = rig.Connect(s.url); err != nil {
		return err
	}
	defer s.conn.Close()
	if s.js, err = jetstream.New(s.conn); err != nil {
		return err
	}
	return use(s)
}

// fill brings a queue's backlog up to n tasks.
func (s *site) fill(ctx context.Context, name string, n int) (*cluster.Queue[task], error) {
	q, err := cluster.Open[task](ctx, s.conn, name)
	if err != nil {
		return nil, err
	}
	status, err := q.Status(ctx)
	if err != nil {
		return nil, err
	}
	_, err = q.SubmitAll(ctx, makeTasks(n-status.Queued-status.Taken))
	return q, err
}

func makeTasks(n int) []task {
	tasks, body := make([]task, n), strings.Repeat("x", 100)
	for i := range tasks {
		tasks[i] = task{i, body}
	}
	return tasks
}

// inParallel calls submit for each of n tasks, from that many goroutines.
func inParallel(ctx context.Context, n, goroutines int, submit func(context.Context, task) error) error {
	pool, err := workpool.New(goroutines)
	if err != nil {
		return err
	}
	defer pool.Close()
	return workpool.ForEach(ctx, pool, slices.Values(makeTasks(n)), submit)
}

// awaitEmpty is Queue.Wait that looks often enough to stop a clock by.
func (s *site) awaitEmpty(ctx context.Context, name string) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		stream, err := s.js.Stream(ctx, streamOf(name))
		if err != nil || stream.CachedInfo().State.Msgs == 0 {
			return err
		}
	}
}

func streamOf(queue string) string { return "workpool-tasks-" + queue }

// workAt is the body of a worker process.
func workAt(ctx context.Context, url, name string, limit int, handler func(context.Context, task) error, opts ...cluster.Option) error {
	conn, err := rig.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	q, err := cluster.Open[task](ctx, conn, name, opts...)
	if err != nil {
		return err
	}
	return work(ctx, q, limit, handler)
}

func work(ctx context.Context, q *cluster.Queue[task], limit int, handler func(context.Context, task) error) error {
	pool, err := workpool.New(limit)
	if err != nil {
		return err
	}
	defer pool.Close()
	return q.Work(ctx, pool, handler)
}

func checkRuns(runs, tasks int) error {
	if runs != tasks {
		return fmt.Errorf("%d runs of %d tasks", runs, tasks)
	}
	return nil
}
