package target

import (
	"context"
	"errors"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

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
