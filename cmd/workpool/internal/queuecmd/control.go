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
	var replicas int
	var changes []cluster.Option
	cmd := o.control("update", "Change a queue's capacity, lease or replicas", func(q *queue, ctx context.Context) error {
		return q.Update(ctx, changes...)
	})
	cmd.Long = `Update changes a queue's capacity, lease or replicas. A lower capacity drops no task.
While the queue has workers or taken tasks, its lease can be cut by half at most. With
more replicas, it returns when the new copies are whole.`
	cmd.Flags().StringVar(&capacity, "capacity", "", "the most unfinished tasks: a `number`, or \"unbounded\"")
	cmd.Flags().DurationVar(&lease, "lease", 0, "how long a silent worker keeps its tasks")
	cmd.Flags().IntVar(&replicas, "replicas", 0, "how many servers keep a copy")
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
		if cmd.Flags().Changed("replicas") {
			changes = append(changes, cluster.WithReplicas(replicas))
		}
		if len(changes) == 0 {
			return errors.New("update takes at least one of --capacity, --lease and --replicas")
		}
		return nil
	}
	return cmd
}

func (o *options) delete() *cobra.Command {
	return &cobra.Command{
		Use:               "delete QUEUE",
		Short:             "Delete a queue for good, with its tasks and dead letters",
		Args:              oneQueue,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				if err := q.Delete(cmd.Context()); err != nil {
					return err
				}
				if o.json {
					return writeJSON(cmd.OutOrStdout(), "", map[string]string{"deleted": q.Name()}, "\n")
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "Deleted queue %q.\n", q.Name())
				return err
			})
		},
	}
}
