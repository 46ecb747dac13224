// Package target turns what a user names, such as a database URL and a query, into
// a task that can be run many times at once.
package target

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/internal/retry"
	"github.com/workpool/workpool/sweep"
)

// connectTimeout is how long a server has to answer, unless its URL says otherwise.
const connectTimeout = 3 * time.Second

// A Spec is a target as the command line describes it. Its errors name the flags.
type Spec struct {
	Address string   // a URL, PostgreSQL's keywords, a SQLite file or a built-in task; empty for the demo
	Command []string // instead of Address
	Params  string   // the path of a file
	TLSCA   string   // the path of a file

	Query              string
	QueryFile          string // instead of Query
	Collection, Filter string
	Method, Body       string
	BodyFile           string // instead of Body
	Headers            []string

	// Conns is the most tasks that will run at once. A driver's connection pool gets
	// this size, so that no task waits in it.
	Conns int
}

// A Target is ready to run tasks. Its description and its errors hold no secrets.
type Target struct {
	Description sweep.Target

	// SpareConns is how many connections the server can give without turning its
	// other clients away, or 0 if that is not known.
	SpareConns int

	params   *params.Table
	do       func(context.Context, params.Row) error
	close    func()
	redactor plain.Redactor
}

// Open checks spec, and connects to its server if it has one.
func Open(ctx context.Context, spec Spec) (*Target, error) {
	redactor := spec.redactor()
	t, err := spec.open(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), redactor.Error(err))
	}
	t.redactor = redactor
	if t.params.Source != "" {
		t.Description.ParamRows = len(t.params.Rows)
	}
	return t, nil
}

// Do runs the nth task. It is safe for concurrent use.
func (t *Target) Do(ctx context.Context, n int) error {
	err := t.do(ctx, t.params.Row(n))
	if after, ok := retry.IsThrottled(err); ok {
		return workpool.Throttled(t.redactor.Error(err), after)
	}
	return t.redactor.Error(err)
}

// Close releases the target's connections and temporary files.
func (t *Target) Close() {
	if t.close != nil {
		t.close()
	}
}

func (s Spec) open(ctx context.Context) (*Target, error) {
	s.Address = withLowerScheme(s.Address)
	k, err := s.kind()
	if err != nil {
		return nil, err
	}
	for _, flag := range []struct{ name, value string }{
		{"query", s.Query}, {"query-file", s.QueryFile}, {"tls-ca", s.TLSCA},
		{"collection", s.Collection}, {"filter", s.Filter}, {"method", s.Method},
		{"header", strings.Join(s.Headers, "")}, {"body", s.Body}, {"body-file", s.BodyFile}, {"params", s.Params},
	} {
		if flag.value != "" && !slices.Contains(k.flags, flag.name) {
			return nil, fmt.Errorf("--%s does not apply to %s", flag.name, k.name)
		}
	}
	return k.open(ctx, s)
}

func (s Spec) redactor() plain.Redactor {
	args := append([]string{s.Address}, s.Command...)
	for _, header := range s.Headers {
		args = append(args, "--header", header)
	}
	return plain.NewRedactor(args)
}
