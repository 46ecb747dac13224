package target

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
)

// PostgreSQL's error codes.
const (
	undefinedTable     = "42P01"
	duplicateTable     = "42P07"
	undefinedStatement = "26000"
	duplicateStatement = "42P05"
)

func openPostgres(ctx context.Context, spec Spec) (*Target, error) {
	t, script, err := spec.script(params.PostgreSQL)
	if err != nil {
		return nil, err
	}
	pool, err := connectPostgres(ctx, spec)
	if err != nil {
		return nil, err
	}
	t.Description.Name, t.SpareConns, t.close = pool.name, pool.spare, pool.Close
	t.do = func(ctx context.Context, row params.Row) error {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
		err = runScript(ctx, script, row, func(ctx context.Context, s params.Statement, row params.Row) (int, error) {
			rows, err := conn.Query(ctx, s.SQL, s.Args(row)...)
			if err != nil {
				return 0, err
			}
			read, err := drain(rows.Next, rows.Err)
			return max(read, int(rows.CommandTag().RowsAffected())), err
		})
		switch {
		case !spec.hasQuery() && hasCode(err, undefinedTable):
			return errNoDemo("--query")
		case hasCode(err, undefinedStatement), hasCode(err, duplicateStatement):
			return fmt.Errorf("%w; behind a pooler such as PgBouncer, connect with default_query_exec_mode=exec", err)
		}
		return err
	}
	return t, nil
}

func loadPostgres(ctx context.Context, spec Spec, readings []weather.Reading) error {
	pool, err := connectPostgres(ctx, spec)
	if err != nil {
		return err
	}
	defer pool.Close()
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, demoSchema); err != nil {
			return err
		}
		rows := pgx.CopyFromSlice(len(readings), func(i int) ([]any, error) { return demoValues(readings[i]), nil })
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{DemoName}, demoColumns, rows); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, demoIndex+"; ANALYZE "+DemoName)
		return err
	})
	if hasCode(err, duplicateTable) {
		return errDemoExists
	}
	return err
}

func hasCode(err error, code string) bool {
	var pgErr *pgconn.PgError
	return errors.As(err, &pgErr) && pgErr.Code == code
}
