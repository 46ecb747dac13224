package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

// Servers before 2.12 remember the id of a task that they refused as full.
func TestReplicatedQueueThatIsOftenFullRunsEveryTaskOnce(t *testing.T) {
	s, _ := newProcessSite(t, 3)
	q := open[int](s, cluster.WithCapacity(5), cluster.WithID(strconv.Itoa))
	submit(s, q, upTo(5)...)
	for range 2 {
		wantError(t, q.TrySubmit(s.ctx, 5), workpool.ErrFull, "")
	}
	ran := make(chan int, 1000)
	j := serve(s, q, func(ctx context.Context, n int) (int, error) {
		if task, _ := cluster.Current(ctx); task.ID != strconv.Itoa(n) {
			t.Errorf("task %d has the id %q", n, task.ID)
		}
		ran <- n
		return -n, nil
	})
	equal(t, "result", must(must(cluster.Go[int](s.ctx, q, 5)).Wait(s.ctx)), -5)
	_, duplicate, err := q.Enqueue(s.ctx, 5)
	equal(t, "a repeat is a duplicate", fmt.Sprint(duplicate, err), "true <nil>")
	for n := 6; n < 50; n++ {
		enqueue(s, q, n)
	}
	submit(s, q, upTo(100)[50:]...)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	var got []int
	for len(ran) > 0 {
		got = append(got, <-ran)
	}
	slices.Sort(got)
	sameTasks(t, got, upTo(100))
}

func TestOpenRefusesServersBefore210AndLeavesNothing(t *testing.T) {
	s := newSite(t)
	if !strings.HasPrefix(s.conn.ConnectedServerVersion(), "2.9.") {
		t.Skip("it needs NATS 2.9, which `cluster/test-servers all` has")
	}
	_, err := cluster.Open[int](s.ctx, s.conn, "q")
	wantError(t, err, nil, "NATS 2.10 or later is needed")
	equal(t, "streams", must(s.js.AccountInfo(s.ctx)).Streams, 0)
}

func TestWorkerKeepsWithinItsConsumersLimits(t *testing.T) {
	for name, limit := range map[string]func(*jetstream.ConsumerConfig){
		"batch":   func(c *jetstream.ConsumerConfig) { c.MaxRequestBatch = 25 },
		"bytes":   func(c *jetstream.ConsumerConfig) { c.MaxRequestMaxBytes = 10_007 },
		"expires": func(c *jetstream.ConsumerConfig) { c.MaxRequestExpires = 200 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			q := open[string](s, cluster.WithCodec(text{}))
			config := must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().Config
			limit(&config)
			must(s.js.UpdateConsumer(s.ctx, "workpool-tasks-q", config))
			all := make([]string, 2000)
			all[1000] = strings.Repeat("x", 20_000)
			submit(s, q, all...)
			pool := s.pool(64)
			j := work(s, q, pool, func(context.Context, string) error { return nil })
			check(t, q.Wait(s.ctx))
			check(t, j.stop())
			check(t, pool.Wait(s.ctx))
			equal(t, "runs", pool.Stats().Completed, 2000)
		})
	}
}

// configured starts a server on loopback with these lines in its configuration. STORE
// stands for a directory.
func configured(t *testing.T, config string) *server.Server {
	path := filepath.Join(t.TempDir(), "conf")
	check(t, os.WriteFile(path, []byte(`listen: "127.0.0.1:-1"`+"\n"+strings.ReplaceAll(config, "STORE", strconv.Quote(t.TempDir()))), 0o600))
	opts := must(server.ProcessConfigFile(path))
	opts.NoSigs, opts.AuthTimeout = true, hung.Seconds()
	srv := must(server.NewServer(opts))
	srv.Start()
	t.Cleanup(srv.Shutdown)
	return srv
}

// useEverything takes a delayed task, and one with a result, to their dead letters.
func useEverything(s *site, size int, opts ...cluster.Option) {
	q := open[string](s, append(opts, cluster.WithCodec(text{}), cluster.WithResultCodec(text{}), cluster.WithAttempts(2))...)
	task := strings.Repeat("x", size)
	enqueue(s, q, task, after(0))
	submit(s, q, make([]string, 200)...)
	f := must(cluster.Go[string](s.ctx, q, "result"))
	equal(s.T, "tasks", len(tasks(s, q)), 202)
	j := serve(s, q, func(_ context.Context, got string) (string, error) {
		if got == task {
			return "", errBoom
		}
		return task, nil
	})
	check(s.T, q.Wait(s.ctx))
	check(s.T, j.stop())
	equal(s.T, "result is intact", must(f.Wait(s.ctx)) == task, true)
	letter := deadLetters(s, q)[0]
	equal(s.T, "dead letter is intact", string(letter.Data) == task, true)
	check(s.T, q.RetryDead(s.ctx, letter.Seq))
	equal(s.T, "queued", status(s, q).Queued, 1)
	must(q.Cancel(s.ctx, tasks(s, q)[0].Handle))
	sameTasks(s.T, must(cluster.NamesWith(s.ctx, s.conn, opts...)), []string{"q"})
}

