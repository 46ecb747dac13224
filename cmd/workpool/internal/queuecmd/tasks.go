package queuecmd

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cmd/workpool/internal/plain"
)

type task struct {
	Handle    cluster.Handle    `json:"handle"`
	ID        string            `json:"id"`
	State     string            `json:"state"`
	Submitted time.Time         `json:"submitted"`
	Start     time.Time         `json:"start,omitzero"`
	Failures  int               `json:"failures"`
	Crashes   int               `json:"crashes"`
	Cause     string            `json:"cause"`
	Headers   map[string]string `json:"headers,omitempty"`
	payload
}

func stateOf(t cluster.Task) string {
	switch {
	case t.Taken && t.Start.IsZero():
		return "taken"
	case t.Taken:
		return "back-off"
	case t.Start.IsZero():
		return "queued"
	}
	return "delayed"
}

var taskListing = listing[cluster.Task, task]{
	heading: "HANDLE\tSTATE\tSUBMITTED\tSTART\tFAILURES\tCRASHES\tID\tTASK\tCAUSE",
	none:    "There are no unfinished tasks.",
	row: func(t cluster.Task) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\t%s", cell(string(t.Handle), 24), stateOf(t), timeCell(t.Submitted),
			timeCell(t.Start), t.Failures, t.Crashes, cell(t.ID, 24), cell(string(t.Data), 40), cell(t.Cause, 100))
	},
	object: func(t cluster.Task) task {
		return task{t.Handle, t.ID, stateOf(t), t.Submitted, t.Start, t.Failures, t.Crashes, t.Cause, t.Headers, payloadOf(t.Data)}
	},
}

func (o *options) tasks() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "tasks QUEUE",
		Short: "List a queue's unfinished tasks",
		Long: `Tasks shows a queue's unfinished tasks, oldest first, and then its delayed ones.
A task is queued, taken by a worker, in back-off after a failure, or delayed.
The table shortens what is long; --json has it all.`,
		Args:              oneQueue,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				return taskListing.write(cmd.OutOrStdout(), o.json, func(yield func(cluster.Task, error) bool) {
					var n uint
					for t, err := range q.Tasks(cmd.Context()) {
						if n++; !yield(t, err) || n == limit {
							return
						}
					}
				})
			})
		},
	}
	cmd.Flags().UintVar(&limit, "limit", 0, "show only the first `n` (default: all)")
	return cmd
}

func (o *options) cancel() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel QUEUE HANDLE...",
		Short: "Remove unfinished tasks for good",
		Long: `Cancel removes unfinished tasks for good. HANDLE is as "queue tasks" shows it.
A task is stopped if it is certain not to start. Any other may be with a worker,
which is not interrupted and may run it once. With replicas, that includes every
task that was queued.`,
		Args: noURLs(func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New(`cancel takes a queue's name, and handles from "queue tasks"`)
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) (failed error) {
				cancelled, stops := 0, 0
				for _, handle := range slices.Compact(slices.Sorted(slices.Values(args[1:]))) {
					stopped, err := q.Cancel(cmd.Context(), cluster.Handle(handle))
					if failed = errors.Join(failed, err); errors.Is(err, cluster.ErrNotFound) {
						continue // tasks finish all the time, and the rest still need cancelling
					} else if err != nil {
						break
					}
					if cancelled++; stopped {
						stops++
					}
				}
				if o.json {
					return errors.Join(failed, writeJSON(cmd.OutOrStdout(), "", map[string]int{"cancelled": cancelled, "stopped": stops}, "\n"))
				}
				text := "Cancelled " + plain.Count(cancelled, "task") + "."
				if stops < cancelled {
					text += fmt.Sprintf(" Workers may have fetched %d, and may run each once.", cancelled-stops)
				}
				_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
				return errors.Join(failed, err)
			})
		},
	}
}
