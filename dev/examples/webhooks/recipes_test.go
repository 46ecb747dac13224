package main

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
)

func openQueue(t *testing.T) *cluster.Queue[hook] {
	server := must(embedded.Start(t.TempDir(), embedded.WithoutSync()))
	t.Cleanup(func() { server.Close() })
	return must(cluster.Open[hook](t.Context(), server.Conn(), "webhooks"))
}

func expectIDs(t *testing.T, q *cluster.Queue[hook], want ...string) {
	t.Helper()
	var got []string
	for _, task := range must(first(q.Tasks(t.Context()))) {
		got = append(got, task.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got tasks %q, want %q", got, want)
	}
}

func TestOutboxSubmitsCommittedRowsOnce(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	q := openQueue(t)
	box := must(openOutbox(ctx, filepath.Join(t.TempDir(), "shop.db"), q))
	defer box.db.Close()
	const insert = `INSERT INTO outbox (topic, body) VALUES (?, '{}')`
	for _, commit := range []bool{true, false, true, true} {
		tx := must(box.db.BeginTx(ctx, nil))
		must(tx.ExecContext(ctx, insert, "orders"))
		end := tx.Rollback
		if commit {
			end = tx.Commit
		}
		must(0, end())
	}
	if _, err := box.db.ExecContext(ctx, insert, "../admin"); err == nil {
		t.Error("a row with a bad topic was added")
	}

	// A relay that fails between its two steps, and then three at once.
	must(box.db.ExecContext(ctx, `CREATE TRIGGER crash BEFORE DELETE ON outbox BEGIN SELECT RAISE(ABORT, 'crash'); END`))
	if box.relayOne(ctx) == nil {
		t.Fatal("the row was deleted")
	}
	must(box.db.ExecContext(ctx, `DROP TRIGGER crash`))
	var replicas sync.WaitGroup
	for range 3 {
		replicas.Go(func() { box.relay(ctx) })
	}
	for rows, ticks := 1, time.Tick(10*time.Millisecond); rows > 0; <-ticks {
		must(0, box.db.QueryRowContext(ctx, `SELECT count(*) FROM outbox`).Scan(&rows))
	}
	stop()
	replicas.Wait()
	expectIDs(t, q, "outbox-1", "outbox-2", "outbox-3")
}

// overdue is a schedule whose ticks have all come.
type overdue []time.Time

func (o *overdue) Next(time.Time) (tick time.Time) {
	if len(*o) > 0 {
		tick, *o = (*o)[0], (*o)[1:]
	}
	return tick
}

func TestReplicasSubmitEachTickOnce(t *testing.T) {
	q := openQueue(t)
	var replicas sync.WaitGroup
	for _, zone := range []*time.Location{time.UTC, time.FixedZone("east", 5*3600+1800), time.FixedZone("west", -8*3600)} {
		schedule := must(parseSchedule("@daily"))
		first := schedule.Next(time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC).In(zone))
		replicas.Go(func() { keepSchedule(t.Context(), q, &overdue{first, schedule.Next(first)}) })
	}
	replicas.Wait()
	expectIDs(t, q, "heartbeat-2020-01-02T00:00:00Z", "heartbeat-2020-01-03T00:00:00Z")

	for _, spec := range []string{"@every 1m", "CRON_TZ=UTC", "* *"} {
		if _, err := parseSchedule(spec); err == nil {
			t.Errorf("the schedule %q was accepted", spec)
		}
	}
}
