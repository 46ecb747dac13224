package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

func TestPermanentErrorIsNotRetried(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithBackoff(never, never))
	submit(s, q, 1)
	drain(s, q, 1, func(context.Context, int) error { return fmt.Errorf("410: %w", workpool.Permanent(errBoom)) })
	letter := deadLetters(s, q)[0]
	equal(t, "dead letter", fmt.Sprint(letter.Attempts, " ", letter.Cause), "1 410: boom")
}

func TestThrottledTaskWaitsAsLongAsItWasTold(t *testing.T) {
	s := newSite(t)
	q := open[time.Duration](s)
	const brief, forEver = 1500 * time.Millisecond, time.Duration(math.MaxInt64)
	submit(s, q, brief, forEver)
	var first time.Time
	pauses := make(chan time.Duration, 1)
	j := work(s, q, s.pool(1), func(ctx context.Context, d time.Duration) error {
		if workpool.Attempt(ctx) > 1 {
			pauses <- time.Since(first)
			return nil
		}
		if d == brief {
			first = time.Now()
		}
		return workpool.Throttled(errBoom, d)
	})
	if pause := receive(t, pauses); pause < brief { // load can only lengthen it
		t.Errorf("tried again after %v", pause)
	}
	s.until("both outcomes are stored", func() bool { return len(tasks(s, q)) == 1 && !tasks(s, q)[0].Start.IsZero() })
	check(t, j.stop())
	left := tasks(s, q)
	equal(t, "tasks left", len(left), 1)
	equal(t, "failures", left[0].Failures, 0)
	wait := time.Until(left[0].Start)
	equal(t, "it starts in an hour or a little more", wait > time.Hour-hung && wait <= time.Hour*5/4, true)
}

func TestThrottlingCostsNoAttemptForThreeDays(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	submit(s, q, 1)
	var attempts []int
	drain(s, q, 1, func(ctx context.Context, _ int) error {
		if attempts = append(attempts, workpool.Attempt(ctx)); len(attempts) < 4 {
			return workpool.Throttled(errBoom, 0)
		}
		return nil
	})
	sameTasks(t, attempts, []int{1, 2, 3, 4})
	equal(t, "dead letters", len(deadLetters(s, q)), 0)

	submit(s, q, 2)
	giveHistory(s, `{"throttles":70,"throttled_since":"`+time.Now().Add(-73*time.Hour).Format(time.RFC3339)+`"}`)
	drain(s, q, 1, func(context.Context, int) error { return workpool.Throttled(errBoom, 0) })
	equal(t, "dead letters after three days", len(deadLetters(s, q)), 1)
}

// giveHistory takes the next task, stores a history for it, and gives it back.
func giveHistory(s *site, history string) {
	task := must(must(s.js.Consumer(s.ctx, "workpool-tasks-q", "workers")).Next())
	meta := must(task.Metadata())
	must(s.js.Publish(s.ctx, fmt.Sprint("workpool.q.history.", meta.Sequence.Stream, "-", meta.Timestamp.UnixNano()), []byte(history)))
	check(s.T, task.Nak())
}

func TestTaskThatComesBackEarlyWaitsOutItsBackOff(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	submit(s, q, 1)
	naks := s.overhear(`-NAK {"delay":864`)
	giveHistory(s, `{"failures":1,"retry_at":"2200-01-01T00:00:00Z"}`)
	j := work(s, q, s.pool(1), func(context.Context, int) error { t.Error("the task ran"); return nil })
	receive(t, naks)
	check(t, j.stop())
}

func TestHandlerKnowsItsTaskAndAttempt(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithID(strconv.Itoa), cluster.WithAttempts(3))
	handle := enqueue(s, q, 7, cluster.WithHeader("Tenant", "é: a b"))
	submitted := tasks(s, q)[0].Submitted
	var seen []string
	drain(s, q, 1, func(ctx context.Context, _ int) error {
		task, ok := cluster.Current(ctx)
		seen = append(seen, fmt.Sprintln(workpool.Attempt(ctx), ok, task.Handle == handle, task.Submitted.Equal(submitted),
			task.ID, task.Headers, task.Failures, task.Cause))
		clear(task.Data)
		clear(task.Headers)
		return errBoom
	})
	sameTasks(t, seen, []string{
		"1 true true true 7 map[Tenant:é: a b] 0 \n",
		"2 true true true 7 map[Tenant:é: a b] 1 boom\n",
		"3 true true true 7 map[Tenant:é: a b] 2 boom\n",
	})
	letter := deadLetters(s, q)[0]
	equal(t, "dead letter", fmt.Sprint(string(letter.Data), letter.Headers), "7map[Tenant:é: a b]")
	_, ok := cluster.Current(s.ctx)
	equal(t, "another context has a task", ok, false)
}

