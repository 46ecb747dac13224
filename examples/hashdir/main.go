// Hashdir prints the SHA-256 sum of every regular file under a directory, in the
// format that sha256sum -c reads.
//
// Usage:
//
//	hashdir [-workers n] [directory]
//
// The default directory is the Go installation. Symbolic links, pipes, sockets and
// devices under it are skipped. What cannot be read is reported, the rest is
// hashed, and the exit status is 1.
//
// It shows a stream: [workpool.Then] hashes files while the walk is still finding
// them, and yields the sums in the walk's order.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"time"

	"github.com/workpool/workpool"
)

func main() {
	workers := flag.Int("workers", 4*runtime.GOMAXPROCS(0), "the most files to hash at a time")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: hashdir [-workers n] [directory]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	root := flag.Arg(0)
	if flag.NArg() == 0 {
		root = goRoot(ctx)
	}
	if err := run(ctx, root, *workers, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "hashdir:", err)
		os.Exit(1)
	}
}

// goRoot asks the go command where it is installed. Without one it falls back on
// $GOROOT, and then on the installation that built this program.
func goRoot(ctx context.Context) string {
	if out, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output(); err == nil {
		return strings.TrimSpace(string(out))
	}
	return build.Default.GOROOT
}

func run(ctx context.Context, root string, workers int, stdout, stderr io.Writer) error {
	if err := checkRoot(root); err != nil {
		return err
	}
	// The best number of readers depends on the disk and on what is cached, so
	// workers is only a ceiling.
	pool, err := workpool.New(workers, workpool.WithAutoTune())
	if err != nil {
		return fmt.Errorf("-workers: %w", err)
	}
	defer pool.Close()

	var (
		start         = time.Now()
		out           = bufio.NewWriter(stdout)
		files, failed int
		bytes         int64
	)
	for sum, err := range workpool.Then(ctx, pool, regularFiles(root), hashFile) {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			failed++
			fmt.Fprintln(stderr, "hashdir:", err)
			continue
		}
		if _, err := fmt.Fprintln(out, sum); err != nil {
			return err
		}
		files++
		bytes += sum.size
	}
	if err := out.Flush(); err != nil {
		return err
	}

	fmt.Fprintf(stderr, "hashed %d files (%.1f MB) under %s in %v, up to %d at a time\n",
		files, float64(bytes)/1e6, root, time.Since(start).Round(time.Millisecond), pool.Stats().PeakRunning)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("stopped early: %w", context.Cause(ctx))
	case failed > 0:
		return fmt.Errorf("could not read %d of the files and directories", failed)
	}
	return nil
}

func checkRoot(root string) error {
	if root == "" {
		return errors.New("name a directory to hash")
	}
	info, err := os.Stat(root)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", root)
	}
	return err
}
