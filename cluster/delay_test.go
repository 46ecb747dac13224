package cluster_test

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/workpool/workpool/cluster"
)

func TestDelayedTaskStartsNoSoonerAndHoldsUpNoOther(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithCapacity(1), cluster.WithID(strconv.Itoa))
		start := time.Now().Add(1500 * time.Millisecond)
		enqueue(s, q, 3, after(never))
		handle := enqueue(s, q, 2, cluster.WithStart(start), cluster.WithHeader("a", "b"))
		check(s.T, q.TrySubmit(s.ctx, 1))
		equal(s.T, "status", status(s, q), cluster.Status{Capacity: 1, Replicas: s.replicas, Lease: never, Queued: 1, Delayed: 2})
		listed := tasks(s, q)[2]

		ran := make(chan cluster.Task, 3)
		j := work(s, q, s.pool(1), func(ctx context.Context, n int) error {
			if n == 2 && time.Now().Before(start) {
				s.Error("the task started early")
			}
			task, _ := cluster.Current(ctx)
			ran <- task
			return nil
		})
		equal(s.T, "first", receive(s.T, ran).ID, "1")
		got := receive(s.T, ran)
		equal(s.T, "second", fmt.Sprintln(got.ID, got.Handle, got.Headers), fmt.Sprintln(2, handle, "map[a:b]"))
		equal(s.T, "it was submitted before its delay", got.Submitted.Equal(listed.Submitted), true)
		check(s.T, j.stop())
		equal(s.T, "delayed", status(s, q).Delayed, 1)
	})
}

func TestDueTasksWaitForRoomAndRunOnce(t *testing.T) {
	onOneAndThree(t, func(s *site) {
		q := open[int](s, cluster.WithCapacity(4))
		for n := range 60 {
			enqueue(s, q, n, after(time.Duration(n-30)*50*time.Millisecond))
		}
		ran := make(chan int, 1000)
		handler := func(_ context.Context, n int) error { ran <- n; return nil }
		workers := []job{work(s, q, s.pool(2), handler), work(s, q, s.pool(2), handler)}
		check(s.T, q.Wait(s.ctx))
		for _, j := range workers {
			check(s.T, j.stop())
		}
		var got []int
		for len(ran) > 0 {
			got = append(got, <-ran)
		}
		slices.Sort(got)
		sameTasks(s.T, got, upTo(60))
	})
}

func TestDelayedTasksOutlastTheirSchedulerAndTheServer(t *testing.T) {
	s, servers := newProcessSite(t, 1)
	q := open[chore](s, cluster.WithLease(time.Second))
	enqueue(s, q, chore{N: 1, Takes: never}, after(0))
	crashOnce(s, servers.URL(), 1) // and it had the claim
	enqueue(s, q, chore{N: 2}, after(time.Second))
	servers.KillAll()
	check(t, servers.Revive())
	got := collect(s, q)
	equal(t, "both ran", slices.Contains(got, chore{N: 2}) && slices.Contains(got, chore{N: 1, Takes: never}), true)
}

// Its subject is the one that docs/cluster.md tells other languages.
func TestTaskFromAClockThatIsYearsBehindIsFound(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	enqueue(s, q, 1, after(0))
	g := newGate()
	close(g.open)
	j := work(s, q, s.pool(1), g.handle)
	g.awaitStarts(t, 1)
	must(s.js.Publish(s.ctx, "workpool.q.delayed."+strings.Join(strings.Split("1234567890", ""), "."), []byte("2")))
	equal(t, "task", receive(t, g.started), 2)
	check(t, j.stop())
}

