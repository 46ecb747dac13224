// Server is a TCP server that answers each line with the same in upper case.
//
// Usage:
//
//	server [-addr host:port] [-workers n] [-queue n] [-idle duration] [-grace duration]
//
// Try it with nc 127.0.0.1 7070. A client is greeted with "ready" when a worker
// takes it, or with "busy" if the workers and the queue are all taken. On Ctrl-C
// the server stops listening and gives its clients a grace period to finish.
//
// It shows a typed pool, load shedding with [workpool.Of.TrySubmit], and a shutdown
// with a deadline.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	var c config
	addr := flag.String("addr", "127.0.0.1:7070", "the address to listen on")
	flag.IntVar(&c.workers, "workers", 100, "the most clients to serve at a time")
	flag.IntVar(&c.queue, "queue", 100, "the most clients that may wait for a worker")
	flag.DurationVar(&c.idle, "idle", time.Minute, "how long a client may take over a line")
	flag.DurationVar(&c.grace, "grace", 5*time.Second, "how long clients get to finish after Ctrl-C")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "server: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		err = serve(ctx, listener, c, slog.Default())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}
