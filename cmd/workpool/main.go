// Command workpool measures how many workers a real workload wants, and looks into
// the durable queues of package cluster.
//
// Run "workpool help" for its sub-commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
	"github.com/workpool/workpool/cmd/workpool/internal/queuecmd"
	"github.com/workpool/workpool/cmd/workpool/internal/sweepcmd"
)

func main() {
	os.Exit(run())
}

func run() (exitCode int) {
	// The first signal ends the command's context. A second one kills the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	err := newRoot().ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return 130
	}
	// An error about a flag or an argument quotes it.
	fmt.Fprintln(os.Stderr, "workpool:", plain.NewRedactor(os.Args[1:]).Error(err))
	return 1
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "workpool",
		Short:         "Tools for sizing and running worker pools",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: refuseEmptyFlags,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v
	root.AddCommand(sweepcmd.Sweep(), sweepcmd.Report(), sweepcmd.LoadDemo(), queuecmd.New())
	return root
}

// release is set by the linker in a release archive.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
