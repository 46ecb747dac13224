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
	Since     time.Time         `json:"since"`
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
	case t.Running:
		return "running"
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
	heading: "HANDLE\tSTATE\tSINCE\tSUBMITTED\tSTART\tFAILURES\tCRASHES\tID\tTASK\tCAUSE",
	none:    "There are no unfinished tasks.",
	row: func(t cluster.Task) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\t%s", t.Handle, stateOf(t), timeCell(t.Since), timeCell(t.Submitted),
			timeCell(t.Start), t.Failures, t.Crashes, cell(t.ID, 24), cell(string(t.Data), 40), cell(t.Cause, 100))
	},
	object: func(t cluster.Task) task {
		return task{t.Handle, t.ID, stateOf(t), t.Since, t.Submitted, t.Start, t.Failures, t.Crashes, t.Cause, t.Headers, payloadOf(t.Data)}
	},
}

func (o *options) tasks() *cobra.Command {
	var limit uint
	cmd := &cobra.Command{
		Use:   "tasks QUEUE",
		Short: "List a queue's unfinished tasks",
		Long: `Tasks shows a queue's unfinished tasks, oldest first, and then its delayed ones.
A task is running, or else it waits: it is queued, taken by a worker that has not
started it, in back-off after a failure, or delayed. SINCE is when it began to run or
to wait. The table shortens what is long; --json has it all.`,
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

var queueAndHandles = noURLs(func(cmd *cobra.Command, args []string) error {
	if len(args) < 2 {
		return errors.New(cmd.Name() + ` takes a queue's name, and handles from "queue tasks"`)
	}
	return nil
})

// eachHandle calls apply once for each handle, and returns how often that succeeded. It goes on
// after a task that is not found, since tasks finish all the time.
func eachHandle(handles []string, apply func(cluster.Handle) error) (n int, failed error) {
	for _, handle := range slices.Compact(slices.Sorted(slices.Values(handles))) {
		err := apply(cluster.Handle(handle))
		failed = errors.Join(failed, err)
		if err == nil {
			n++
		} else if !errors.Is(err, cluster.ErrNotFound) {
			break
		}
	}
	return n, failed
}

func (o *options) run() *cobra.Command {
	return &cobra.Command{
		Use:   "run QUEUE HANDLE...",
		Short: "End the delay or the back-off of tasks",
		Long: `Run ends the delay or the back-off of tasks, so that they run as soon as a worker has
a place. HANDLE is as "queue tasks" shows it.`,
		Args:              queueAndHandles,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				due, failed := eachHandle(args[1:], func(h cluster.Handle) error { return q.RunNow(cmd.Context(), h) })
				if o.json {
					return errors.Join(failed, writeJSON(cmd.OutOrStdout(), "", map[string]int{"due": due}, "\n"))
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "Made %s due.\n", plain.Count(due, "task"))
				return errors.Join(failed, err)
			})
		},
	}
}

func (o *options) cancel() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel QUEUE HANDLE...",
		Short: "Remove unfinished tasks for good",
		Long: `Cancel removes unfinished tasks for good. HANDLE is as "queue tasks" shows it.
A task is stopped if it is certain not to start. Any other may be with a worker,
which is told to interrupt it. With replicas, that includes every task that was queued.`,
		Args:              queueAndHandles,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				stops := 0
				cancelled, failed := eachHandle(args[1:], func(h cluster.Handle) error {
					stopped, err := q.Cancel(cmd.Context(), h)
					if stopped {
						stops++
					}
					return err
				})
				if o.json {
					return errors.Join(failed, writeJSON(cmd.OutOrStdout(), "", map[string]int{"cancelled": cancelled, "stopped": stops}, "\n"))
				}
				text := "Cancelled " + plain.Count(cancelled, "task") + "."
				if stops < cancelled {
					text += fmt.Sprintf(" Workers may have fetched %d, and are told to stop.", cancelled-stops)
				}
				_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
				return errors.Join(failed, err)
			})
		},
	}
}
