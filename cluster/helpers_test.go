package cluster_test

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/cluster/internal/rig"
)

const (
	// hung bounds every wait for something that must happen.
	hung = 2 * time.Minute

	// never is a lease or a back-off that no test can sit out.
	never = time.Hour
)

var (
	errBoom = errors.New("boom")
	discard = slog.New(slog.DiscardHandler)
)

func TestMain(m *testing.M) {
	rig.Main(map[string]rig.Role{"worker": workerProcess, "keyed": keyedProcess, "holder": holderProcess})
	// The slow tests wait for leases and elections, not for a core.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// must is for the calls that only set a test up.
func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err matches target, unless that is nil, and has the text.
func wantError(t *testing.T, err, target error, text string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %v with %q", err, target, text)
	}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func receive[V any](t *testing.T, c <-chan V) V {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(hung):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}

// A site is a server, and a context that ends if the test hangs.
type site struct {
	*testing.T
	ctx  context.Context
	conn *nats.Conn
	js   jetstream.JetStream

	replicas int // that a queue has by default
}

// newSite starts the server that WORKPOOL_NATS_SERVER names, or else an embedded one.
func newSite(t *testing.T) *site {
	if rig.Binary != "" {
		s, _ := newProcessSite(t, 1)
		return s
	}
	t.Parallel()
	server := must(embedded.Start(t.TempDir(), embedded.WithoutSync()))
	t.Cleanup(func() { server.Close() })
	return siteOn(t, server.Conn())
}

func siteOn(t *testing.T, conn *nats.Conn) *site {
	ctx, cancel := context.WithTimeout(t.Context(), hung)
	t.Cleanup(cancel)
	return &site{t, ctx, conn, must(jetstream.New(conn)), 1}
}

// newProcessSite is a site whose servers are processes.
func newProcessSite(t *testing.T, n int) (*site, *rig.Servers) {
	t.Parallel()
	servers := must(rig.StartServers(t.TempDir(), n, false))
	t.Cleanup(servers.KillAll)
	conn := must(rig.Connect(servers.URL()))
	t.Cleanup(conn.Close)
	s := siteOn(t, conn)
	s.replicas = n
	return s, servers
}

// open opens the queue "q", on which a task that is wrongly left to its lease hangs
// the test.
func open[T any](s *site, opts ...cluster.Option) *cluster.Queue[T] {
	s.Helper()
	defaults := []cluster.Option{
		cluster.WithLease(never),
		cluster.WithBackoff(time.Millisecond, time.Millisecond),
		cluster.WithLogger(discard),
	}
	q, err := cluster.Open[T](s.ctx, s.conn, "q", slices.Concat(defaults, opts)...)
	check(s.T, err)
	return q
}

func (s *site) pool(limit int, opts ...workpool.Option) *workpool.Pool {
	pool := must(workpool.New(limit, append(opts, workpool.WithErrorHandler(func(error) {}))...))
	s.Cleanup(func() { pool.Stop() })
	return pool
}

// A job is a call of Work or Serve on another goroutine.
type job struct {
	cancel func()
	wait   func() error
}

func (j job) stop() error {
	j.cancel()
	return j.wait()
}

func (s *site) spawn(run func(context.Context) error) job {
	ctx, cancel := context.WithCancel(s.ctx)
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	s.Cleanup(cancel)
	return job{cancel, sync.OnceValue(func() error { return receive(s.T, ended) })}
}

func work[T any](s *site, q *cluster.Queue[T], pool *workpool.Pool, handler func(context.Context, T) error) job {
	return s.spawn(func(ctx context.Context) error { return q.Work(ctx, pool, handler) })
}

// drain works on q until it is empty.
func drain[T any](s *site, q *cluster.Queue[T], limit int, handler func(context.Context, T) error) {
	s.Helper()
	j := work(s, q, s.pool(limit), handler)
	check(s.T, q.Wait(s.ctx))
	check(s.T, j.stop())
}

// collect drains q, and returns its tasks in the order in which they ran.
func collect[T any](s *site, q *cluster.Queue[T]) (tasks []T) {
	s.Helper()
	drain(s, q, 1, func(_ context.Context, task T) error {
		tasks = append(tasks, task)
		return nil
	})
	return tasks
}

func submit[T any](s *site, q *cluster.Queue[T], tasks ...T) {
	s.Helper()
	n, err := q.SubmitAll(s.ctx, tasks)
	check(s.T, err)
	equal(s.T, "tasks stored", n, len(tasks))
}

func deadLetters[T any](s *site, q *cluster.Queue[T]) (letters []cluster.DeadLetter) {
	s.Helper()
	for letter, err := range q.DeadLetters(s.ctx) {
		check(s.T, err)
		letters = append(letters, letter)
	}
	return letters
}

// until waits for a state of the servers that they have no event for.
func (s *site) until(what string, reached func() bool) {
	s.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for !reached() {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			s.Fatalf("waited in vain until %s", what)
		}
	}
}

// overhear returns a channel that gets a value for each acknowledgement of this kind.
func (s *site) overhear(kind string) <-chan struct{} {
	heard := make(chan struct{}, 1<<16)
	must(s.conn.Subscribe("$JS.ACK.>", func(msg *nats.Msg) {
		if strings.HasPrefix(string(msg.Data), kind) {
			heard <- struct{}{}
		}
	}))
	return heard
}

// status returns the queue's counts, without what differs from run to run.
func status[T any](s *site, q *cluster.Queue[T]) cluster.Status {
	got := must(q.Status(s.ctx))
	got.Bytes = 0
	return got
}

func tasks[T any](s *site, q *cluster.Queue[T]) (all []cluster.Task) {
	s.Helper()
	for task, err := range q.Tasks(s.ctx) {
		check(s.T, err)
		all = append(all, task)
	}
	return all
}

func enqueue[T any](s *site, q *cluster.Queue[T], task T, opts ...cluster.TaskOption) cluster.Handle {
	s.Helper()
	handle, duplicate, err := q.Enqueue(s.ctx, task, opts...)
	check(s.T, err)
	equal(s.T, "duplicate", duplicate, false)
	return handle
}

func after(d time.Duration) cluster.TaskOption { return cluster.WithStart(time.Now().Add(d)) }

// A journal is a log whose records a test can wait for.
type journal chan string

func newJournal() journal { return make(journal, 1<<12) }

func (j journal) Write(line []byte) (int, error) {
	j <- string(line)
	return len(line), nil
}

func (j journal) option() cluster.Option {
	return cluster.WithLogger(slog.New(slog.NewTextHandler(j, nil)))
}

func (j journal) await(t *testing.T, text string) {
	t.Helper()
	for !strings.Contains(receive(t, j), text) {
		continue
	}
}

// onOneAndThree runs a test on a lone server and on a cluster, which reads, deletes
// and updates by other code.
func onOneAndThree(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("one server", func(t *testing.T) { test(newSite(t)) })
	t.Run("three servers", func(t *testing.T) {
		s, _ := newProcessSite(t, 3)
		test(s)
	})
}

func (s *site) messages(stream string) uint64 {
	return must(s.js.Stream(s.ctx, stream)).CachedInfo().State.Msgs
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func sameTasks[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got tasks %v, want %v", got, want)
	}
}

// text stores strings as they are.
type text struct{}

func (text) Encode(s string) ([]byte, error)    { return []byte(s), nil }
func (text) Decode(data []byte) (string, error) { return string(data), nil }
