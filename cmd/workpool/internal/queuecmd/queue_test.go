package queuecmd_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/cmd/workpool/internal/queuecmd"
)

const nasty = "no\x1b[2J\u009b such\n\tmailbox"

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

type raw struct{}

func (raw) Encode(s string) ([]byte, error)    { return []byte(s), nil }
func (raw) Decode(data []byte) (string, error) { return string(data), nil }

// start returns a server with the empty queue "idle", and "emails", which has room
// for two tasks and has three dead letters.
func start(t *testing.T, dir string) *embedded.Server {
	server := must(embedded.Start(dir, embedded.WithoutSync(), embedded.WithListen("127.0.0.1:0")))
	t.Cleanup(func() { server.Close() })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must(cluster.Open[string](ctx, server.Conn(), "idle"))
	q := must(cluster.Open[string](ctx, server.Conn(), "emails", cluster.WithCodec(raw{}), cluster.WithCapacity(2),
		cluster.WithAttempts(1), cluster.WithLogger(slog.New(slog.DiscardHandler))))
	pool := must(workpool.New(1))
	defer pool.Close()
	ended := make(chan error)
	go func() { ended <- q.Work(ctx, pool, func(context.Context, string) error { return errors.New(nasty) }) }()
	for _, task := range []string{"ann", "\xff\x1b", strings.Repeat("é", 100)} {
		if err := errors.Join(q.Submit(ctx, task), q.Wait(ctx)); err != nil {
			t.Fatal(err)
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	return server
}

// run returns what the command prints, and then its error.
func run(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := queuecmd.New()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		out.WriteString("error: " + err.Error())
	}
	if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("%q printed a control character: %q", args, &out)
	}
	return out.String()
}

func expect(t *testing.T, pattern string, args ...string) {
	t.Helper()
	if got := run(t, args...); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%q printed\n%s\nwant a match for %s", args, got, pattern)
	}
}

func TestStatus(t *testing.T) {
	url := start(t, t.TempDir()).URL()
	expect(t, `^QUEUE   QUEUED  TAKEN  DEAD  SIZE  CAPACITY   REPLICAS  LEASE  DELAYED  RETRYING  SUSPECTS  OLDEST  PAUSED
emails  0       0      3     0 B   2          1         30s    0        0         0         0s      false
idle    0       0      0     0 B   unbounded  1         30s    0        0         0         0s      false
$`, "status", "--url", url)

	t.Setenv("NATS_URL", url)
	expect(t, `^\[{"name":"idle","queued":0,"taken":0,"dead":0,"bytes":0,"capacity":null,"replicas":1,"lease_seconds":30,"delayed":0,"retrying":0,"suspects":0,"oldest_seconds":0,"paused":false}\]\n$`, "status", "idle", "--json")
	expect(t, `^error: .*"typo": not found`, "status", "typo")
	expect(t, `^error: .*queue name is "\*"`, "status", "*")
}

func TestList(t *testing.T) {
	t.Setenv("NATS_URL", start(t, t.TempDir()).URL())
	expect(t, `^SEQ +DIED +ATTEMPTS +ID +TASK +CAUSE\n1 +\S+Z +1 +\w+ +ann +no.\[2J. such mailbox\n2 .*\n3 .* é{39}… .*\n$`, "list", "emails")
	expect(t, `^There are no dead letters.\n$`, "list", "idle")
	expect(t, `^\[\]\n$`, "list", "idle", "--json")

	var letters []struct {
		Seq         int
		Cause, Data string
		Binary      []byte `json:"data_base64"`
	}
	if err := json.Unmarshal([]byte(run(t, "list", "emails", "--json")), &letters); err != nil {
		t.Fatal(err)
	}
	if len(letters) != 3 || letters[0].Cause != nasty || string(letters[1].Binary) != "\xff\x1b" || letters[2].Data != strings.Repeat("é", 100) {
		t.Errorf("got %+v", letters)
	}
}

func TestRetryAndPurgeInADirectory(t *testing.T) {
	dir := t.TempDir()
	server := start(t, dir)
	expect(t, `another server has it open; .* --url`, "status", "--dir", dir)
	server.Close()

	expect(t, `^Retried 1 dead letter.\n$`, "retry", "emails", "2", "2", "--dir", dir)
	expect(t, `^Purged 0 dead letters.\nerror: .*dead letter 2: not found`, "purge", "emails", "2", "--dir", dir)
	expect(t, `^{"retried":1}\nerror: queue "emails" is full`, "retry", "emails", "--all", "--json", "--dir", dir)
	expect(t, `^{"purged":1}\n$`, "purge", "emails", "--all", "--json", "--dir", dir)
	expect(t, `"queued":2,"taken":0,"dead":0`, "status", "emails", "--json", "--dir", dir)
}

