package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

func fail(context.Context, int) error { return errBoom }

func TestFailuresAreRetriedAndThenGivenUp(t *testing.T) {
	for cause, misbehave := range map[string]func() error{
		"two\r\nlines \x1b":     func() error { return errors.New("two\r\nlines \x1b") },
		"":                      func() error { return errors.New("") },
		"workpool: panic: boom": func() error { panic("boom") },

		"workpool: panic: runtime.Goexit was called": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(strconv.Quote(cause), func(t *testing.T) {
			s := newSite(t)
			q := open[int](s, cluster.WithAttempts(3), cluster.WithID(strconv.Itoa), cluster.WithCapacity(2))
			submit(s, q, 2, 99) // which fills the queue; a task fails as many times as it says
			runs, pool := map[int]int{}, s.pool(1)
			j := work(s, q, pool, func(_ context.Context, n int) error {
				if runs[n]++; runs[n] <= n {
					return misbehave()
				}
				return nil
			})
			check(t, q.Wait(s.ctx))
			check(t, j.stop())
			check(t, pool.Wait(s.ctx))

			equal(t, "runs of the task that recovers", runs[2], 3)
			equal(t, "runs of the task that does not", runs[99], 3)
			failedAndPanicked := [2]uint64{5, 0}
			if strings.Contains(cause, "panic") {
				failedAndPanicked = [2]uint64{0, 5}
			}
			equal(t, "errors and panics that the pool saw", [2]uint64{pool.Stats().Failed, pool.Stats().Panicked}, failedAndPanicked)
			equal(t, "histories left", s.messages("workpool-history-q"), 0)
			letters := deadLetters(s, q)
			equal(t, "dead letters", len(letters), 1)
			l := letters[0]
			if l.ID != "99" || string(l.Data) != "99" || l.Cause != cause || l.Attempts != 3 || l.Submitted.IsZero() || l.Died.Before(l.Submitted) {
				t.Errorf("got dead letter %+v", l)
			}
		})
	}
}

func TestTasksInBackOffHoldUpNoOthers(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithBackoff(never, never))
	const failing = 1100 // JetStream's default allows 1,000 unacknowledged
	submit(s, q, upTo(failing+1)...)
	var runs atomic.Int32
	last := make(chan struct{})
	j := work(s, q, s.pool(16), func(context.Context, int) error {
		if runs.Add(1) <= failing {
			return errBoom
		}
		close(last)
		return nil
	})
	receive(t, last)
	check(t, j.stop())
	status := must(q.Status(s.ctx))
	equal(t, "tasks taken", status.Taken, failing)
	equal(t, "tasks queued", status.Queued, 0)
}

func TestRetryWaitsOutItsBackOffThoughTheLeaseIsShorter(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(2), cluster.WithLease(3*time.Second), cluster.WithBackoff(6*time.Second, never))
	submit(s, q, 1)
	var runs []time.Time
	drain(s, q, 1, func(context.Context, int) error {
		runs = append(runs, time.Now())
		return errBoom
	})
	if pause := runs[1].Sub(runs[0]); pause < 4500*time.Millisecond { // load can only lengthen it
		t.Errorf("tried again after %v", pause)
	}
}

func TestTaskThatOneWorkerCannotDecodeIsLeftForANewerOne(t *testing.T) {
	s := newSite(t)
	log := newJournal()
	newer, older := open[string](s), open[int](s, log.option(), cluster.WithAttempts(1<<30))
	submit(s, newer, "one")
	j := work(s, older, s.pool(1), fail)
	log.await(t, "decoding the task")
	check(t, j.stop())
	sameTasks(t, collect(s, open[string](s, cluster.WithAttempts(1<<30))), []string{"one"})
}

func TestUndecodableTaskIsKeptAsItWas(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(2))
	must(s.js.Publish(s.ctx, "workpool.q.tasks", []byte("\xff{")))
	submit(s, q, 1)
	sameTasks(t, collect(s, q), []int{1})
	letter := deadLetters(s, q)[0]
	equal(t, "data", string(letter.Data), "\xff{")
	wantError(t, errors.New(letter.Cause), nil, "decoding the task: invalid character")
}

func TestDeadLetterKeepsAPanicsStack(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}), cluster.WithAttempts(1))
	submit(s, q, "", strings.Repeat("x", maxTask))
	drain(s, q, 1, func(context.Context, string) error { panic(strings.Repeat("\x00", 1000)) })
	letters := deadLetters(s, q)
	equal(t, "dead letters", len(letters), 2)
	wantError(t, errors.New(letters[0].Stack), nil, "TestDeadLetterKeepsAPanicsStack")
}

