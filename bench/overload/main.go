// Overload offers an HTTP server on loopback twice and five times what it can serve, and
// shows how much it still serves in time, behind workpool and behind two semaphores.
//
//	go run ./bench/overload [-for duration]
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
	"text/tabwriter"
	"time"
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
	flag.Parse()
	if flag.NArg() > 0 || *measured < 100*time.Millisecond || *measured > time.Minute {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(os.Stdout, 2*deadline, *measured); err != nil {
		fmt.Fprintln(os.Stderr, "overload:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, warmUp, measured time.Duration) error {
	fmt.Fprintf(out, "Capacity %.0f/s, longest wait %v, client's deadline %v. Waits are those of the requests that started.\n\n", capacity, maxWait, deadline)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "load\tserver\tlongest stall\tserved, of capacity\trefused\ttimed out\twait p50\twait max\trefusal p50\t")
	for _, load := range []float64{2, 5} {
		for _, g := range gates {
			t, err := offer(g, load*capacity, warmUp, measured)
			if err != nil {
				return fmt.Errorf("%s at %g×: %w", g.name, load, err)
			}
			fmt.Fprintf(table, "%g×\t%s\t%v\t%.1f%%\t%d\t%d\t%v\t%v\t%v\t\n", load, g.name,
				t.stall.Round(time.Millisecond),
				100*float64(t.served)/measured.Seconds()/capacity, len(t.refusals), t.timedOut,
				quantile(t.waits, 0.5), quantile(t.waits, 1), quantile(t.refusals, 0.5))
		}
	}
	return table.Flush()
}
