// Bigfiles reads each file of a directory whole, and prints its checksum and its number
// of lines, while the files in memory never add up to more than a budget.
//
// Usage:
//
//	bigfiles [-budget megabytes] [directory]
//
// With no directory it makes 200 sparse files of 1 kB to 200 MB, and removes them afterwards.
// A file that cannot be read, or is larger than the budget, is reported, the rest are read,
// and the exit status is 1.
//
// It shows [workpool.WithBudget] and [workpool.WithItemCost]: a file's size counts from
// before it is read until the loop has finished with it, two stages later.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"time"

	"github.com/workpool/workpool"
)

const megabyte = 1_000_000

func main() {
	budget := flag.Int64("budget", 512, "the most `megabytes` of files to have in memory")
	flag.Parse()
	if flag.NArg() > 1 || *budget < 1 || *budget > math.MaxInt32 {
		fmt.Fprintln(os.Stderr, "usage: bigfiles [-budget megabytes] [directory]; the budget is from 1 to", math.MaxInt32)
		os.Exit(2)
	}
	// The budget bounds what is live. This keeps the garbage from doubling it.
	debug.SetMemoryLimit((*budget + 32) * megabyte)
	if err := readAll(flag.Arg(0), *budget*megabyte); err != nil {
		fmt.Fprintln(os.Stderr, "bigfiles:", err)
		os.Exit(1)
	}
}

func readAll(dir string, budget int64) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if dir == "" {
		dir, err = os.MkdirTemp("", "bigfiles")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := makeSamples(dir, 200, min(200*megabyte, budget)); err != nil {
			return err
		}
	}
	return run(ctx, dir, budget, os.Stdout, os.Stderr)
}

func run(ctx context.Context, dir string, budget int64, stdout, stderr io.Writer) error {
	files, err := list(dir)
	if err != nil {
		return err
	}
	p := &progress{out: stderr, files: len(files)}
	pool, err := workpool.New(8, workpool.WithBudget(budget), workpool.WithReport(time.Second/4, p.show))
	if err != nil {
		return err
	}
	defer pool.Close()

	failed := 0
	for summary, err := range summarize(ctx, pool, files) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failed++
			p.warn(fmt.Errorf("%s: %w", files[p.done.Load()].path, err)) // results come in the order of the files
		} else if _, err := fmt.Fprintln(stdout, summary); err != nil {
			return err
		}
		p.done.Add(1)
	}
	if failed > 0 {
		return fmt.Errorf("could not read %d of %d files", failed, len(files))
	}
	return nil
}
