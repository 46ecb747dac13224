package target

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"time"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
)

// Writers wait their turn for busyTimeout, as they would in an application. Nothing interrupts
// SQLite's own wait, so that is done in short steps.
const (
	busyTimeout = 5 * time.Second
	busyStep    = 100 * time.Millisecond
)

// runSQLite runs a task's statements on a connection of its own, and stops when ctx ends.
func runSQLite(ctx context.Context, db *sql.DB, script params.Script, row params.Row) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for start := time.Now(); ; {
		tried := time.Now()
		err := runScript(ctx, script, row, func(ctx context.Context, s params.Statement, row params.Row) (int, error) {
			return executeSQLite(ctx, conn, s, row)
		})
		// A transaction of the user's that read and then wrote is refused at once, for good.
		refused := script.Begin != "" && time.Since(tried) < busyStep/2
		if sqliteCode(err)&0xff != sqlite3.SQLITE_BUSY || refused || time.Since(start) > busyTimeout {
			return err
		}
	}
}

func executeSQLite(ctx context.Context, conn *sql.Conn, s params.Statement, row params.Row) (int, error) {
	if s.Writes {
		result, err := conn.ExecContext(ctx, s.SQL, s.Args(row)...)
		if err != nil {
			return 0, err
		}
		changed, err := result.RowsAffected()
		return int(changed), err
	}
	stop, err := interruptWhenDone(ctx, conn)
	if err != nil {
		return 0, err
	}
	defer stop()
	rows, err := conn.QueryContext(ctx, s.SQL, s.Args(row)...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	return drain(rows.Next, rows.Err)
}

// interruptWhenDone interrupts what runs on conn if ctx ends before stop is called.
//
// The driver watches a query's context only until the first row, and has no method to interrupt
// one. So this reads the handle from its connection. TestASlowSQLiteQueryCanBeStopped fails if an
// upgrade of the driver moves that.
func interruptWhenDone(ctx context.Context, conn *sql.Conn) (stop func(), err error) {
	var handle uintptr
	err = conn.Raw(func(driverConn any) error {
		handle = uintptr(reflect.ValueOf(driverConn).Elem().FieldByName("db").Uint())
		return nil
	})
	if err != nil {
		return nil, err
	}
	interrupted := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		thread := libc.NewTLS()
		defer thread.Close()
		sqlite3.Xsqlite3_interrupt(thread, handle)
	})
	return func() {
		if !prevent() {
			<-interrupted // before the connection can be closed or used again
		}
	}, nil
}

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return sqlite3.SQLITE_OK
}