func TestTasksAreListedAndCancelled(t *testing.T) {
	server := start(t, t.TempDir())
	t.Setenv("NATS_URL", server.URL())
	expect(t, `^There are no unfinished tasks.\n$`, "tasks", "idle")
	q := must(cluster.Open[string](t.Context(), server.Conn(), "idle", cluster.WithCodec(raw{})))
	_, _, err := q.Enqueue(t.Context(), "later", cluster.WithStart(time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC)), cluster.WithHeader("a", "b"))
	if err := errors.Join(err, q.Submit(t.Context(), nasty)); err != nil {
		t.Fatal(err)
	}
	expect(t, `^HANDLE +STATE +SINCE +SUBMITTED +START +FAILURES +CRASHES +ID +TASK +CAUSE\nidle:1 +queued +\S+Z +\S+Z +- +0 +0 .* mailbox *\n`+
		`idle:d1 +delayed +\S+Z +\S+Z +2200-01-02T03:04:05Z .* later *\n$`, "tasks", "idle")
	expect(t, `^\[\n{"handle":"idle:1",.*}\n\]\n$`, "tasks", "idle", "--limit", "1", "--json")
	expect(t, `{"handle":"idle:d1","id":"\w+","state":"delayed",.*"headers":{"a":"b"},"data":"later"}`, "tasks", "idle", "--json")

	expect(t, `^Cancelled 1 task.\nerror: .*task "7": not found$`, "cancel", "idle", "7", "d1", "d1")
	expect(t, `^{"cancelled":1,"stopped":1}\n$`, "cancel", "idle", "idle:1", "--json")
	expect(t, `^\[\]\n$`, "tasks", "idle", "--json")
}

func TestPauseAndSettingsOutlastTheServer(t *testing.T) {
	dir := t.TempDir()
	start(t, dir).Close()
	expect(t, ` true\n$`, "pause", "idle", "--dir", dir)
	expect(t, `"capacity":7,.*"lease_seconds":5,.*"paused":true`, "update", "idle", "--capacity", "7", "--lease", "5s", "--json", "--dir", dir)
	expect(t, `"capacity":7,.*"lease_seconds":5,.*"paused":false`, "resume", "idle", "--json", "--dir", dir)
	expect(t, ` unbounded +1 +5s `, "update", "idle", "--capacity", "unbounded", "--dir", dir)
	expect(t, `error: .*non-clustered`, "update", "idle", "--replicas", "3", "--dir", dir)
	expect(t, `error: .*lease is 0s`, "update", "idle", "--lease", "0", "--dir", dir)
}

func TestDeadLettersArePickedByCauseAndAQueueIsDeleted(t *testing.T) {
	t.Setenv("NATS_URL", start(t, t.TempDir()).URL())
	expect(t, `^Retried 0 dead letters.\n$`, "retry", "emails", "--cause", "503")
	expect(t, `^Retried 2 dead letters.\nerror: .* is full`, "retry", "emails", "--cause", "mailbox")
	expect(t, `^Deleted queue "emails".\n$`, "delete", "emails")
	expect(t, `^error: .*"emails": not found`, "delete", "emails")
	expect(t, `^\[{"name":"idle",[^{]*$`, "status", "--json")
}

func TestTaskIsRunNowAndListedAsRunningUnderALimit(t *testing.T) {
	server := start(t, t.TempDir())
	t.Setenv("NATS_URL", server.URL())
	ctx, stop := context.WithCancel(t.Context())
	limit := must(cluster.OpenLimit(ctx, server.Conn(), "partner", 5))
	q := must(cluster.Open[string](ctx, server.Conn(), "idle", cluster.WithLimit(limit)))
	if _, _, err := q.Enqueue(ctx, "later", cluster.WithStart(time.Now().Add(time.Hour))); err != nil {
		t.Fatal(err)
	}
	pool := must(workpool.New(1))
	defer pool.Close()
	started, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- q.Work(ctx, pool, func(context.Context, string) error {
			close(started)
			<-ctx.Done()
			return nil
		})
	}()
	expect(t, `^Made 1 task due.\nerror: .*not a handle of this queue$`, "run", "idle", "idle:d1", "emails:1")
	<-started
	for tries := 0; !strings.Contains(run(t, "tasks", "idle"), " running "); tries++ { // a busy machine may answer late
		if tries == 100 {
			t.Fatal("the task is not listed as running")
		}
	}
	expect(t, `^Limit "partner" has 2 places, with 1 held. .*\nPROCESS +PLACES +WAITING\n\S+/\d+ +1 +0\n$`, "limit", "partner", "--size", "2")
	expect(t, `^error: .*limit "typo": not found`, "limit", "typo")
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}