func TestDeadLettersAreRetriedByTheirCause(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	submit(s, q, 503, 404, 502)
	drain(s, q, 1, func(_ context.Context, n int) error { return errors.New(strconv.Itoa(n)) })
	equal(t, "retried", must(q.RetryDeadFunc(s.ctx, func(l cluster.DeadLetter) bool { return l.Cause[0] == '5' })), 2)
	sameTasks(t, collect(s, q), []int{503, 502})
	equal(t, "dead letters", len(deadLetters(s, q)), 1)
}

func TestTaskStaysWhileItsDeadLetterCannotBeStored(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithLease(2*time.Second))
	limitDead := func(bytes int64) {
		config := must(s.js.Stream(s.ctx, "workpool-dead-q")).CachedInfo().Config
		config.MaxBytes = bytes
		must(s.js.UpdateStream(s.ctx, config))
	}
	limitDead(1)
	submit(s, q, 1)
	var runs atomic.Int32
	j := work(s, q, s.pool(1), func(context.Context, int) error { runs.Add(1); return workpool.Permanent(errBoom) })
	s.until("the task comes back", func() bool {
		return must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).CachedInfo().NumRedelivered > 0
	})
	limitDead(-1)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	equal(t, "runs", runs.Load(), 1)
	equal(t, "cause", deadLetters(s, q)[0].Cause, "boom")
}

func TestDeadLettersAreRetriedAndPurged(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1), cluster.WithID(strconv.Itoa), cluster.WithCapacity(3))
	submit(s, q, 1, 2, 3)
	drain(s, q, 1, fail)
	seqOf := func(id string) uint64 {
		for _, letter := range deadLetters(s, q) {
			if letter.ID == id {
				return letter.Seq
			}
		}
		return 0
	}

	purged := seqOf("2")
	check(t, q.PurgeDead(s.ctx, purged))
	for _, seq := range []uint64{0, purged, 99} {
		wantError(t, q.PurgeDead(s.ctx, seq), cluster.ErrNotFound, "dead letter")
		wantError(t, q.RetryDead(s.ctx, seq), cluster.ErrNotFound, "dead letter")
	}

	// Inside the window of its id, and more than once.
	for range 2 {
		check(t, q.RetryDead(s.ctx, seqOf("1")))
		equal(t, "dead letters", must(q.Status(s.ctx)).Dead, 1)
		drain(s, q, 1, fail)
	}

	submit(s, q, 4, 5)
	check(t, q.RetryDead(s.ctx, seqOf("1")))
	wantError(t, q.RetryDead(s.ctx, seqOf("3")), workpool.ErrFull, "")
	sameTasks(t, collect(s, q), []int{4, 5, 1})
	equal(t, "dead letter left", deadLetters(s, q)[0].ID, "3")
}

func TestRetryingEveryDeadLetterEndsThoughTheyDieAgain(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	j := work(s, q, s.pool(1), fail)
	submit(s, q, 1, 2, 3)
	check(t, q.Wait(s.ctx))
	retried := 0
	for letter, err := range q.DeadLetters(s.ctx) {
		check(t, err)
		check(t, q.RetryDead(s.ctx, letter.Seq))
		check(t, q.Wait(s.ctx))
		retried++
	}
	check(t, j.stop())
	equal(t, "retried", retried, 3)
	equal(t, "dead letters", len(deadLetters(s, q)), 3)
}

func TestDeadLettersReportsAnError(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	check(t, s.js.DeleteStream(s.ctx, "workpool-dead-q"))
	var last error
	for _, last = range q.DeadLetters(s.ctx) {
		continue
	}
	wantError(t, last, jetstream.ErrStreamNotFound, "")
}

// A nil pointer in an error is an easy mistake, and its methods panic.
func TestErrorThatPanicsIsAFailure(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(2))
	var bare error = (*fs.PathError)(nil)
	errs := []error{bare, fmt.Errorf("wrapped: %w", bare)}
	submit(s, q, 0, 1)
	drain(s, q, 1, func(_ context.Context, n int) error { return errs[n] })
	letters := deadLetters(s, q)
	equal(t, "dead letters", len(letters), len(errs))
	for _, letter := range letters {
		wantError(t, errors.New(letter.Cause), nil, "nil pointer dereference")
	}
}

// raw gives handlers the very bytes that it is given.
type raw struct{}

func (raw) Encode(data []byte) ([]byte, error) { return data, nil }
func (raw) Decode(data []byte) ([]byte, error) { return data, nil }

func TestDeadLetterIsIntactThoughItsHandlerWroteOverTheTask(t *testing.T) {
	s := newSite(t)
	q := open[[]byte](s, cluster.WithCodec(raw{}), cluster.WithAttempts(1))
	submit(s, q, []byte("task"))
	drain(s, q, 1, func(_ context.Context, task []byte) error {
		clear(task)
		return errBoom
	})
	equal(t, "data", string(deadLetters(s, q)[0].Data), "task")
}
