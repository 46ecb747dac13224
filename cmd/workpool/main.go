// Command workpool measures how many workers a real workload wants.
//
// Run "workpool help" for its sub-commands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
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
	case ctx.Err() != nil:
		return 130
	}
	fmt.Fprintln(os.Stderr, "workpool:", plain.Line(err.Error()))
	return 1
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "workpool",
		Short:         "Tools for sizing and running worker pools",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
