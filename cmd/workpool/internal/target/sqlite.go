package target

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
	"github.com/workpool/workpool/internal/words"
)

func openSQLite(ctx context.Context, spec Spec) (*Target, error) {
	if spec.Address != "" {
		if info, err := os.Stat(spec.Address); err != nil || info.IsDir() {
			return nil, fmt.Errorf("%q is not a SQLite file, a URL or a built-in task (%s); a command goes after --",
				spec.Address, strings.Join(Builtins, ", "))
		}
		if !spec.hasQuery() {
			return nil, errors.New("a SQLite file needs --query")
		}
	}
	t, script, err := spec.script(params.SQLite)
	if err != nil {
		return nil, err
	}

	path, remove := spec.Address, func() {}
	t.Description.Name = "SQLite, " + path
	if path == "" {
		dir, err := os.MkdirTemp("", "workpool-")
		if err != nil {
			return nil, err
		}
		path, remove = filepath.Join(dir, "demo.db"), func() { os.RemoveAll(dir) }
		readings := weather.Readings()
		t.Description.Name = "SQLite, embedded, with " + words.Count(len(readings), "weather reading")
		if err := loadSQLite(ctx, path, readings); err != nil {
			remove()
			return nil, fmt.Errorf("filling the demo database: %w", err)
		}
	}

	db, err := sql.Open("sqlite", sqliteURI(path, "rw"))
	if err != nil {
		remove()
		return nil, err
	}
	db.SetMaxIdleConns(spec.Conns) // the number open has no limit
	t.close = func() {
		db.Close()
		remove()
	}
	t.do = func(ctx context.Context, row params.Row) error {
		err := runSQLite(ctx, db, script, row)
		if sqliteCode(err) == sqlite3.SQLITE_READONLY_DIRECTORY {
			return errors.New("the database's folder is read-only, and SQLite must make a journal there to write, " +
				"or even to read in WAL mode; copy the database to a folder that you can write")
		}
		return err
	}
	return t, nil
}

func sqliteURI(path, mode string) string {
	path = strings.NewReplacer("%", "%25", "?", "%3F", "#", "%23").Replace(filepath.ToSlash(filepath.Clean(path)))
	return fmt.Sprintf("file:%s?mode=%s&_pragma=busy_timeout(%d)&_time_format=sqlite", path, mode, busyStep.Milliseconds())
}

func loadSQLite(ctx context.Context, path string, readings []weather.Reading) error {
	db, err := sql.Open("sqlite", sqliteURI(path, "rwc"))
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after Commit
	if _, err := tx.Exec(demoSchema + ";" + demoIndex); err != nil {
		return err
	}
	insert, err := tx.Prepare("INSERT INTO " + DemoName + " VALUES (?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	for _, reading := range readings {
		if _, err := insert.Exec(demoValues(reading)...); err != nil {
			return err
		}
	}
	return tx.Commit()
}
