// Overload offers an HTTP server on loopback twice and five times what it can serve, and
// shows how much it still serves in time, behind workpool and behind two semaphores.
//
//	go run ./dev/bench/overload [-for duration] [-publish root]
//
// Requests arrive at random, whether or not earlier ones were answered. Every server gets
// the same ones. A stall is how late a request was sent: the server, in the same process,
// lost that time too.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster/dev/bench/internal/page"
)

// The server can do 400 requests a second, which leaves the processors with time to spare.
const (
	limit    = 20
	meanWork = 50 * time.Millisecond
	capacity = float64(limit * time.Second / meanWork)

	maxWait  = 100 * time.Millisecond
	deadline = 500 * time.Millisecond // the client's
)

func main() {
	measured := flag.Duration("for", 5*time.Second, "how long to measure each server at each load, from 100ms to 1m")
	root := flag.String("publish", "", "also write the shares served into the docs under `root`")
	flag.Parse()
	if flag.NArg() > 0 || *measured < 100*time.Millisecond || *measured > time.Minute {
		flag.Usage()
		os.Exit(2)
	}
	shares, err := run(os.Stdout, 2*deadline, *measured)
	if err == nil && *root != "" {
		err = page.Fill(filepath.Join(*root, page.Performance), "overload", shares)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "overload:", err)
		os.Exit(1)
	}
}

// run writes its report to out, and returns the shares served as a Markdown table.
func run(out io.Writer, warmUp, measured time.Duration) (shares string, err error) {
	fmt.Fprintf(out, "Capacity %.0f/s, longest wait %v, client's deadline %v. Waits are those of the requests that started.\n\n", capacity, maxWait, deadline)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "load\tserver\tlongest stall\tserved, of capacity\trefused\ttimed out\twait p50\twait max\trefusal p50\t")
	cells, waits := make([]string, len(gates)), make([]time.Duration, len(gates))
	for _, load := range []float64{2, 5} {
		for i, g := range gates {
			t, err := offer(g, load*capacity, warmUp, measured)
			if err != nil {
				return "", fmt.Errorf("%s at %g×: %w", g.name, load, err)
			}
			served := 100 * float64(t.served) / measured.Seconds() / capacity
			cells[i] += fmt.Sprintf(" %.0f%% |", served)
			waits[i] = quantile(t.waits, 0.5).Round(time.Millisecond) // the last load's is kept
			fmt.Fprintf(table, "%g×\t%s\t%v\t%.1f%%\t%d\t%d\t%v\t%v\t%v\t\n", load, g.name,
				t.stall.Round(time.Millisecond),
				served, len(t.refusals), t.timedOut,
				quantile(t.waits, 0.5), quantile(t.waits, 1), quantile(t.refusals, 0.5))
		}
	}
	shares = "| Server behind | Twice capacity | Five times | Median wait there |\n| --- | --: | --: | --: |\n"
	for i, g := range gates {
		shares += fmt.Sprintf("| %s |%s %d ms |\n", g.name, cells[i], waits[i].Milliseconds())
	}
	return shares, table.Flush()
}
