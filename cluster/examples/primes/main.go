// Command primes counts prime numbers with as many worker processes as you start.
// Kill a worker at any time: the answer stays right.
//
//	go run ./examples/primes produce   # holds the queue, and prints the answer
//	go run ./examples/primes work      # in each of several other terminals
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/big"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
)

// A span is a task: count the primes from From up to, but not including, To.
type span struct{ From, To int64 }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("primes", flag.ExitOnError)
	address := flags.String("address", "127.0.0.1:4333", "where the producer listens")
	dir := flags.String("dir", "primes-data", "where the producer keeps the queue")
	below := flags.Int64("below", 20_000_000, "count the primes below this")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch flags.Arg(0) {
	case "produce":
		return produce(ctx, *dir, *address, *below)
	case "work":
		return work(ctx, *address)
	}
	return errors.New("usage: primes [flags] produce|work")
}

func produce(ctx context.Context, dir, address string, below int64) error {
	server, err := embedded.Start(dir, embedded.WithListen(address))
	if err != nil {
		return err
	}
	defer server.Close()
	q, err := open(ctx, server.Conn())
	if err != nil {
		return err
	}

	const step = 50_000
	var counts []*cluster.Future[int]
	for from := int64(0); from < below; from += step {
		count, err := cluster.Go[int](ctx, q, span{from, min(from+step, below)})
		if err != nil {
			return err
		}
		counts = append(counts, count)
	}
	fmt.Println("waiting for workers at", server.URL())

	total := 0
	for _, count := range counts {
		n, err := count.Wait(ctx)
		if err != nil {
			return err
		}
		total += n
	}
	fmt.Println(total, "primes below", below)
	return q.Wait(ctx) // for the last acknowledgements
}

func work(ctx context.Context, address string) error {
	conn, err := nats.Connect(address, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()
	q, err := open(ctx, conn)
	if err != nil {
		return err
	}
	pool, err := workpool.New(runtime.GOMAXPROCS(0))
	if err != nil {
		return err
	}
	defer pool.Close()
	return cluster.Serve(ctx, q, pool, countPrimes)
}

func open(ctx context.Context, conn *nats.Conn) (*cluster.Queue[span], error) {
	return cluster.Open[span](ctx, conn, "primes", cluster.WithLease(5*time.Second))
}

func countPrimes(_ context.Context, s span) (count int, _ error) {
	for n := s.From; n < s.To; n++ {
		if big.NewInt(n).ProbablyPrime(0) { // exact below 2⁶⁴
			count++
		}
	}
	fmt.Println(count, "from", s.From)
	return count, nil
}
