package queuecmd

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
)

type deadLetter struct {
	Seq       uint64    `json:"seq"`
	ID        string    `json:"id"`
	Cause     string    `json:"cause"`
	Attempts  int       `json:"attempts"`
	Submitted time.Time `json:"submitted"`
	Died      time.Time `json:"died"`
	Data      *string   `json:"data,omitempty"`        // if it is UTF-8,
	Binary    []byte    `json:"data_base64,omitempty"` // or else
}

func (o *options) list() *cobra.Command {
	return &cobra.Command{
		Use:   "list QUEUE",
		Short: "List a queue's dead letters, oldest first",
		Long: `List shows a queue's dead letters, oldest first. The table shortens what is long;
--json has it all.`,
		Args: noURLs(func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`list takes one queue's name, and shows its dead letters; "queue status" lists the queues`)
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			write := writeLetterTable
			if o.json {
				write = writeLetterArray
			}
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				return write(cmd.OutOrStdout(), q.DeadLetters(cmd.Context()))
			})
		},
	}
}

func writeLetterTable(w io.Writer, letters iter.Seq2[cluster.DeadLetter, error]) error {
	table, empty := newTable(w), true
	for l, err := range letters {
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		if empty {
			fmt.Fprintln(table, "SEQ\tDIED\tATTEMPTS\tID\tTASK\tCAUSE")
			empty = false
		}
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\t%s\t%s\n",
			l.Seq, l.Died.UTC().Format(time.RFC3339), l.Attempts, cell(l.ID, 24), cell(string(l.Data), 40), cell(l.Cause, 100))
	}
	if empty {
		fmt.Fprintln(table, "There are no dead letters.")
	}
	return table.Flush()
}

// writeLetterArray writes a letter at a time, since all may not fit in memory.
func writeLetterArray(w io.Writer, letters iter.Seq2[cluster.DeadLetter, error]) error {
	before, end := "[\n", "[]\n"
	for l, err := range letters {
		if err != nil {
			return err
		}
		out := deadLetter{Seq: l.Seq, ID: l.ID, Cause: l.Cause, Attempts: l.Attempts, Submitted: l.Submitted, Died: l.Died}
		if utf8.Valid(l.Data) {
			out.Data = new(string(l.Data))
		} else {
			out.Binary = l.Data
		}
		if err := writeJSON(w, before, out, ""); err != nil {
			return err
		}
		before, end = ",\n", "\n]\n"
	}
	_, err := io.WriteString(w, end)
	return err
}
