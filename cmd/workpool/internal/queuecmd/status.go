package queuecmd

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

type status struct {
	Name          string  `json:"name"`
	Queued        int     `json:"queued"`
	Taken         int     `json:"taken"`
	Dead          int     `json:"dead"`
	Bytes         uint64  `json:"bytes"`
	Capacity      *int    `json:"capacity"` // null if unbounded
	Replicas      int     `json:"replicas"`
	LeaseSeconds  float64 `json:"lease_seconds"`
	Delayed       int     `json:"delayed"`
	Retrying      int     `json:"retrying"`
	Suspects      int     `json:"suspects"`
	OldestSeconds float64 `json:"oldest_seconds"`
	Paused        bool    `json:"paused"`

	lease, oldest time.Duration
}

func (o *options) status() *cobra.Command {
	return &cobra.Command{
		Use:   "status [QUEUE...]",
		Short: "Show the counts and settings of some queues, or of all",
		Long: `Status shows the counts and settings of some queues, or of all. A task is queued
until a worker first fetches it, and then taken until it is done or dead. Of the
taken, those that have failed are retrying, and those that run alone after
repeated crashes are suspects. A delayed task is not in the queue yet.`,
		Args:              noURLs(cobra.ArbitraryArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			return o.connect(func(conn *nats.Conn) error {
				all, err := o.statuses(cmd.Context(), conn, names)
				if err != nil {
					return err
				}
				return o.writeStatuses(cmd.OutOrStdout(), all)
			})
		},
	}
}

func (o *options) statuses(ctx context.Context, conn *nats.Conn, names []string) (_ []status, err error) {
	if len(names) == 0 {
		if names, err = cluster.NamesWith(ctx, conn, o.api()); err != nil {
			return nil, err
		}
	}
	all := make([]status, len(names))
	for i, name := range names {
		q, err := o.open(ctx, conn, name)
		if err != nil {
			return nil, err
		}
		if all[i], err = statusOf(ctx, q); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func statusOf(ctx context.Context, q *queue) (status, error) {
	s, err := q.Status(ctx)
	out := status{
		Name: q.Name(), Queued: s.Queued, Taken: s.Taken, Dead: s.Dead, Bytes: s.Bytes, Replicas: s.Replicas,
		LeaseSeconds: s.Lease.Seconds(), lease: s.Lease,
		Delayed: s.Delayed, Retrying: s.Retrying, Suspects: s.Suspects, Paused: s.Paused,
	}
	if s.Capacity != workpool.Unbounded {
		out.Capacity = &s.Capacity
	}
	if err == nil && s.Queued+s.Taken > 0 {
		var gauges map[string]float64
		gauges, err = q.Gauges(ctx)
		out.OldestSeconds = math.Round(gauges["oldest_seconds"])
		out.oldest = time.Duration(out.OldestSeconds) * time.Second
	}
	return out, err
}

func (o *options) writeStatuses(w io.Writer, all []status) error {
	if o.json {
		return writeJSON(w, "", all, "\n")
	}
	if len(all) == 0 {
		_, err := fmt.Fprintln(w, "There are no queues.")
		return err
	}
	table := newTable(w)
	fmt.Fprintln(table, "QUEUE\tQUEUED\tTAKEN\tDEAD\tSIZE\tCAPACITY\tREPLICAS\tLEASE\tDELAYED\tRETRYING\tSUSPECTS\tOLDEST\tPAUSED")
	for _, s := range all {
		capacity := "unbounded"
		if s.Capacity != nil {
			capacity = strconv.Itoa(*s.Capacity)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\t%d\t%v\t%d\t%d\t%d\t%v\t%t\n",
			s.Name, s.Queued, s.Taken, s.Dead, humanize.IBytes(s.Bytes), capacity, s.Replicas, s.lease,
			s.Delayed, s.Retrying, s.Suspects, s.oldest, s.Paused)
	}
	return table.Flush()
}
