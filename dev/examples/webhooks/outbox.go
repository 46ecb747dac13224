package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	_ "modernc.org/sqlite" // any database will do

	"github.com/workpool/workpool/cluster"
)

// An outbox is how to submit with a SQL transaction. A program adds a row in the transaction
// that makes its change, and so the hook is sent if and only if that commits:
//
//	INSERT INTO outbox (topic, body) VALUES ('orders', '{"paid":true}')
//
// A relay submits each row, and then deletes it. The row's id is the task's, so any number of
// replicas may relay, and one may die between the two steps. If the next comes more than two
// minutes later the hook is sent twice, with the same Webhook-Id.
type outbox struct {
	db *sql.DB
	q  *cluster.Queue[hook]
}

const (
	// AUTOINCREMENT, since an id that was used again would be taken for a duplicate. The checks
	// fail the transaction that adds a row which could never be submitted.
	outboxSchema = `CREATE TABLE IF NOT EXISTS outbox (
		id    INTEGER PRIMARY KEY AUTOINCREMENT,
		topic TEXT NOT NULL CHECK (length(topic) BETWEEN 1 AND 64 AND topic NOT GLOB '*[^A-Za-z0-9_-]*'),
		body  BLOB NOT NULL CHECK (length(CAST(body AS BLOB)) <= 524288))`

	outboxPoll = 200 * time.Millisecond
)

func openOutbox(ctx context.Context, path string, q *cluster.Queue[hook]) (outbox, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	if err != nil {
		return outbox{}, err
	}
	if _, err := db.ExecContext(ctx, outboxSchema); err != nil {
		return outbox{}, errors.Join(err, db.Close())
	}
	return outbox{db, q}, nil
}

// relay submits rows until ctx ends.
func (o outbox) relay(ctx context.Context) {
	for ctx.Err() == nil {
		err := o.relayOne(ctx)
		if err == nil {
			continue
		}
		if !errors.Is(err, sql.ErrNoRows) && ctx.Err() == nil {
			slog.Warn("the outbox is stuck; still trying", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(outboxPoll):
		}
	}
}

func (o outbox) relayOne(ctx context.Context) error {
	var id int64
	var h hook
	if err := o.db.QueryRowContext(ctx, `SELECT id, topic, body FROM outbox ORDER BY id LIMIT 1`).Scan(&id, &h.Topic, &h.Body); err != nil {
		return err
	}
	if _, _, err := o.q.Enqueue(ctx, h, cluster.WithTaskID(fmt.Sprint("outbox-", id)), jsonContent); err != nil {
		return err
	}
	_, err := o.db.ExecContext(ctx, `DELETE FROM outbox WHERE id = ?`, id)
	return err
}
