// Backends runs the tuner against real servers on this machine, in real time, beside fixed sizes.
//
//	scripts/with-databases go run ./dev/bench/backends postgres
//	go run ./dev/bench/backends http
//
// The first has four processes share eight locks of a PostgreSQL, for about three minutes. The
// second sends rows to a server that answers its excess with 429, for about half a minute.
// Each prints what it measured, and fails if the tuner missed its score.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "backends:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 {
		switch args[0] {
		case "postgres":
			return comparePostgres(ctx, args[1:])
		case "http":
			return compareHTTP(ctx, args[1:])
		case replicaCommand:
			return serveReplica(ctx, os.Stdin, os.Stdout)
		}
	}
	return errors.New("want postgres or http as the first argument")
}
