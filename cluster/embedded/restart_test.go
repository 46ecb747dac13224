//go:build unix

package embedded_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/cluster/internal/rig"
)

func init() { roles["full disk"] = fullDisk }

// The limit on the size of files is the process's, so this runs in one of its own.
func TestServerOutlastsAFullDisk(t *testing.T) {
	p := must(rig.Start("full disk", func(line string) { t.Log(line) }, t.TempDir()))
	<-p.Exited()
	if err := p.Stop(); err != nil {
		t.Fatal(err)
	}
}

// limitFiles makes each write past 4 KiB fail, as on a disk that is full.
func limitFiles() (undo func() error, err error) {
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
		return nil, err
	}
	undo = func() error { return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before) }
	return undo, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: before.Max})
}

func fullDisk(ctx context.Context, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	discard := slog.New(slog.DiscardHandler)
	server := must(embedded.Start(args[0], embedded.WithLogger(discard), embedded.WithListen("127.0.0.1:0")))
	defer server.Close()
	q := must(cluster.Open[string](ctx, server.Conn(), "q", cluster.WithLogger(discard), cluster.WithLease(time.Hour)))
	must(q.SubmitAll(ctx, []string{"finished" + strings.Repeat(" ", 8192), "waiting"}))

	started, finish := make(chan string, 16), make(chan struct{})
	handler := func(ctx context.Context, task string) error {
		started <- strings.TrimSpace(task)
		<-finish
		return ctx.Err()
	}
	pool := must(workpool.New(1))
	defer pool.Close()
	working, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- q.Work(working, pool, handler) }()
	<-started

	free := must(limitFiles())
	for err := error(nil); err == nil || !strings.Contains(err.Error(), "file too large"); {
		brief, cancel := context.WithTimeout(ctx, 2*time.Second)
		err = q.Submit(brief, "refused")
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return fmt.Errorf("a submit to a full disk returned %w", err)
		}
	}
	// The server records this task's acknowledgement, and fails to delete the task.
	stop()
	close(finish)
	if err := errors.Join(<-ended, free(), q.Submit(ctx, "later")); err != nil {
		return err
	}

	working, stop = context.WithCancel(ctx)
	defer stop()
	go func() { ended <- q.Work(working, pool, handler) }()
	err := q.Wait(ctx)
	stop()
	if err := errors.Join(err, <-ended); err != nil {
		return err
	}
	close(started)
	ran := map[string]bool{}
	for task := range started {
		ran[task] = true
	}
	if !ran["waiting"] || !ran["later"] {
		return fmt.Errorf("these tasks ran: %v", ran)
	}
	conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute)) // on the same port
	conn.Close()
	return err
}
