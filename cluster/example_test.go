package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	server, err := embedded.Start(dir)
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()

	type Email struct{ To string }
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	q, err := cluster.Open[Email](ctx, server.Conn(), "emails")
	if err != nil {
		log.Panic(err)
	}
	if err := q.Submit(ctx, Email{To: "ann@example.com"}); err != nil {
		log.Panic(err)
	}

	// This part may be in any number of other processes.
	pool, err := workpool.New(8)
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	err = q.Work(ctx, pool, func(_ context.Context, e Email) error {
		fmt.Println("sending to", e.To)
		stop() // in a real program, a signal does
		return nil
	})
	fmt.Println(err)
	// Output:
	// sending to ann@example.com
	// <nil>
}

// setUp returns a connection to a fresh server, and a pool. Calling done ends the
// context and closes both.
func setUp() (ctx context.Context, conn *nats.Conn, pool *workpool.Pool, done func()) {
	dir := must(os.MkdirTemp("", "example"))
	server := must(embedded.Start(dir, embedded.WithoutSync()))
	pool = must(workpool.New(4))
	ctx, cancel := context.WithCancel(context.Background())
	return ctx, server.Conn(), pool, func() {
		cancel()
		pool.Close()
		server.Close()
		os.RemoveAll(dir)
	}
}

// background runs a worker until the returned function is called.
func background(ctx context.Context, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- work(ctx) }()
	return func() {
		cancel()
		if err := <-ended; err != nil {
			log.Panic(err)
		}
	}
}

func ExampleQueue_SubmitAll() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[int](ctx, conn, "numbers"))

	fmt.Println(q.SubmitAll(ctx, []int{1, 2, 3}))
	fmt.Println("queued:", must(q.Status(ctx)).Queued)

	defer background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(context.Context, int) error { return nil })
	})()
	fmt.Println(q.Wait(ctx))
	fmt.Println("queued:", must(q.Status(ctx)).Queued)
	// Output:
	// 3 <nil>
	// queued: 3
	// <nil>
	// queued: 0
}

func ExampleQueue_TrySubmit() {
	ctx, conn, _, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "small", cluster.WithCapacity(1)))

	fmt.Println(q.TrySubmit(ctx, "first"))
	fmt.Println(errors.Is(q.TrySubmit(ctx, "second"), workpool.ErrFull))
	// Output:
	// <nil>
	// true
}

func ExampleGo() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "words"))
	defer background(ctx, func(ctx context.Context) error {
		return cluster.Serve(ctx, q, pool, func(_ context.Context, line string) ([]string, error) {
			return strings.Fields(line), nil
		})
	})()

	words := must(cluster.Go[[]string](ctx, q, "one two  three"))
	fmt.Println(words.Wait(ctx))
	// Output: [one two three] <nil>
}

func ExampleWithID() {
	ctx, conn, _, done := setUp()
	defer done()
	type Order struct{ Number string }
	q := must(cluster.Open[Order](ctx, conn, "orders", cluster.WithID(func(o Order) string { return o.Number })))

	fmt.Println(q.Submit(ctx, Order{"A-17"}))
	fmt.Println(q.Submit(ctx, Order{"A-17"}))
	fmt.Println("queued:", must(q.Status(ctx)).Queued)
	// Output:
	// <nil>
	// <nil>
	// queued: 1
}

// addrCodec stores an IPv4 address in four bytes.
type addrCodec struct{}

func (addrCodec) Encode(a netip.Addr) ([]byte, error) { return a.MarshalBinary() }

func (addrCodec) Decode(data []byte) (a netip.Addr, err error) {
	err = a.UnmarshalBinary(data)
	return a, err
}

func ExampleWithCodec() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[netip.Addr](ctx, conn, "hosts", cluster.WithCodec(addrCodec{}), cluster.WithResultCodec(addrCodec{})))
	defer background(ctx, func(ctx context.Context) error {
		return cluster.Serve(ctx, q, pool, func(_ context.Context, a netip.Addr) (netip.Addr, error) { return a.Next(), nil })
	})()

	next := must(cluster.Go[netip.Addr](ctx, q, netip.MustParseAddr("192.0.2.1")))
	fmt.Println(next.Wait(ctx))
	// Output: 192.0.2.2 <nil>
}

func ExampleQueue_DeadLetters() {
	ctx, conn, pool, done := setUp()
	defer done()
	q := must(cluster.Open[string](ctx, conn, "pages",
		cluster.WithAttempts(3), cluster.WithBackoff(time.Millisecond, time.Second), cluster.WithLogger(discard)))

	stop := background(ctx, func(ctx context.Context) error {
		return q.Work(ctx, pool, func(context.Context, string) error { return errors.New("503 from upstream") })
	})
	fmt.Println(q.Submit(ctx, "/index"), q.Wait(ctx))
	stop()

	for letter, err := range q.DeadLetters(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s failed %d times: %s\n", letter.Data, letter.Attempts, letter.Cause)
		fmt.Println(q.RetryDead(ctx, letter.Seq)) // or PurgeDead
	}
	status := must(q.Status(ctx))
	fmt.Println("queued:", status.Queued, "dead:", status.Dead)
	// Output:
	// <nil> <nil>
	// "/index" failed 3 times: 503 from upstream
	// <nil>
	// queued: 1 dead: 0
}

func ExampleNames() {
	ctx, conn, _, done := setUp()
	defer done()
	must(cluster.Open[string](ctx, conn, "thumbnails"))
	must(cluster.Open[string](ctx, conn, "emails"))

	fmt.Println(cluster.Names(ctx, conn))
	_, err := cluster.Open[string](ctx, conn, "mails", cluster.WithoutCreate())
	fmt.Println(err)
	// Output:
	// [emails thumbnails] <nil>
	// cluster: queue "mails": not found
}
