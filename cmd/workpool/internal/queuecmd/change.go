package queuecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/plain"
)

// A change is something done to dead letters, one at a time.
type change struct {
	verb, done, summary string
	apply               func(*queue, context.Context, uint64) error
}

func (o *options) retry() *cobra.Command {
	return o.command(change{"retry", "Retried", "Put dead letters back in their queue, with fresh attempts", (*queue).RetryDead})
}

func (o *options) purge() *cobra.Command {
	return o.command(change{"purge", "Purged", "Delete dead letters for good, and leave the queue's other tasks", (*queue).PurgeDead})
}

func (o *options) command(c change) *cobra.Command {
	var all bool
	var cause string
	cmd := &cobra.Command{
		Use:   c.verb + " QUEUE {SEQ... | --all | --cause TEXT}",
		Short: c.summary,
		Long:  c.summary + ".\nSEQ is a dead letter's number, as \"queue list\" shows it.",
		Args: noURLs(func(_ *cobra.Command, args []string) error {
			ways := slices.DeleteFunc([]bool{len(args) > 1, all, cause != ""}, func(given bool) bool { return !given })
			if len(args) == 0 || len(ways) != 1 {
				return errors.New(c.verb + " takes a queue's name, and either the numbers of dead letters, --cause with some text, or --all")
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			seqs, err := parseSeqs(args[1:])
			if err != nil {
				return err
			}
			return o.withQueue(cmd.Context(), args[0], func(q *queue) error {
				n, err := c.applyTo(cmd.Context(), q, seqs, cause)
				if errors.Is(err, workpool.ErrFull) {
					err = fmt.Errorf("queue %q is full, so the rest stay dead letters", args[0])
				}
				// The count is printed after an error too: those changes stand.
				if o.json {
					return errors.Join(err, writeJSON(cmd.OutOrStdout(), "", map[string]int{strings.ToLower(c.done): n}, "\n"))
				}
				_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", c.done, plain.Count(n, "dead letter"))
				return errors.Join(err, printErr)
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, c.verb+" every dead letter that there is now")
	cmd.Flags().StringVar(&cause, "cause", "", c.verb+" the dead letters whose cause contains this `text`")
	return cmd
}

func parseSeqs(args []string) (seqs []uint64, err error) {
	for _, arg := range args {
		seq, err := strconv.ParseUint(arg, 10, 64)
		if err != nil {
			return nil, fmt.Errorf(`%q is not a dead letter's number; see the SEQ column of "queue list"`, arg)
		}
		seqs = append(seqs, seq)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), nil
}

// applyTo changes the dead letters seqs, or if there are none, those whose cause contains
// some text. It stops at the first error.
func (c change) applyTo(ctx context.Context, q *queue, seqs []uint64, cause string) (n int, err error) {
	if len(seqs) == 0 {
		for letter, err := range q.DeadLetters(ctx) {
			if err != nil {
				return 0, err
			}
			if strings.Contains(letter.Cause, cause) {
				seqs = append(seqs, letter.Seq)
			}
		}
	}
	for i, seq := range seqs {
		if err := c.apply(q, ctx, seq); err != nil {
			return i, err
		}
	}
	return len(seqs), nil
}