func TestQueueKeepsWithinTheLimitsOfItsServerAndAccount(t *testing.T) {
	t.Parallel()
	s := siteOn(t, connectTo(t, configured(t, `
		jetstream {store_dir: STORE, limits {duplicate_window: "30s", max_request_batch: 25}}
		accounts {A {users: [{user: a, password: a}], jetstream {max_bytes_required: true}}}`), nats.UserInfo("a", "a")))
	_, err := cluster.Open[string](s.ctx, s.conn, "q")
	wantError(t, err, nil, "needs WithMaxBytes")
	equal(t, "streams", must(s.js.AccountInfo(s.ctx)).Streams, 0)
	useEverything(s, 10, cluster.WithMaxBytes(1<<20))

	q, large := open[string](s), strings.Repeat("x", 600<<10)
	wantError(t, errors.Join(q.TrySubmit(s.ctx, large), q.TrySubmit(s.ctx, large)), workpool.ErrFull, "")
	_, err = cluster.Open[string](s.ctx, s.conn, "q", cluster.WithMaxBytes(2<<20))
	wantError(t, err, cluster.ErrMismatch, "maximum bytes is 1048576")
}

func TestLargeTasksAreReadFromAnotherDomainOverALeafNode(t *testing.T) {
	t.Parallel()
	hub := configured(t, `jetstream {store_dir: STORE, domain: hub}, leafnodes {listen: "127.0.0.1:-1"}`)
	leaf := configured(t, fmt.Sprintf(`leafnodes {remotes: [{url: "nats://127.0.0.1:%d"}]}`, must(hub.Varz(nil)).LeafNode.Port))
	s := siteOn(t, connectTo(t, leaf))
	s.until("the hub answers", func() bool {
		_, err := s.conn.Request("$JS.hub.API.INFO", nil, time.Second)
		return err == nil
	})
	_, err := cluster.Open[string](s.ctx, s.conn, "q")
	wantError(t, err, nil, "another domain or account needs its API prefix")

	link := must(hub.Leafz(nil)).Leafs[0].ID
	useEverything(s, 900<<10, cluster.WithAPIPrefix("$JS.hub.API"))
	equal(t, "the link", must(hub.Leafz(nil)).Leafs[0].ID, link)
}

func TestQueueIsImportedFromAnotherAccount(t *testing.T) {
	t.Parallel()
	s := siteOn(t, connectTo(t, configured(t, `
		jetstream {store_dir: STORE}
		accounts {
			QUEUES {jetstream: enabled, exports: [
				{service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "workpool.>"},
				{stream: "workpool.*.results.*"}, {stream: "workpool.*.limit-news.>"}]}
			APP {users: [{user: a, password: a}], imports: [
				{service: {account: QUEUES, subject: "$JS.API.>"}, to: "queues.>"}
				{service: {account: QUEUES, subject: "$JS.ACK.>"}}
				{service: {account: QUEUES, subject: "workpool.>"}}
				{stream: {account: QUEUES, subject: "workpool.*.results.*"}}
				{stream: {account: QUEUES, subject: "workpool.*.limit-news.>"}}]}
		}`), nats.UserInfo("a", "a")))
	api := cluster.WithAPIPrefix("queues")
	useEverything(s, 10, api)

	limit := func() *cluster.Limit {
		return must(cluster.OpenLimit(s.ctx, s.conn, "l", 1, api, cluster.WithLease(never)))
	}
	g := newGate()
	holder := s.hold(limit(), g, 0)
	g.awaitStarts(t, 1)
	q := open[int](s, api, byLastDigit, cluster.WithLimit(limit()))
	submit(s, q, 1, 11)
	j := work(s, q, s.pool(1), succeed)
	s.awaitLine(limit(), 1, 1)
	close(g.open)
	check(t, errors.Join(holder.wait(), q.Wait(s.ctx), j.stop()))
}

func TestOpenAllowsDirectReadsAndBatchesOnAnOlderQueue(t *testing.T) {
	s := fixtureSite(t, "testdata/format1.zip")
	must(cluster.Open[email](s.ctx, s.conn, "emails"))
	for part, want := range map[string]bool{"tasks": true, "dead": true, "results": true, "history": false} {
		equal(t, part, must(s.js.Stream(s.ctx, "workpool-"+part+"-emails")).CachedInfo().Config.AllowDirect, want)
	}
	equal(t, "batches", must(s.js.Stream(s.ctx, "workpool-tasks-emails")).CachedInfo().Config.AllowAtomicPublish, true)
}

func TestUpdateRaisesTheReplicasOfAQueueInUse(t *testing.T) {
	s, servers := newProcessSite(t, 3)
	q := open[int](s, cluster.WithReplicas(1), cluster.WithLease(2*time.Second))
	submit(s, q, upTo(20)...)
	enqueue(s, q, 20, after(0))
	only := leader(s)
	check(t, q.Update(s.ctx, cluster.WithReplicas(3)))
	equal(t, "replicas for a program that asks for the first", status(s, open[int](s, cluster.WithReplicas(1), cluster.WithLease(2*time.Second))).Replicas, 3)
	servers.Kill(only)
	sameTasks(t, slices.Compact(slices.Sorted(slices.Values(collect(s, q)))), upTo(21))
}

func TestOpenWaitsForALateThirdServer(t *testing.T) {
	s, servers := newProcessSite(t, 3)
	must(cluster.Open[int](s.ctx, s.conn, "first")) // so the three know of each other
	servers.Kill(2)
	creations := must(s.conn.SubscribeSync("$JS.API.STREAM.CREATE.>"))
	opener := s.spawn(func(ctx context.Context) error {
		_, err := cluster.Open[int](ctx, s.conn, "q")
		return err
	})
	must(creations.NextMsgWithContext(s.ctx))
	check(t, servers.Revive())
	check(t, opener.wait())
	equal(t, "replicas", status(s, must(cluster.Open[int](s.ctx, s.conn, "q"))).Replicas, 3)
}
