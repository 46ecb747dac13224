package queuecmd

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

// control returns a command that changes a queue, and then shows its status.
func (o *options) control(verb, summary string, apply func(*queue, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " QUEUE",
		Short:             summary,
		Args:              oneQueue,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				if err := apply(q, cmd.Context()); err != nil {
					return err
				}
				s, err := statusOf(cmd.Context(), q)
				if err != nil {
					return err
				}
				return o.writeStatuses(cmd.OutOrStdout(), []status{s})
			})
		},
	}
}

func (o *options) pause() *cobra.Command {
	return o.control("pause", "Stop handing out a queue's tasks, and go on accepting them", (*queue).Pause)
}

func (o *options) resume() *cobra.Command {
	return o.control("resume", "End a queue's pause", (*queue).Resume)
}

func (o *options) update() *cobra.Command {
	var capacity string
	var lease time.Duration
	var changes []cluster.Option
	cmd := o.control("update", "Change a queue's capacity or lease", func(q *queue, ctx context.Context) error {
		return q.Update(ctx, changes...)
	})
	cmd.Long = `Update changes a queue's capacity or lease. A lower capacity drops no task. While the
queue has workers or taken tasks, its lease can be cut by half at most.`
	cmd.Flags().StringVar(&capacity, "capacity", "", "the most unfinished tasks: a `number`, or \"unbounded\"")
	cmd.Flags().DurationVar(&lease, "lease", 0, "how long a silent worker keeps its tasks")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("capacity") {
			n, err := strconv.Atoi(capacity)
			if capacity == "unbounded" {
				n = workpool.Unbounded
			} else if err != nil {
				return hideCredentials(fmt.Errorf(`--capacity is %q, want a number or "unbounded"`, capacity))
			}
			changes = append(changes, cluster.WithCapacity(n))
		}
		if cmd.Flags().Changed("lease") {
			changes = append(changes, cluster.WithLease(lease))
		}
		if len(changes) == 0 {
			return errors.New("update takes --capacity, --lease or both")
		}
		return nil
	}
	return cmd
}
