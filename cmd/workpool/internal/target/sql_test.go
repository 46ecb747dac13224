package target

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/workpool/workpool/sweep"
)

func freshSQLite(t *testing.T, schema string) (string, *sql.DB) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "50% #1.db")
	db, err := sql.Open("sqlite", sqliteURI(path, "rwc"))
	check(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(schema)
	check(t, err)
	return path, db
}

// rowsPerTask runs a few tasks as a sweep does.
func rowsPerTask(t *testing.T, spec Spec) int {
	t.Helper()
	target := open(t, spec)
	r, err := sweep.Run(t.Context(), func(ctx context.Context) error { return target.Do(ctx, sweep.TaskNumber(ctx)) },
		sweep.WithWorkers(1), sweep.WithTasks(1), sweep.WithRounds(1), sweep.WithTuneTime(0))
	check(t, err)
	if !r.CountsRows {
		t.Errorf("%+v: rows were not counted", spec)
	}
	return int(r.Sizes[0].Rows)
}

const createLedger = "CREATE TABLE ledger (id integer, tag text, amount integer CHECK (id <> 13 OR amount > 0))"

// testScript runs transfers, of which one fails half way.
func testScript(t *testing.T, address string, scan func(query string, into ...any) error) {
	t.Helper()
	spec := Spec{Address: address, Conns: 12, QueryFile: writeFile(t, "q.sql", "\uFEFF-- a transfer; both or neither\r\n"+
		"SELECT count(*) FROM ledger;\r\n"+
		"INSERT INTO ledger VALUES ({{seq()}}, {{uuid()}}, {{random(1, 1000)}});\r\n"+
		"INSERT INTO ledger VALUES ({{seq()}}, {{uuid()}}, -CAST({{random(1, 1000)}} AS integer));\r\n")}
	target := open(t, spec)
	together(t, target, 12)
	wantError(t, target.Do(t.Context(), 12), "statement 3: ")
	check(t, target.Do(t.Context(), 13))

	var rows, ids, tags, sum int
	check(t, scan("SELECT count(*), count(DISTINCT id), count(DISTINCT tag), sum(amount) FROM ledger", &rows, &ids, &tags, &sum))
	if rows != 26 || ids != 13 || tags != 13 || sum != 0 {
		t.Errorf("got %d rows, %d ids, %d tags and a sum of %d", rows, ids, tags, sum)
	}
	for query, want := range map[string]int{
		"SELECT * FROM ledger WHERE id = 99":                            0,
		"SELECT * FROM ledger WHERE id < 3":                             4,
		"UPDATE ledger SET tag = '' WHERE id = 1; SELECT 1":             3,
		"BEGIN; DELETE FROM ledger WHERE id < 4 RETURNING id; ROLLBACK": 6,
	} {
		if got := rowsPerTask(t, Spec{Address: address, Query: query}); got != want {
			t.Errorf("%s: got %d rows a task, want %d", query, got, want)
		}
	}
}

func TestSQLiteRunsAScriptAsOneTransaction(t *testing.T) {
	path, db := freshSQLite(t, createLedger)
	testScript(t, path, func(query string, into ...any) error { return db.QueryRow(query).Scan(into...) })
}

func TestPostgresRunsAScriptAsOneTransaction(t *testing.T) {
	for _, variable := range []string{"WORKPOOL_POSTGRES_URL", "WORKPOOL_PGBOUNCER_URL"} {
		t.Run(variable, func(t *testing.T) {
			direct, conn := freshPostgres(t)
			_, address := freshDatabase(t, variable)
			address.Path = direct.Path
			_, err := conn.Exec(t.Context(), createLedger)
			check(t, err)
			testScript(t, address.String(), func(query string, into ...any) error { return conn.QueryRow(t.Context(), query).Scan(into...) })
		})
	}
}

func TestMongoCountsDocuments(t *testing.T) {
	address, db := freshMongo(t)
	_, err := db.Collection("c").InsertMany(t.Context(), []bson.M{{"n": 1}, {"n": 1}})
	check(t, err)
	for filter, want := range map[string]int{`{"n": {{random(1, 1)}}}`: 2, `{"n": "1"}`: 0} {
		if got := rowsPerTask(t, Spec{Address: address.String(), Collection: "c", Filter: filter}); got != want {
			t.Errorf("%s: got %d documents a task, want %d", filter, got, want)
		}
	}
}

func TestASlowSQLiteQueryCanBeStopped(t *testing.T) {
	const endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n+1 FROM c) SELECT n FROM c WHERE n = 1"
	path, db := freshSQLite(t, createSeen)
	stops := func(query string) {
		target := open(t, Spec{Address: path, Query: query})
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		// A wait for a lock that ignored ctx would end in another error.
		if err := target.Do(ctx, 0); err == nil || ctx.Err() == nil {
			t.Errorf("%s: got %v", query, err)
		} else if query != endless {
			wantError(t, err, "deadline exceeded")
		}
	}
	stops(endless)
	stops("SELECT 1; INSERT INTO seen (n) " + endless)

	tx, err := db.Begin()
	check(t, err)
	_, err = tx.Exec("DELETE FROM seen") // which takes the lock, if the last task let go of it
	check(t, err)
	stops("DELETE FROM seen")
	check(t, tx.Rollback())
}

// testBraces follows the advice for text that looks like a placeholder. The query has a row if that is right.
func testBraces(t *testing.T, address, query string) {
	t.Helper()
	err := firstError(t, Spec{Address: address, Query: fmt.Sprintf(query, "'{{red}}'")})
	wantError(t, err, "if it is meant as text, write ")
	advice := err.Error()[strings.LastIndex(err.Error(), ": "):][2:]
	if rows := rowsPerTask(t, Spec{Address: address, Query: fmt.Sprintf(query, advice)}); rows != 1 {
		t.Errorf("%s gave %d rows", advice, rows)
	}
}

func TestSQLiteTextThatLooksLikeAPlaceholderCanBeWritten(t *testing.T) {
	path, _ := freshSQLite(t, createLedger)
	testBraces(t, path, "SELECT 1 WHERE hex(%s) = '7B7B7265647D7D'")
}

func TestPostgresArrayThatLooksLikeAPlaceholderCanBeWritten(t *testing.T) {
	address, _ := freshPostgres(t)
	testBraces(t, address.String(), "SELECT 1 WHERE ARRAY[['red']] = %s")
}
