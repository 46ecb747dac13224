package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
)

// PostgreSQL's error codes.
const (
	undefinedTable = "42P01"
	duplicateTable = "42P07"
)

// spareConnsQuery leaves a tenth of the free connections to other clients.
const spareConnsQuery = `SELECT (current_setting('max_connections')::int
	- current_setting('superuser_reserved_connections')::int
	- sum(numbackends)::int) * 9 / 10 FROM pg_stat_database`

func openPostgres(ctx context.Context, spec Spec) (*Target, error) {
	t, statement, err := spec.statement()
	if err != nil {
		return nil, err
	}
	pool, name, err := connectPostgres(ctx, spec)
	if err != nil {
		return nil, err
	}
	t.Description.Name, t.close = name, pool.Close
	t.do = func(ctx context.Context, row params.Row) error {
		rows, err := pool.Query(ctx, statement.SQL, statement.Args(row)...)
		if err == nil {
			err = drain(rows.Next, rows.Err)
		}
		if spec.Query == "" && hasCode(err, undefinedTable) {
			return errNoDemo("--query")
		}
		return err
	}

	// Servers that only speak the protocol may not answer this.
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if pool.QueryRow(ctx, spareConnsQuery).Scan(&t.SpareConns) == nil {
		t.SpareConns = max(t.SpareConns, 1)
	}
	return t, nil
}

func connectPostgres(ctx context.Context, spec Spec) (pool *pgxpool.Pool, name string, err error) {
	if name, err = publicURL(spec.Address); err != nil {
		return nil, "", err
	}
	config, err := pgxpool.ParseConfig(spec.Address)
	if err != nil {
		// The outer error quotes the whole URL.
		return nil, "", fmt.Errorf("bad PostgreSQL URL: %w", cmp.Or(errors.Unwrap(err), err))
	}
	config.MaxConns = int32(spec.Conns)
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	// Connections idle between a size's rounds. A ping for each would be measured.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	if pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, "", err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, "", fmt.Errorf("cannot connect to %s: %w", name, connectCause(err))
	}
	return pool, name, nil
}

func loadPostgres(ctx context.Context, spec Spec, readings []weather.Reading) error {
	pool, _, err := connectPostgres(ctx, spec)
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
