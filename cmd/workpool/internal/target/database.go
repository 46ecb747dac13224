package target

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
)

// This file has what the databases share.

// statement returns a target that lacks only its database, and the SQL to run there.
func (s Spec) statement() (*Target, params.Statement, error) {
	query, table, err := s.orDemo(s.Query, demoQuery)
	if err != nil {
		return nil, params.Statement{}, err
	}
	t := &Target{params: table}
	t.Description.Task = query
	statement, err := table.SQL(query)
	return t, statement, err
}

// drain reads every row of a query's result.
func drain(next func() bool, err func() error) error {
	for more := true; more; {
		more = next()
	}
	return err()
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

// connectCause picks the reason out of a driver's report on every server and
// protocol that it tried.
func connectCause(err error) error {
	var (
		selection topology.ServerSelectionError
		refusal   *pgconn.PgError
		network   *net.OpError
	)
	if errors.As(err, &selection) {
		for _, server := range selection.Desc.Servers {
			if server.LastError != nil {
				return connectCause(server.LastError)
			}
		}
	}
	switch {
	case errors.As(err, &refusal):
		return refusal
	case errors.As(err, &network):
		return network
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no suitable server answered in time")
	}
	return err
}