func TestEachAttemptHasItsTimeOut(t *testing.T) {
	s := newSite(t)
	q := open[bool](s, cluster.WithTimeout(20*time.Millisecond), cluster.WithAttempts(2))
	submit(s, q, true, false)
	drain(s, q, 1, func(ctx context.Context, succeeds bool) error {
		if <-ctx.Done(); succeeds {
			return nil
		}
		return ctx.Err()
	})
	letters := deadLetters(s, q)
	equal(t, "dead letters", len(letters), 1)
	equal(t, "dead letter", fmt.Sprint(letters[0].Attempts, " ", letters[0].Cause), "2 timed out after 20ms: context deadline exceeded")
}

type traceKey struct{}

var tracing = cluster.WithPropagator(
	func(ctx context.Context, headers map[string]string) {
		if trace, ok := ctx.Value(traceKey{}).(string); ok {
			headers["traceparent"] = trace
		}
	},
	func(ctx context.Context, headers map[string]string) context.Context {
		return context.WithValue(ctx, traceKey{}, headers["traceparent"])
	})

func TestTraceFollowsEveryKindOfSubmitIntoItsDeadLetterAndBack(t *testing.T) {
	s := newSite(t)
	q := open[string](s, tracing, cluster.WithAttempts(1), cluster.WithCodec(text{}))
	traced := func(trace string) context.Context { return context.WithValue(s.ctx, traceKey{}, trace) }
	_, allErr := q.SubmitAll(traced("all"), []string{"all"})
	_, goErr := cluster.Go[int](traced("go"), q, "go")
	_, _, delayErr := q.Enqueue(traced("delayed"), "delayed", after(0))
	check(t, errors.Join(allErr, goErr, delayErr, q.Submit(traced("one"), "one"), q.TrySubmit(traced("try"), "try")))

	for range 2 {
		drain(s, q, 1, func(ctx context.Context, task string) error {
			if trace := ctx.Value(traceKey{}); trace != task {
				t.Errorf("task %s has the trace %v", task, trace)
			}
			return errBoom
		})
		letters := deadLetters(s, q)
		equal(t, "dead letters", len(letters), 5)
		for _, letter := range letters {
			equal(t, "headers are the trace", maps.Equal(letter.Headers, map[string]string{"traceparent": string(letter.Data)}), true)
			check(t, q.RetryDead(s.ctx, letter.Seq))
		}
	}
}

func TestBadHeadersAndStartsAreRefused(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}))
	for want, opts := range map[string][]cluster.TaskOption{
		"header name is": {
			cluster.WithHeader("", "v"), cluster.WithHeader("a:b", "v"), cluster.WithHeader("é", "v"),
			cluster.WithHeader("nats-rollup", "all"), cluster.WithHeader("Workpool-Reply", "1"), cluster.WithHeader("Status", "404"),
		},
		"header a has a bad value": {cluster.WithHeader("a", "v\r\nNats-Rollup: all"), cluster.WithHeader("a", " v"), cluster.WithHeader("a", "\xff")},
		"would hide the task's id": {cluster.WithHeader("Forwarded-Nats-Msg-Id", "v"), cluster.WithHeader("Link", "Nats-Msg-Id")},
		"headers are too large":    {cluster.WithHeader("a", strings.Repeat("v", 32<<10))},
		"start is in the year":     {cluster.WithStart(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))},
		"zero TaskOption":          {{}},
	} {
		for _, opt := range opts {
			_, _, err := q.Enqueue(s.ctx, "task", opt)
			wantError(t, err, nil, want)
		}
	}
	_, _, err := q.Enqueue(s.ctx, strings.Repeat("x", maxTask), cluster.WithHeader("a", "v"))
	wantError(t, err, cluster.ErrTooLarge, "task is too large")
	equal(t, "tasks stored", len(tasks(s, q)), 0)
}

func TestLargestDelayedTaskWithHeadersFitsAsADeadLetter(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}), cluster.WithAttempts(1),
		cluster.WithID(func(string) string { return strings.Repeat("i", 256) }))
	value := strings.Repeat("v", 32<<10-len("a: \r\n"))
	enqueue(s, q, strings.Repeat("x", maxTask-32<<10), cluster.WithHeader("a", value), after(0))
	drain(s, q, 1, func(context.Context, string) error { return errors.New(strings.Repeat("\x00", 1000)) })
	equal(t, "header is intact", deadLetters(s, q)[0].Headers["a"] == value, true)
}

func TestStoredCauseIsASCII(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithAttempts(1))
	submit(s, q, 1)
	drain(s, q, 1, func(context.Context, int) error { return errors.New("é😀\x7f") })
	raw := must(must(s.js.Stream(s.ctx, "workpool-dead-q")).GetMsg(s.ctx, 1))
	equal(t, "header", raw.Header.Get("Workpool-Cause"), `"\u00e9\ud83d\ude00\u007f"`)
	equal(t, "cause", deadLetters(s, q)[0].Cause, "é😀\x7f")
}

func TestLogGivesTheHandleThatCancelTakes(t *testing.T) {
	s := newSite(t)
	log := newJournal()
	q := open[int](s, log.option(), cluster.WithBackoff(never, never))
	handle := enqueue(s, q, 1, after(0))
	j := work(s, q, s.pool(1), fail)
	log.await(t, " handle="+string(handle)+" ")
	check(t, j.stop())
}
