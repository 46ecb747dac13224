package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/cluster/internal/rig"
)

var roles = map[string]rig.Role{"holder": holder}

func TestMain(m *testing.M) {
	rig.Main(roles)
	m.Run()
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// holder stores three tasks in a directory, says so, and keeps it open.
func holder(ctx context.Context, args []string) error {
	var opts []embedded.Option
	if args[1] == "without sync" {
		opts = append(opts, embedded.WithoutSync())
	}
	server := must(embedded.Start(args[0], opts...))
	defer server.Close()
	fmt.Println(must(must(cluster.Open[int](ctx, server.Conn(), "q")).SubmitAll(ctx, []int{1, 2, 3})))
	<-ctx.Done()
	return nil
}

func TestDirectoryIsLockedUntilItsProcessDiesAndLosesNothing(t *testing.T) {
	for _, mode := range []string{"with sync", "without sync"} {
		dir := filepath.Join(t.TempDir(), "new dir")
		stored := make(chan string, 1)
		p := must(rig.Start("holder", func(line string) { stored <- line }, dir, mode))
		defer p.Kill()
		select {
		case <-stored:
		case <-p.Exited():
			t.Fatal("the holder failed")
		}
		if _, err := embedded.Start(dir); !errors.Is(err, embedded.ErrLocked) {
			t.Fatalf("%s: got error %v, want ErrLocked", mode, err)
		}

		p.Kill()
		server := must(embedded.Start(dir, embedded.WithoutCreate()))
		defer server.Close()
		status := must(must(cluster.Open[int](t.Context(), server.Conn(), "q")).Status(t.Context()))
		if status.Queued != 3 {
			t.Errorf("%s: %d tasks survived, want 3", mode, status.Queued)
		}
	}
}

func TestCloseUnlocksAndMayBeRepeated(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		server := must(embedded.Start(dir))
		if url := server.URL(); url != "" {
			t.Errorf("it listens at %s", url)
		}
		if _, err := embedded.Start(dir); !errors.Is(err, embedded.ErrLocked) {
			t.Errorf("got error %v, want ErrLocked", err)
		}
		if err := errors.Join(server.Close(), server.Close()); err != nil || !server.Conn().IsClosed() {
			t.Errorf("got error %v, and a connection that is %v", err, server.Conn().Status())
		}
	}
}

func TestStartSaysWhyItFailed(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	other := must(embedded.Start(t.TempDir(), embedded.WithListen("127.0.0.1:0")))
	defer other.Close()
	quiet := embedded.WithLogger(slog.New(slog.DiscardHandler))

	for _, c := range []struct {
		dir  string
		opt  embedded.Option
		want string
	}{
		{"", quiet, "name is empty"},
		{file, quiet, "mkdir"},
		{dir, embedded.Option{}, "zero Option"},
		{dir, embedded.WithLogger(nil), "logger is nil"},
		{dir, embedded.WithListen("4222"), "not a host and a port"},
		{dir, embedded.WithListen(":4222"), "not a host and a port"},
		{dir, embedded.WithListen("nats://ann:secret@127.0.0.1:4222"), "not a host and a port"},
		{dir, embedded.WithListen(strings.TrimPrefix(other.URL(), "nats://")), "Error listening on port"},
	} {
		_, err := embedded.Start(c.dir, quiet, c.opt)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got error %v, want %q", err, c.want)
		}
	}
	must(embedded.Start(dir)).Close() // no failure has left it locked
}

func TestWithoutCreateLeavesADirectoryAlone(t *testing.T) {
	dir := t.TempDir()
	if _, err := embedded.Start(dir, embedded.WithoutCreate()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got error %v, want ErrNotExist", err)
	}
	if entries := must(os.ReadDir(dir)); len(entries) > 0 {
		t.Errorf("it made %v", entries)
	}
}

func ExampleWithListen() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	server := must(embedded.Start(dir, embedded.WithListen("127.0.0.1:0")))
	defer server.Close()
	ctx := context.Background()
	must(cluster.Open[string](ctx, server.Conn(), "emails"))

	// In another process:
	conn := must(nats.Connect(server.URL(), nats.Timeout(time.Minute)))
	defer conn.Close()
	fmt.Println(cluster.Names(ctx, conn))
	// Output: [emails] <nil>
}

func ExampleWithCredentials() {
	dir := must(os.MkdirTemp("", "queue"))
	defer os.RemoveAll(dir)
	server := must(embedded.Start(dir, embedded.WithListen("127.0.0.1:0"), embedded.WithCredentials("ann", "secret"),
		embedded.WithLogger(slog.New(slog.DiscardHandler))))
	defer server.Close()

	_, err := nats.Connect(server.URL(), nats.Timeout(time.Minute))
	fmt.Println(err)
	conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute), nats.UserInfo("ann", "secret"))
	fmt.Println(err, server.Conn().IsConnected())
	conn.Close()
	// Output:
	// nats: Authorization Violation
	// <nil> true
}