// A connection that may not ask about one queue hears nothing of it, as when its servers are down.
func TestStatusShowsTheRestWhenOneQueueDoesNotAnswer(t *testing.T) {
	deny := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.INFO.workpool-dead-away"}}}
	srv := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), AuthTimeout: 60,
		Users: []*server.User{{Username: "app", Password: "a"}, {Username: "operator", Password: "o", Permissions: deny}},
	}))
	srv.Start()
	defer srv.Shutdown()
	conn := must(nats.Connect(srv.ClientURL(), nats.UserInfo("app", "a"), nats.Timeout(time.Minute)))
	defer conn.Close()
	must(cluster.Open[int](t.Context(), conn, "away"))
	must(cluster.Open[int](t.Context(), conn, "here"))
	expect(t, `^QUEUE .*\nhere .*\nerror: queue "away" did not answer in 5s`, "status", "--url", "nats://operator:o@"+srv.Addr().String())
}

func TestDomainIsUsed(t *testing.T) {
	srv := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, JetStreamDomain: "hub", StoreDir: t.TempDir(),
	}))
	srv.Start()
	defer srv.Shutdown()
	t.Setenv("NATS_URL", srv.ClientURL())
	expect(t, `^There are no queues.\n$`, "status", "--domain", "hub")
	expect(t, `error: .* not enabled at \$JS.other.API`, "pause", "q", "--domain", "other")
	expect(t, `error: .* not enabled at other`, "status", "--api-prefix", "other")
}

func TestBadArguments(t *testing.T) {
	t.Setenv("NATS_URL", "")
	missing := filepath.Join(t.TempDir(), "missing")
	expect(t, `error: say where the queues are`, "status")
	expect(t, `error: unknown command "stat"`, "stat")
	expect(t, `error: list takes one queue's name.* "queue status" lists the queues`, "list")
	expect(t, `error: .* either the numbers .* or --all`, "purge", "emails")
	expect(t, `error: .* either the numbers .* or --all`, "purge", "emails", "1", "--all")
	expect(t, `error: .* either the numbers .* or --all`, "purge", "emails", "--cause", "")
	expect(t, `error: .* either the numbers .* or --all`, "purge", "emails", "--cause", "a", "--all")
	expect(t, `error: "x" is not a dead letter's number`, "retry", "emails", "1", "x")
	expect(t, `error: cancel takes a queue's name, and handles`, "cancel", "emails")
	expect(t, `error: pause takes one queue's name`, "pause")
	expect(t, `error: update takes at least one of`, "update", "emails")
	expect(t, `error: --capacity is "many"`, "update", "emails", "--capacity", "many")
	expect(t, `error: give --domain or --api-prefix`, "status", "--domain", "a", "--api-prefix", "b")
	expect(t, `error: give --dir or --url, not both`, "status", "--url", "127.0.0.1:0", "--dir", missing)
	expect(t, `error: give --dir or --creds, not both`, "status", "--creds", "a.creds", "--dir", missing)
	expect(t, `error: give --tls-cert and --tls-key together`, "status", "--url", "127.0.0.1:0", "--tls-key", "key.pem")
	expect(t, `error: .*holds no server's data`, "status", "--dir", missing)
	if _, err := os.Stat(missing); err == nil {
		t.Error("it made the directory")
	}
}

func TestCredentialsAreUsedAndNeverPrinted(t *testing.T) {
	srv := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
		Username: "ann", Password: "s3cret/", AuthTimeout: 60,
	}))
	srv.Start()
	defer srv.Shutdown()
	host := srv.Addr().String()
	expect(t, `^There are no queues.\n$`, "status", "--url", "nats://ann:s3cret%2F@"+host)

	for want, args := range map[string][]string{
		"Authorization Violation":                            {"status", "--url", "nats://s3cret@" + host},
		"connecting to " + host:                              {"status", "--url", "ann:s3cret@" + host},
		"malformed, want nats://[user:password@]host[:port]": {"status", "--url", "nats://ann:s3cret/@" + host},
		"percent-encoded":                                    {"status", "--url", "nats://" + host + ",s3cret@" + host},
		"goes after --url":                                   {"status", "nats://s3cret@" + host},
		"unknown shorthand":                                  {"status", "-url=nats://s3cret@" + host},
		"no server's data":                                   {"status", "--dir", "nats://s3cret@" + host},
		"missing.creds":                                      {"status", "--url", host, "--creds", "missing.creds"},
		"missing.pem":                                        {"status", "--url", host, "--tls-ca", "missing.pem"},
	} {
		if got := run(t, args...); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%q printed %q, want %q and no secret", args, got, want)
		}
	}
}
