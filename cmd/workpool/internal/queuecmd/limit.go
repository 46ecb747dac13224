package queuecmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cmd/workpool/internal/plain"
)

type limit struct {
	Name         string   `json:"name"`
	Size         int      `json:"size"`
	LeaseSeconds float64  `json:"lease_seconds"`
	Holders      []holder `json:"holders"`
}

type holder struct {
	Process string `json:"process"`
	Places  int    `json:"places"`
	Waiting int    `json:"waiting"`
}

func (o *options) limit() *cobra.Command {
	var size int
	cmd := &cobra.Command{
		Use:   "limit NAME",
		Short: "Show who holds a shared limit, or change its size",
		Long: `Limit shows the processes that have places under a shared limit, or wait for them.
A lower size interrupts no call: none starts until fewer are running.`,
		Args: noURLs(func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("limit takes one shared limit's name")
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.connect(func(conn *nats.Conn) error {
				l, err := cluster.OpenLimit(cmd.Context(), conn, args[0], 0, cluster.WithoutCreate(), o.api())
				if err == nil && cmd.Flags().Changed("size") {
					err = l.Resize(cmd.Context(), size)
				}
				if err != nil {
					return err
				}
				s, err := l.Status(cmd.Context())
				if err != nil {
					return err
				}
				return o.writeLimit(cmd.OutOrStdout(), l.Name(), s)
			})
		},
	}
	cmd.Flags().IntVar(&size, "size", 0, "the new `number` of places")
	return cmd
}

func (o *options) writeLimit(w io.Writer, name string, s cluster.LimitStatus) error {
	out, held := limit{name, s.Size, s.Lease.Seconds(), []holder{}}, 0
	for _, h := range s.Holders {
		out.Holders = append(out.Holders, holder{h.Process, h.Places, h.Waiting})
		held += h.Places
	}
	if o.json {
		return writeJSON(w, "", out, "\n")
	}
	table := newTable(w)
	fmt.Fprintf(table, "Limit %q has %s, with %d held. Its lease is %v.\n", name, plain.Count(s.Size, "place"), held, s.Lease)
	if len(s.Holders) > 0 {
		fmt.Fprintln(table, "PROCESS\tPLACES\tWAITING")
	}
	for _, h := range s.Holders {
		fmt.Fprintf(table, "%s\t%d\t%d\n", cell(h.Process, 80), h.Places, h.Waiting)
	}
	return table.Flush()
}
