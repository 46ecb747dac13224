package queuecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

const (
	statusTimeout  = 5 * time.Second
	statusesAtOnce = 64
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
taken, those that have failed are retrying, and those not yet cleared of
repeated crashes are suspects. A delayed task is not in the queue yet.
A queue that does not answer in a few seconds is an error, and the rest are shown.`,
		Args:              noURLs(cobra.ArbitraryArgs),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			return o.connect(func(conn *nats.Conn) (err error) {
				if len(names) == 0 {
					if names, err = cluster.NamesWith(cmd.Context(), conn, o.api()); err != nil {
						return err
					}
				}
				all, err := o.statuses(cmd.Context(), conn, names)
				if err != nil && len(all) == 0 {
					return err
				}
				return errors.Join(err, o.writeStatuses(cmd.OutOrStdout(), all))
			})
		},
	}
}

// statuses asks about the queues side by side, and returns those that answer in time with the
// errors of the rest.
func (o *options) statuses(ctx context.Context, conn *nats.Conn, names []string) (all []status, failed error) {
	pool, err := workpool.New(statusesAtOnce)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	all = []status{}
	for s, err := range workpool.Map(ctx, pool, slices.Values(names), func(ctx context.Context, name string) (status, error) {
		return o.statusInTime(ctx, conn, name)
	}) {
		if err != nil {
			failed = errors.Join(failed, err)
		} else {
			all = append(all, s)
		}
	}
	return all, failed
}

func (o *options) statusInTime(ctx context.Context, conn *nats.Conn, name string) (s status, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	q, err := o.open(ctx, conn, name)
	if err == nil {
		s, err = statusOf(ctx, q)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("queue %q did not answer in %v: %w", name, statusTimeout, err)
	}
	return s, err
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
