package cluster_test

import (
	"archive/zip"
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
)

type email struct{ To string }

// A fixture is an embedded server's directory, written by the first release that had
// its features. Never write it again: every later release must open it as it is.
func fixtureSite(t *testing.T, path string) *site {
	t.Parallel()
	dir := t.TempDir()
	fixture := must(zip.OpenReader(path))
	defer fixture.Close()
	check(t, os.CopyFS(dir, fixture))
	server := must(embedded.Start(dir, embedded.WithoutCreate()))
	t.Cleanup(func() { server.Close() })
	return siteOn(t, server.Conn())
}

func TestFormat1FixtureOpens(t *testing.T) {
	s := fixtureSite(t, "testdata/format1.zip")
	q := must(cluster.Open[email](s.ctx, s.conn, "emails", cluster.WithoutCreate()))

	equal(t, "status", status(s, q), cluster.Status{Capacity: 100, Replicas: 1, Lease: 30 * time.Second, Queued: 2, Dead: 1})
	l := deadLetters(s, q)[0]
	equal(t, "dead letter", fmt.Sprintf("%d %s %s %q %d %d", l.Seq, l.ID, l.Data, l.Cause, l.Attempts, l.Submitted.Year()),
		`1 ann {"To":"ann"} "no such\nmailbox" 2 2026`)

	check(t, q.RetryDead(s.ctx, l.Seq))
	sameTasks(t, collect(s, q), []email{{"bob"}, {"cy"}, {"ann"}})
}

// It is paused and updated, with a task that has been moved, one that is due and one
// that is far off.
func TestFixtureWithDelayedTasksOpens(t *testing.T) {
	s := fixtureSite(t, "testdata/format1-delayed.zip")
	q := must(cluster.Open[email](s.ctx, s.conn, "emails", cluster.WithoutCreate(), cluster.WithCapacity(100), cluster.WithLease(30*time.Second)))
	equal(t, "status", status(s, q), cluster.Status{Capacity: 200, Replicas: 1, Lease: time.Minute, Queued: 1, Dead: 1, Delayed: 2, Paused: true})
	l := deadLetters(s, q)[0]
	equal(t, "dead letter", fmt.Sprint(l.Cause, l.Headers), "boîte pleinemap[Tenant:acme]")
	var listed []string
	for _, task := range tasks(s, q) {
		listed = append(listed, fmt.Sprint(task.Handle, " ", task.ID, task.Headers, task.Start.UTC().Year()))
	}
	sameTasks(t, listed, []string{"emails:d1 bobmap[Tenant:acme] 1", "emails:d2 cymap[Tenant:acme] 2026", "emails:d3 dimap[] 2200"})

	equal(t, "stopped", must(q.Cancel(s.ctx, "d1")) && must(q.Cancel(s.ctx, "d3")), true)
	check(t, q.Resume(s.ctx))
	sameTasks(t, collect(s, q), []email{{"cy"}})
}

// Ann's key has two tasks, a dead letter and a delayed task. The limit has been resized.
func TestFixtureWithKeysAndALimitOpens(t *testing.T) {
	s := fixtureSite(t, "testdata/format1-keys.zip")
	limit := must(cluster.OpenLimit(s.ctx, s.conn, "partner", 5, cluster.WithoutCreate()))
	equal(t, "size", must(limit.Status(s.ctx)).Size, 7)
	q := must(cluster.Open[email](s.ctx, s.conn, "emails", cluster.WithoutCreate(), cluster.WithLimit(limit),
		cluster.WithKey(func(email) string { return "ann" })))
	check(t, q.RetryDead(s.ctx, 1))
	check(t, q.RunNow(s.ctx, "emails:d1"))
	submit(s, q, email{"new"})
	equal(t, "keys", must(s.js.Stream(s.ctx, "workpool-tasks-emails")).CachedInfo().State.NumSubjects, 1)
	sameTasks(t, collect(s, q), []email{{"first"}, {"second"}, {"dead"}, {"delayed"}, {"new"}})
}

// This test and the next spell out what docs/cluster.md tells other languages.
func TestPlainClientSubmitsAndReadsAResult(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	j := serve(s, q, square)
	must(s.conn.Request("workpool.q.tasks", []byte("2"), hung))
	ack := must(s.js.PublishMsg(s.ctx, &nats.Msg{
		Subject: "workpool.q.tasks",
		Header:  nats.Header{"Nats-Msg-Id": {"seven"}, "Workpool-Reply": {"1"}},
		Data:    []byte("7"),
	}))
	check(t, q.Wait(s.ctx))
	check(t, j.stop())

	results := must(s.js.Stream(s.ctx, "workpool-results-q"))
	result := must(results.GetLastMsgForSubject(s.ctx, fmt.Sprint("workpool.q.results.", ack.Sequence)))
	equal(t, "result", fmt.Sprintf("%s %v %v", result.Data, result.Header["Workpool-Id"], result.Header["Workpool-Reply"]), "49 [seven] [1]")

	_, err := s.js.Publish(s.ctx, "workpool.q.tasks", make([]byte, 1017<<10+1))
	wantError(t, err, nil, "exceeds maximum")
}

// A history expires, so the fixture cannot hold one.
func TestStoredHistoryIsRead(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(3))
	submit(s, q, 1)
	giveHistory(s, `{"failures":2,"cause":"earlier","running":true,"suspect":true}`)

	drain(s, q, 1, func(context.Context, int) error { t.Error("the task ran"); return nil })
	letter := deadLetters(s, q)[0]
	equal(t, "dead letter", fmt.Sprint(letter.Attempts, " ", letter.Cause), "3 its worker died while it was on trial")
}

// The first release copied a task's whole Nats-Msg-Id into its dead letter.
func TestDeadLetterOfADerivedIDHasTheFirstID(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "workpool.q.dead", Header: nats.Header{"Workpool-Id": {"seven\t4"}}, Data: []byte("7")}))
	letter := deadLetters(s, q)[0]
	equal(t, "dead letter's id", letter.ID, "seven")
	check(t, q.RetryDead(s.ctx, letter.Seq))
	equal(t, "task's id", tasks(s, q)[0].ID, "seven")
}

// Another client may publish a message that it has read from a stream, headers and all.
func TestHeadersOfAnotherStreamDoNotMisleadReads(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	enqueue(s, q, 0, after(0))
	stale := nats.Header{"Nats-Subject": {"orders"}, "Nats-Sequence": {"5000"}, "Nats-Time-Stamp": {"2026-01-01T00:00:00Z"}}
	for n, subject := range []string{"workpool.q.delayed.1.2.3.4.5.6.7.8.9.0", "workpool.q.tasks"} {
		must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: subject, Header: stale, Data: fmt.Append(nil, 1+n)}))
	}
	must(s.js.Publish(s.ctx, "workpool.q.delayed.1.2.3.4.5.6.7.8.9.0", []byte("3")))
	var handles []cluster.Handle
	for _, task := range tasks(s, q) {
		handles = append(handles, task.Handle)
	}
	sameTasks(t, handles, []cluster.Handle{"q:1", "q:d1", "q:d2", "q:d3"})
	sameTasks(t, slices.Sorted(slices.Values(collect(s, q))), upTo(4))
}
