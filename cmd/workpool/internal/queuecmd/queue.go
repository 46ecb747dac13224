// Package queuecmd is the command "queue", which looks into durable queues.
package queuecmd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
)

// options are the flags that every sub-command has.
type options struct {
	source
	json bool
}

// New returns the command "queue".
func New() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "Show and control durable queues, their tasks and their dead letters",
		Long: `Queue works on the queues of package cluster, and never creates one. A dead
letter is a task that was given up on, kept with the cause.

Name the servers with --url or $NATS_URL. For an embedded server that is not
running, name its directory with --dir.`,
		Example: `  workpool queue status --url nats://localhost:4222
  workpool queue tasks emails --limit 20 --dir data
  workpool queue update emails --capacity 50000 --dir data
  workpool queue list emails --dir data --json
  workpool queue retry emails --cause 503 --dir data
  workpool queue limit partner --size 10 --url nats://localhost:4222`,
		Args: noURLs(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	o.addFlags(cmd)
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print JSON instead of text")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if cmd.HasParent() {
			err = cmd.Parent().FlagErrorFunc()(cmd, err)
		}
		return hideCredentials(err)
	})
	cmd.AddCommand(o.status(), o.tasks(), o.cancel(), o.run(), o.pause(), o.resume(), o.update(), o.delete(),
		o.list(), o.retry(), o.purge(), o.limit())
	return cmd
}

// noURLs refuses a misplaced URL before an error can quote it.
func noURLs(next cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "://") || strings.Contains(arg, "@") }) {
			return errors.New("a server's URL goes after --url")
		}
		return next(cmd, args)
	}
}

var oneQueue = noURLs(func(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New(cmd.Name() + ` takes one queue's name; "queue status" lists the queues`)
	}
	return nil
})

// A queue's tasks are never decoded here, so their type does not matter.
type queue = cluster.Queue[struct{}]

func (s *source) open(ctx context.Context, conn *nats.Conn, name string) (*queue, error) {
	return cluster.Open[struct{}](ctx, conn, name, cluster.WithoutCreate(), s.api())
}

// withQueue calls use on the queue called name.
func (o *options) withQueue(ctx context.Context, name string, use func(*queue) error) error {
	return o.connect(func(conn *nats.Conn) error {
		q, err := o.open(ctx, conn, name)
		if err != nil {
			return err
		}
		return use(q)
	})
}
