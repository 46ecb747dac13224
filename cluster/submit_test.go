package cluster_test

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
)

const maxTask = 1016 << 10

// expectOrder returns a check that the tasks 0 to n-1 were stored in that order, and ran in it once each.
// If the machine stalls for a second, a worker hands back what it has fetched. Only those tasks may run late.
func expectOrder(s *site, n int) func(ran []int) {
	acks := must(s.conn.SubscribeSync("$JS.ACK.>"))
	return func(ran []int) {
		s.Helper()
		cameAgain := map[int]bool{}
		for len(cameAgain) < n {
			ack := must(acks.NextMsgWithContext(s.ctx))
			if text := string(ack.Data); text == "+ACK" || strings.HasPrefix(text, "+NXT") {
				delivery := must((&nats.Msg{Sub: acks, Reply: ack.Subject}).Metadata())
				cameAgain[int(delivery.Sequence.Stream)-1] = delivery.NumDelivered > 1
			}
		}
		sameTasks(s.T, slices.Sorted(slices.Values(ran)), upTo(n))
		late := func(task int) bool { return cameAgain[task] }
		punctual := slices.DeleteFunc(upTo(n), late)
		if len(punctual) < n/10 {
			s.Fatalf("only %d of %d tasks ran on their first delivery", len(punctual), n)
		}
		sameTasks(s.T, slices.DeleteFunc(ran, late), punctual)
	}
}

func TestTasksRunInOrderWithLimitOne(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	inOrder := expectOrder(s, 1201)
	subscriptions := s.conn.NumSubscriptions()
	submit(s, q, upTo(1200)...) // more than one batch
	check(t, q.Submit(s.ctx, 1200))
	equal(t, "subscriptions", s.conn.NumSubscriptions(), subscriptions)

	inOrder(collect(s, q))
}

func TestFullQueueRefusesAndEvictsNothing(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithCapacity(2))
	submit(s, q, 0, 1)
	wantError(t, q.TrySubmit(s.ctx, 2), workpool.ErrFull, `queue "q": no room`)
	sameTasks(t, collect(s, q), []int{0, 1})
	check(t, q.TrySubmit(s.ctx, 2))
}

func TestSubmitWaitsForRoomUntilItsContextEnds(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithCapacity(2))
	tries := make(chan *nats.Msg, 1<<10)
	must(s.conn.ChanSubscribe("workpool.q.tasks", tries))

	var n int
	blocked := s.spawn(func(ctx context.Context) (err error) {
		n, err = q.SubmitAll(ctx, upTo(4))
		return err
	})
	for range 4 + 3 {
		receive(t, tries)
	}
	wantError(t, blocked.stop(), context.Canceled, "task 2")
	equal(t, "tasks stored", n, 2)
	equal(t, "tasks queued", must(q.Status(s.ctx)).Queued, 2)
}

func TestSubmitGoesOnInOrderWhenThereIsRoom(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithCapacity(3))
	inOrder := expectOrder(s, 50)
	var got []int
	j := work(s, q, s.pool(1), func(_ context.Context, n int) error {
		got = append(got, n)
		return nil
	})
	for n := range 50 {
		check(t, q.Submit(s.ctx, n))
	}
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	inOrder(got)
}

// A later task may take the room that comes free while the batch is on its way, so these have no set order.
func TestSubmitAllGoesOnWhenThereIsRoom(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithCapacity(3))
	var got []int
	j := work(s, q, s.pool(1), func(_ context.Context, n int) error {
		got = append(got, n)
		return nil
	})
	submit(s, q, upTo(50)...)
	check(t, q.Wait(s.ctx))
	check(t, j.stop())
	sameTasks(t, slices.Sorted(slices.Values(got)), upTo(50))
}

func TestEndedContextStoresNothing(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	wantError(t, q.Submit(ended, 1), context.Canceled, "")
	wantError(t, q.TrySubmit(ended, 1), context.Canceled, "")
	_, err := q.SubmitAll(ended, []int{1})
	wantError(t, err, context.Canceled, "")
	equal(t, "tasks queued", must(q.Status(s.ctx)).Queued, 0)
}

func TestRepeatedIDIsStoredOnce(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithID(strconv.Itoa), cluster.WithCapacity(2))
	submit(s, q, 1, 2, 1)
	check(t, q.TrySubmit(s.ctx, 2)) // though the queue is full
	wantError(t, q.TrySubmit(s.ctx, 3), workpool.ErrFull, "")
	sameTasks(t, collect(s, q), []int{1, 2})

	submit(s, q, 1, 3) // 1 has finished, and 3 was refused
	sameTasks(t, collect(s, q), []int{3})
}

func TestBadIDsAreRefused(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithID(func(id string) string { return id }))
	for _, id := range []string{"a\r\nNats-Rollup: all", " a", "a ", "\xff", strings.Repeat("a", 257)} {
		wantError(t, q.Submit(s.ctx, id), nil, ": id ")
	}
	good := []string{"", "", "a.* >", "é", strings.Repeat("a", 256)}
	submit(s, q, good...)
	sameTasks(t, collect(s, q), good)
}

func TestSubmitAllStopsAtATaskItCannotEncode(t *testing.T) {
	s := newSite(t)
	q := open[float64](s)
	n, err := q.SubmitAll(s.ctx, []float64{1, 2, math.NaN(), 4})
	wantError(t, err, nil, "task 2: encoding the task")
	equal(t, "tasks stored", n, 2)
	sameTasks(t, collect(s, q), []float64{1, 2})
}

func TestLargestTaskFitsAsADeadLetterWithTheLongestCause(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}), cluster.WithAttempts(1),
		cluster.WithID(func(string) string { return strings.Repeat("i", 256) }))
	wantError(t, q.Submit(s.ctx, strings.Repeat("x", maxTask+1)), cluster.ErrTooLarge, "1040385 bytes, want at most 1040384")

	largest := strings.Repeat("x", maxTask)
	must(cluster.Go[int](s.ctx, q, largest))
	drain(s, q, 1, func(context.Context, string) error { return errors.New(strings.Repeat("\x00", 1<<20)) })
	letter := deadLetters(s, q)[0]
	equal(t, "task is intact", string(letter.Data) == largest, true)
	equal(t, "cause", letter.Cause, strings.Repeat("\x00", 997)+"…")

	check(t, q.RetryDead(s.ctx, letter.Seq))
	equal(t, "retried task is intact", slices.Equal(collect(s, q), []string{largest}), true)
}

func TestEmptyTaskIsATask(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}))
	submit(s, q, "")
	sameTasks(t, collect(s, q), []string{""})
}

func TestSubmitAllUsesAtomicBatchesAndSurvivesTheirFailure(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithID(strconv.Itoa))
		submit(s, q, upTo(100)...)
		stream := must(s.js.Stream(s.ctx, "workpool-tasks-q"))
		old := regexp.MustCompile(`^2\.1[01]\.`).MatchString(s.conn.ConnectedServerVersion())
		s.until("the last can be read", func() bool {
			last, err := stream.GetMsg(s.ctx, 100)
			return err == nil && (last.Header.Get("Nats-Batch-Commit") == "") == old
		})
		submit(s, q, upTo(170)[90:]...)                    // ten are stored already
		submit(s, q, slices.Repeat(upTo(210)[170:], 2)...) // and these come twice
		var ids []int
		for _, task := range tasks(s, q) {
			ids = append(ids, must(strconv.Atoi(task.ID)))
		}
		sameTasks(s.T, ids, upTo(210))
	})
}
