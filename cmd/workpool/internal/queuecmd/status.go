package queuecmd

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

type status struct {
	Name         string  `json:"name"`
	Queued       int     `json:"queued"`
	Taken        int     `json:"taken"`
	Dead         int     `json:"dead"`
	Bytes        uint64  `json:"bytes"`
	Capacity     *int    `json:"capacity"` // null if unbounded
	Replicas     int     `json:"replicas"`
	LeaseSeconds float64 `json:"lease_seconds"`

	lease time.Duration
}

func (o *options) status() *cobra.Command {
	return &cobra.Command{
		Use:   "status [QUEUE...]",
		Short: "Show the counts and settings of some queues, or of all",
		Long: `Status shows the counts and settings of some queues, or of all. A task is queued
until a worker first fetches it, and then taken until it is done or dead.`,
		Args:              noURLs(cobra.ArbitraryArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			return o.connect(func(conn *nats.Conn) error {
				all, err := statuses(cmd.Context(), conn, names)
				switch {
				case err != nil:
					return err
				case o.json:
					return writeJSON(cmd.OutOrStdout(), "", all, "\n")
				}
				return writeStatuses(cmd.OutOrStdout(), all)
			})
		},
	}
}

func statuses(ctx context.Context, conn *nats.Conn, names []string) (_ []status, err error) {
	if len(names) == 0 {
		if names, err = cluster.Names(ctx, conn); err != nil {
			return nil, err
		}
	}
	all := make([]status, len(names))
	for i, name := range names {
		q, err := open(ctx, conn, name)
		if err != nil {
			return nil, err
		}
		s, err := q.Status(ctx)
		if err != nil {
			return nil, err
		}
		all[i] = status{name, s.Queued, s.Taken, s.Dead, s.Bytes, nil, s.Replicas, s.Lease.Seconds(), s.Lease}
		if s.Capacity != workpool.Unbounded {
			all[i].Capacity = &s.Capacity
		}
	}
	return all, nil
}

func writeStatuses(w io.Writer, all []status) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(w, "There are no queues.")
		return err
	}
	table := newTable(w)
	fmt.Fprintln(table, "QUEUE\tQUEUED\tTAKEN\tDEAD\tSIZE\tCAPACITY\tREPLICAS\tLEASE")
	for _, s := range all {
		capacity := "unbounded"
		if s.Capacity != nil {
			capacity = strconv.Itoa(*s.Capacity)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\t%d\t%v\n",
			s.Name, s.Queued, s.Taken, s.Dead, humanize.IBytes(s.Bytes), capacity, s.Replicas, s.lease)
	}
	return table.Flush()
}
