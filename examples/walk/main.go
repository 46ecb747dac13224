// Walk adds up the directories, files and bytes under a directory, by default the
// current one. It follows no symbolic link but the one that it is given.
//
// Usage:
//
//	walk [-workers n] [directory]
//
// It shows safe nesting with futures: each directory is a task that waits for a task
// per subdirectory, on the same pool. That works with one worker, at any depth.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/workpool/workpool"
)

func main() {
	workers := flag.Int("workers", 8, "the most directories to read at a time")
	flag.Parse()
	if flag.NArg() > 1 {
		fmt.Fprintln(os.Stderr, "usage: walk [-workers n] [directory]")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	if err := run(ctx, cmp.Or(flag.Arg(0), "."), *workers, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "walk:", err)
		os.Exit(1)
	}
}

// run prints the totals of what it could read, and returns the errors of the rest.
func run(ctx context.Context, root string, workers int, stdout io.Writer) error {
	pool, err := workpool.New(workers, workpool.WithQueue(0)) // subtasks need no queue
	if err != nil {
		return fmt.Errorf("-workers: %w", err)
	}
	defer pool.Close()

	total, err := measure(ctx, pool, root).Wait(ctx)
	if err != nil {
		return err
	}
	if total.dirs > 0 {
		if _, err := fmt.Fprintf(stdout, "%d directories, %d files, %d bytes\n", total.dirs, total.files, total.bytes); err != nil {
			return err
		}
	}
	return errors.Join(total.unread...)
}
