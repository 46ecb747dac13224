package queuecmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
)

type deadLetter struct {
	Seq       uint64            `json:"seq"`
	ID        string            `json:"id"`
	Cause     string            `json:"cause"`
	Stack     string            `json:"stack,omitempty"`
	Attempts  int               `json:"attempts"`
	Submitted time.Time         `json:"submitted"`
	Died      time.Time         `json:"died"`
	Headers   map[string]string `json:"headers,omitempty"`
	payload
}

var letterListing = listing[cluster.DeadLetter, deadLetter]{
	heading: "SEQ\tDIED\tATTEMPTS\tID\tTASK\tCAUSE",
	none:    "There are no dead letters.",
	row: func(l cluster.DeadLetter) string {
		return fmt.Sprintf("%d\t%s\t%d\t%s\t%s\t%s", l.Seq, timeCell(l.Died), l.Attempts, cell(l.ID, 24), cell(string(l.Data), 40), cell(l.Cause, 100))
	},
	object: func(l cluster.DeadLetter) deadLetter {
		return deadLetter{l.Seq, l.ID, l.Cause, l.Stack, l.Attempts, l.Submitted, l.Died, l.Headers, payloadOf(l.Data)}
	},
}

func (o *options) list() *cobra.Command {
	return &cobra.Command{
		Use:   "list QUEUE",
		Short: "List a queue's dead letters, oldest first",
		Long: `List shows a queue's dead letters, oldest first. The table shortens what is long;
--json has it all, and a panic's stack. "queue tasks" shows the unfinished tasks.`,
		Args: noURLs(func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`list takes one queue's name, and shows its dead letters; "queue status" lists the queues`)
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				return letterListing.write(cmd.OutOrStdout(), o.json, q.DeadLetters(cmd.Context()))
			})
		},
	}
}
