package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/sweep"
)

// This file has what the databases share.

// script returns a target that lacks only its database, and the SQL to run there.
func (s Spec) script(dialect params.Dialect) (_ *Target, script params.Script, err error) {
	source := "--query"
	if s.QueryFile != "" {
		source = s.QueryFile
		if s.Query, err = params.ReadText(s.QueryFile); err != nil {
			return nil, script, fmt.Errorf("--query-file: %w", err)
		}
		if s.Query = strings.TrimRight(s.Query, " \t\n"); s.Query == "" {
			return nil, script, fmt.Errorf("--query-file: %s is empty", s.QueryFile)
		}
	}
	if err := dialect.Check(s.Query); err != nil { // first, since what looks like a placeholder may be none
		return nil, script, fmt.Errorf("%s: %w", source, err)
	}
	query, table, err := s.orDemo(s.Query, demoQuery)
	if err != nil {
		return nil, script, err
	}
	if script, err = table.SQL(query, dialect); err != nil {
		return nil, script, fmt.Errorf("%s: %w", source, err)
	}
	return &Target{Description: sweep.Target{Task: query}, params: table}, script, nil
}

func (s Spec) hasQuery() bool { return s.Query != "" || s.QueryFile != "" }

// An executor runs a statement on one connection, and returns how many rows it read or wrote.
type executor func(context.Context, params.Statement, params.Row) (rows int, err error)

// runScript runs a task's statements, all or none.
func runScript(ctx context.Context, script params.Script, row params.Row, execute executor) (err error) {
	control := func(ctx context.Context, sql string) error {
		_, err := execute(ctx, params.Statement{SQL: sql}, row)
		return err
	}
	if script.Begin != "" {
		defer func() {
			if err != nil { // ctx may have ended, and the connection must not keep its locks
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
				defer cancel()
				_ = control(ctx, "ROLLBACK") // it fails if the transaction or the connection has gone
			}
		}()
		if err := control(ctx, script.Begin); err != nil {
			return err
		}
	}
	total := 0
	for i, statement := range script.Statements {
		rows, err := execute(ctx, statement, row)
		if err != nil && len(script.Statements) > 1 {
			return fmt.Errorf("statement %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
		total += rows
	}
	sweep.AddRows(ctx, total)
	if script.End != "" {
		return control(ctx, script.End)
	}
	return nil
}

// drain reads every row of a query's result, and counts them.
func drain(next func() bool, err func() error) (rows int, _ error) {
	for next() {
		rows++
	}
	return rows, err()
}

// publicURL returns a database URL without its user, password and options. It
// refuses a password that parsers would take for the host or the path, and then
// quote.
func publicURL(address string) (string, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	rest, options, _ := strings.Cut(rest, "?")
	at := strings.LastIndex(rest, "@")
	beforeAt, _, atInOptions := strings.Cut(options, "@")
	if strings.ContainsAny(rest[:at+1], "/#") || atInOptions && !strings.Contains(beforeAt, "=") {
		return "", errors.New("the URL's password has a /, ? or #; write them as %2F, %3F and %23")
	}
	return scheme + "://" + rest[at+1:], nil
}

// cannotConnect reports what each host said, once.
func cannotConnect(name string, causes []string) error {
	var distinct []string
	for _, cause := range causes {
		if !slices.Contains(distinct, cause) {
			distinct = append(distinct, cause)
		}
	}
	return fmt.Errorf("cannot connect to %s: %s", name, strings.Join(distinct, "; "))
}
