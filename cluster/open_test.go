package cluster_test

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

func TestOpenRefusesBadNames(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"", "a.b", "*", ">", "a b", "a/b", `a\b`, "a\n", "Mail", "-a", "é", "\x1b[2J", strings.Repeat("a", 65)} {
		_, err := cluster.Open[int](s.ctx, s.conn, name)
		wantError(t, err, nil, fmt.Sprintf("queue name is %q", name))
	}
	good := []string{"0", "a-b_c", strings.Repeat("a", 64)}
	for _, name := range good {
		must(cluster.Open[int](s.ctx, s.conn, name))
	}
	sameTasks(t, must(cluster.Names(s.ctx, s.conn)), good)
}

func TestOpenRefusesBadOptions(t *testing.T) {
	s := newSite(t)
	for want, opt := range map[string]cluster.Option{
		"capacity is 0":          cluster.WithCapacity(0),
		"replicas is 6":          cluster.WithReplicas(6),
		"non-clustered":          cluster.WithReplicas(3),
		"lease is 1ms":           cluster.WithLease(time.Millisecond),
		"attempts is -1":         cluster.WithAttempts(-1),
		"back-off is 1m0s to 1s": cluster.WithBackoff(time.Minute, time.Second),
		"logger is nil":          cluster.WithLogger(nil),
		"codec is nil":           cluster.WithCodec[int](nil),
		"id function is nil":     cluster.WithID[int](nil),
		"zero Option":            {},
		"time-out is 0s":         cluster.WithTimeout(0),
		"maximum bytes is 5":     cluster.WithMaxBytes(5),
		`API prefix is "a.*"`:    cluster.WithAPIPrefix("a.*"),
		`API prefix is ""`:       cluster.WithAPIPrefix(""),
		"propagator is nil":      cluster.WithPropagator(nil, nil),

		"WithCodec is for the type string, want int": cluster.WithCodec(text{}),
		"WithID is for the type string, want int":    cluster.WithID(strings.ToLower),
	} {
		_, err := cluster.Open[int](s.ctx, s.conn, "q", opt)
		wantError(t, err, nil, want)
	}
	_, err := cluster.Open[int](s.ctx, nil, "q")
	wantError(t, err, nil, "connection is nil")
	_, err = cluster.Open[int](s.ctx, s.conn, "q", cluster.WithoutCreate())
	wantError(t, err, cluster.ErrNotFound, `"q"`)
	equal(t, "streams created", must(s.js.AccountInfo(s.ctx)).Streams, 0)
}

func TestOpenReadsStoredSettingsAndRefusesOthers(t *testing.T) {
	s := newSite(t)
	submit(s, open[int](s, cluster.WithCapacity(10)), 1)

	equal(t, "status", status(s, must(cluster.Open[int](s.ctx, s.conn, "q"))), cluster.Status{Capacity: 10, Replicas: 1, Lease: never, Queued: 1})

	for want, opt := range map[string]cluster.Option{
		"capacity is 10, want 20":        cluster.WithCapacity(20),
		"capacity is 10, want unbounded": cluster.WithCapacity(workpool.Unbounded),
		"replicas is 1, want 3":          cluster.WithReplicas(3),
		"lease is 1h0m0s, want 1m0s":     cluster.WithLease(time.Minute),
	} {
		_, err := cluster.Open[int](s.ctx, s.conn, "q", opt)
		wantError(t, err, cluster.ErrMismatch, want)
	}
}

func TestOpenRefusesStreamsThatCouldLoseTasks(t *testing.T) {
	s := newSite(t)
	open[int](s)
	for want, change := range map[string]func(*jetstream.StreamConfig){
		`workpool.format is "2", want "1"`: func(c *jetstream.StreamConfig) { c.Metadata = map[string]string{"workpool.format": "2"} },
		`workpool.format is "", want "1"`:  func(c *jetstream.StreamConfig) { c.Metadata = nil },
		"discard policy":                   func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld },
		"maximum age is 1h":                func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"messages per subject is 1":        func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1 },
		"maximum message size is -1":       func(c *jetstream.StreamConfig) { c.MaxMsgSize = -1 },
		"duplicate window is 1s":           func(c *jetstream.StreamConfig) { c.Duplicates = time.Second },
		"subjects are":                     func(c *jetstream.StreamConfig) { c.Subjects = []string{"other"} },
	} {
		original := must(s.js.Stream(s.ctx, "workpool-tasks-q")).CachedInfo().Config
		changed := original
		change(&changed)
		must(s.js.UpdateStream(s.ctx, changed))
		_, err := cluster.Open[int](s.ctx, s.conn, "q")
		wantError(t, err, cluster.ErrMismatch, want)
		must(s.js.UpdateStream(s.ctx, original))
	}

	consumer := must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().Config
	consumer.MaxDeliver = 3
	must(s.js.UpdateConsumer(s.ctx, "workpool-tasks-q", consumer))
	_, err := cluster.Open[int](s.ctx, s.conn, "q")
	wantError(t, err, cluster.ErrMismatch, "maximum deliveries is 3")
}