// One that the queue refused would hold up every delayed task behind it.
func TestEveryDelayedTaskThatAPlainClientCanStoreFitsInTheQueue(t *testing.T) {
	s := newSite(t)
	q := open[string](s, cluster.WithCodec(text{}))
	enqueue(s, q, "", after(0))
	size, stored := maxTask+2<<10, 0
	for ; stored == 0; size -= 16 {
		if _, err := s.js.Publish(s.ctx, "workpool.q.delayed.1.2.3.4.5.6.7.8.9.0", make([]byte, size)); err == nil {
			stored = size
		} else {
			wantError(t, err, nil, "exceeds maximum")
		}
	}
	equal(t, fmt.Sprint("the largest, of ", stored, " bytes, is near the limit"), stored >= maxTask && stored < maxTask+1<<10, true)
	equal(t, "tasks run", len(collect(s, q)), 2)
}

func TestForwardsAreKeptForUnfinishedTasksOnly(t *testing.T) {
	s := newSite(t)
	q := open[int](s, cluster.WithBackoff(never, never))
	handle := enqueue(s, q, 1, after(0))
	index := must(s.js.Stream(s.ctx, "workpool-index-q"))
	// Each new scheduler begins by dropping what it can.
	restartScheduler := func() {
		before := must(index.Info(s.ctx)).State.LastSeq
		j := work(s, q, s.pool(1), fail)
		s.until("it has swept", func() bool { return must(index.Info(s.ctx)).State.LastSeq >= before+2 })
		check(t, j.stop())
	}
	j := work(s, q, s.pool(1), fail)
	s.until("it is in back-off", func() bool { return status(s, q).Retrying == 1 })
	check(t, j.stop())
	for range 2 {
		restartScheduler()
	}
	equal(t, "stopped", must(q.Cancel(s.ctx, handle)), true)
	for range 2 {
		restartScheduler()
	}
	equal(t, "subjects in the index", must(index.Info(s.ctx)).State.NumSubjects, 1)
}

func TestQueueThatDelaysNothingHasFourStreamsAndCausesNoAPIErrors(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	before := must(s.js.AccountInfo(s.ctx)).API.Errors
	looks := must(s.conn.SubscribeSync("$JS.API.DIRECT.GET.workpool-index-q"))
	j := work(s, q, s.pool(1), fail)
	for range 2 {
		must(looks.NextMsgWithContext(s.ctx))
	}
	check(t, j.stop())
	account := must(s.js.AccountInfo(s.ctx))
	equal(t, "streams", account.Streams, 4)
	equal(t, "errors", account.API.Errors, before)
}

func TestOverdueTasksStartByTheirStartTimes(t *testing.T) {
	s := newSite(t)
	q := open[int](s)
	enqueue(s, q, 4, after(0))
	for _, due := range [][2]string{{"1234567899", "2"}, {"1234567891", "1"}, {"1300000000", "3"}, {"1200000000", "0"}} {
		must(s.js.Publish(s.ctx, "workpool.q.delayed."+strings.Join(strings.Split(due[0], ""), "."), []byte(due[1])))
	}
	sameTasks(t, collect(s, q), upTo(5))
}

// A skew is a connection on which the server says that it is the year 2199.
type skew struct{ net.Conn }

var timeStamp = regexp.MustCompile(`"ts":"\d{4}`)

func (s skew) InProcessConn() (net.Conn, error) { return s, nil }

func (s skew) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	copy(p, timeStamp.ReplaceAll(p[:n], []byte(`"ts":"2199`)))
	return n, err
}

func TestServersClockDecidesStartsAndBackOffs(t *testing.T) {
	srv := customServer(t, server.Options{JetStream: true})
	s := siteOn(t, connectTo(t, skew{must(srv.InProcessConn())}, nats.NoReconnect()))
	q := open[int](s, cluster.WithBackoff(never, never))
	submit(s, q, 1)
	giveHistory(s, `{"failures":1,"retry_at":"2100-01-01T00:00:00Z"}`)
	enqueue(s, q, 2, cluster.WithStart(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)))
	j := work(s, q, s.pool(1), fail)
	s.until("both have run, and wait by the server's time", func() bool {
		all := tasks(s, q)
		return len(all) == 2 && all[0].Failures+all[1].Failures == 3 && all[0].Start.Year() >= 2199 && all[1].Start.Year() >= 2199
	})
	check(t, j.stop())
}
