package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	riverSchema = "workpool_bench"

	// River fetches only for its free workers, and by default every 100 ms. So it gets
	// many workers, and the shortest pause that it allows.
	riverWorkers = 2000
)

func (task) Kind() string { return "task" }

// openRivers returns River on each server, by the NATS that loses as much in a power cut.
func openRivers(ctx context.Context, urls []string) (rivers map[durability][]contender, closeAll func(), err error) {
	var pools []*pgxpool.Pool
	closeAll = func() {
		for _, db := range pools {
			_, _ = db.Exec(context.Background(), "DROP SCHEMA "+riverSchema+" CASCADE") // the next run drops it too
			db.Close()
		}
	}
	rivers = make(map[durability][]contender)
	for _, url := range urls {
		config, err := pgxpool.ParseConfig(url)
		if err != nil {
			return nil, closeAll, err
		}
		config.MaxConns = 2 * throughputLimit
		db, err := pgxpool.NewWithConfig(ctx, config)
		if err != nil {
			return nil, closeAll, err
		}
		pools = append(pools, db)
		c, d, err := openRiver(ctx, db)
		if err != nil {
			return nil, closeAll, fmt.Errorf("setting up River: %w", err)
		}
		rivers[d] = append(rivers[d], c)
	}
	return rivers, closeAll, nil
}

func openRiver(ctx context.Context, db *pgxpool.Pool) (c contender, d durability, err error) {
	var version string
	var syncs bool
	err = db.QueryRow(ctx, `SELECT current_setting('server_version'),
		current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'`).Scan(&version, &syncs)
	if err != nil {
		return c, d, err
	}
	if d = single; syncs {
		d = synced
	}
	if _, err := db.Exec(ctx, fmt.Sprintf("DROP SCHEMA IF EXISTS %s CASCADE; CREATE SCHEMA %[1]s", riverSchema)); err != nil {
		return c, d, err
	}
	driver, quiet := riverpgxv5.New(db), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: riverSchema, Logger: quiet})
	if err != nil {
		return c, d, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return c, d, err
	}
	config := river.Config{Schema: riverSchema, Logger: quiet, FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 20 * time.Millisecond}
	producer, err := river.NewClient(driver, &config)
	const jobs = riverSchema + ".river_job"
	return contender{
		name: "River, PostgreSQL " + version,
		submit: func(ctx context.Context, t task) error {
			_, err := producer.Insert(ctx, t, nil)
			return err
		},
		submitAll: func(ctx context.Context, tasks []task) error {
			params := make([]river.InsertManyParams, len(tasks))
			for i, t := range tasks {
				params[i].Args = t
			}
			_, err := producer.InsertManyFast(ctx, params)
			return err
		},
		// Autovacuum would have done so for a backlog that built up over time.
		prepare: func(ctx context.Context) error {
			_, err := db.Exec(ctx, "VACUUM ANALYZE "+jobs)
			return err
		},
		work: func(ctx context.Context, handle func(task)) error {
			config := config
			config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}}
			config.Workers = river.NewWorkers()
			river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[task]) error {
				handle(job.Args)
				return nil
			}))
			client, err := river.NewClient(driver, &config)
			if err == nil {
				err = client.Start(context.WithoutCancel(ctx))
			}
			if err != nil {
				return err
			}
			<-ctx.Done()
			return client.Stop(context.WithoutCancel(ctx))
		},
		awaitEmpty: func(ctx context.Context) error {
			for left := true; ; time.Sleep(5 * time.Millisecond) {
				err := db.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+jobs+" WHERE state IN ('available', 'running'))").Scan(&left)
				if err != nil || !left {
					return err
				}
			}
		},
		reset: func(ctx context.Context) error {
			_, err := db.Exec(ctx, "TRUNCATE "+jobs)
			return err
		},
	}, d, err
}