func TestOpenCompletesAHalfMadeQueueAndMayRace(t *testing.T) {
	s := newSite(t)
	submit(s, open[int](s), 7)
	check(t, s.js.DeleteStream(s.ctx, "workpool-dead-q"))
	check(t, s.js.DeleteConsumer(s.ctx, "workpool-tasks-q", "workers"))

	var openers sync.WaitGroup
	for _, name := range slices.Repeat([]string{"q", "new"}, 4) {
		openers.Go(func() {
			if _, err := cluster.Open[int](s.ctx, s.conn, name, cluster.WithLease(never)); err != nil {
				t.Error(err)
			}
		})
	}
	openers.Wait()
	sameTasks(t, collect(s, open[int](s)), []int{7})
}

// customServer is a server that the embedded package would not set up.
func customServer(t *testing.T, opts server.Options) *server.Server {
	t.Parallel()
	opts.DontListen, opts.NoSigs, opts.StoreDir = true, true, t.TempDir()
	srv := must(server.NewServer(&opts))
	srv.Start()
	t.Cleanup(srv.Shutdown)
	return srv
}

func connectTo(t *testing.T, srv nats.InProcessConnProvider, opts ...nats.Option) *nats.Conn {
	conn := must(nats.Connect("", append(opts, nats.InProcessServer(srv), nats.Timeout(hung))...))
	t.Cleanup(conn.Close)
	return conn
}

func customSite(t *testing.T, opts server.Options, connect ...nats.Option) *site {
	return siteOn(t, connectTo(t, customServer(t, opts), connect...))
}

func TestOpenSaysWhenTheServerHasNoJetStream(t *testing.T) {
	s := customSite(t, server.Options{})
	_, err := cluster.Open[int](s.ctx, s.conn, "q")
	wantError(t, err, nil, "jetstream not enabled")
}

func TestQueueUsesTheCredentialsAndInboxOfItsConnection(t *testing.T) {
	user := &server.User{Username: "ann", Password: "secret", Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{"$JS.API.>", "$JS.ACK.>", "workpool.q.>"}},
		Subscribe: &server.SubjectPermission{Allow: []string{"ann.>", "workpool.q.results.*"}},
	}}
	s := customSite(t, server.Options{JetStream: true, Users: []*server.User{user}},
		nats.UserInfo("ann", "secret"), nats.CustomInboxPrefix("ann"))
	q := open[int](s)
	submit(s, q, 1, 2)
	sameTasks(t, collect(s, q), []int{1, 2})
}

func TestSizeLimitFollowsASmallMaxPayload(t *testing.T) {
	s := customSite(t, server.Options{JetStream: true, MaxPayload: 64 << 10})
	q := open[string](s, cluster.WithCodec(text{}), cluster.WithAttempts(1))
	wantError(t, q.Submit(s.ctx, strings.Repeat("x", 56<<10+1)), cluster.ErrTooLarge, "at most 57344")
	submit(s, q, strings.Repeat("x", 56<<10))
	drain(s, q, 1, func(context.Context, string) error { return errBoom })
	equal(t, "dead letters", len(deadLetters(s, q)), 1)
}

func TestAFullAccountIsNotAFullQueue(t *testing.T) {
	s := customSite(t, server.Options{JetStream: true, JetStreamMaxStore: 64 << 10, JetStreamMaxMemory: 1 << 20})
	q := open[string](s)
	var err error
	for i := 0; i < 10 && err == nil; i++ {
		err = q.Submit(s.ctx, strings.Repeat("x", 32<<10))
	}
	wantError(t, err, nil, "resource")
}

func openAs[T any](s *site) error {
	_, err := cluster.Open[T](s.ctx, s.conn, "q")
	return err
}

func TestOpenRefusesAStructThatJSONWouldStoreAsNothing(t *testing.T) {
	type hidden struct{ to string } //nolint:unused // which is the mistake
	type skipped struct {
		To string `json:"-"`
	}
	type promoted struct{ email }
	type tree []tree
	s := newSite(t)
	for _, err := range []error{openAs[hidden](s), openAs[*hidden](s), openAs[[]hidden](s), openAs[skipped](s), openAs[struct{ hidden }](s)} {
		wantError(t, err, nil, "JSON would store none of the fields")
	}
	for _, err := range []error{openAs[struct{}](s), openAs[time.Time](s), openAs[promoted](s), openAs[*big.Int](s), openAs[tree](s), openAs[any](s)} {
		check(t, err)
	}
	_, err := cluster.Go[hidden](s.ctx, open[int](s, cluster.WithLease(30*time.Second)), 1)
	wantError(t, err, nil, "JSON would store none of the fields")
}
