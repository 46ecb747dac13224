package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/workpool/workpool"
)

const (
	// A claim that has not been renewed for this long may be taken over.
	claimTerm = 5 * time.Second

	// Each sweep also covers the last lookBack seconds, for submits that were on their
	// way. Slower ones, and those by a clock that is behind, wait for a full sweep.
	lookBack       = 3
	fullSweepEvery = 10 * time.Second
)

const (
	mendEvery   = 5 * time.Second
	longestMend = 30 * time.Second
)

var errClaimLost = errors.New("another worker is the scheduler")

// A claim is the record by which one worker is the queue's scheduler. It is renewed
// each second, between moves. It only saves work: two schedulers at a time lose nothing.
type claim struct {
	Holder  string `json:"holder"`  // empty if the last one has left in good order
	Horizon int64  `json:"horizon"` // no task due after this second is being moved

	// Once the queue holds no task up to Task, the forwards up to Index are obsolete.
	Task  uint64 `json:"task"`
	Index uint64 `json:"index"`

	seq uint64 // of the stored record, or 0
}

func (s *store) claimSubject() string { return indexPart.entry(s.name, "scheduler") }

func claimOf(msg *stored) (c claim) {
	if msg != nil {
		_ = json.Unmarshal(msg.Data, &c) // a malformed claim is as good as none
		c.seq = msg.Sequence
	}
	return c
}

// A scheduler moves delayed tasks to the queue as they become due, and mends the turns of
// keys. Each worker has one, and the one with the claim does the work. It holds one batch at a time.
type scheduler struct {
	store *store
	id    string

	claim   claim
	changed time.Time // when claim was last written, or seen to change
	moving  bool      // a move has begun and not ended well

	refused map[uint64]*outgoing // tasks that the queue refused, kept for their ids; see outgoing

	from      int64 // the second at which the next sweep starts
	fullSweep time.Time
	nextMend  time.Time
}

func runScheduler(ctx context.Context, s *store, log *slog.Logger) {
	sc := &scheduler{store: s, id: nuid.Next(), refused: make(map[uint64]*outgoing)}
	defer sc.resign()
	for reported := false; ctx.Err() == nil; {
		next := s.clock.now().Truncate(time.Second).Add(time.Second)
		if sc.claim.Holder == sc.id || sc.vacant(ctx) {
			err := sc.sweep(ctx)
			failed := err != nil && ctx.Err() == nil && !errors.Is(err, errClaimLost)
			if failed && !reported {
				log.Warn("workpool: delayed tasks are late; still trying", "error", err)
			}
			reported = failed
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(s.clock.until(next), time.Second)):
		}
	}
}

// vacant reports whether the queue needs a scheduler. Most queues have no index, and
// a direct read of it fails without the servers counting an error.
func (sc *scheduler) vacant(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	msg, err := sc.store.getDirect(ctx, indexPart, query{Last: sc.store.claimSubject()})
	if err != nil {
		return false
	}
	if c := claimOf(msg); c.seq != sc.claim.seq {
		sc.claim, sc.changed = c, time.Now()
	}
	sc.fullSweep = time.Time{}
	return sc.claim.Holder == "" || sc.claim.Holder == sc.id || time.Since(sc.changed) > claimTerm
}

// write replaces the claim, unless another worker has. If it fails, vacant learns why.
func (sc *scheduler) write(ctx context.Context, holder string, horizon int64) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c := sc.claim
	c.Holder, c.Horizon = holder, max(horizon, c.Horizon)
	data, _ := json.Marshal(c) // numbers and strings cannot fail
	ack, err := sc.store.js.Publish(ctx, sc.store.claimSubject(), data, jetstream.WithExpectLastSequencePerSubject(c.seq))
	if err != nil {
		sc.claim.Holder, sc.changed = "unknown", time.Now()
		if isConflict(err) {
			return errClaimLost
		}
		return err
	}
	c.seq = ack.Sequence
	sc.claim, sc.changed = c, time.Now()
	return nil
}

// resign spares the next scheduler the wait for the claim to run out.
func (sc *scheduler) resign() {
	if sc.claim.Holder == sc.id && !sc.moving {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = sc.write(ctx, "", 0) // or else the claim runs out
	}
}

// sweep moves all that is due.
func (sc *scheduler) sweep(ctx context.Context) error {
	now := sc.store.clock.now()
	// Not cut short by a shutdown, which would leave a claim that it cannot resign.
	if err := sc.write(context.WithoutCancel(ctx), sc.id, now.Unix()); err != nil {
		return err
	}
	if err := sc.mend(ctx); err != nil {
		return err
	}
	if now.Sub(sc.fullSweep) >= fullSweepEvery {
		if err := errors.Join(sc.store.createOptional(ctx), sc.dropForwards(ctx)); err != nil {
			return err
		}
		sc.from, sc.fullSweep = 0, now
	}
	for second, pattern := range cover(sc.from, now.Unix()) {
		sc.from = second
		if err := sc.drainInOrder(ctx, pattern); err != nil {
			return err
		}
	}
	sc.from = now.Unix() - lookBack
	clear(sc.refused) // any that are left were cancelled
	return nil
}

// mend looks for keys that have no turn, every few seconds, or less often if that is slow.
func (sc *scheduler) mend(ctx context.Context) error {
	start := time.Now()
	if !sc.store.keyed.isSet() || start.Before(sc.nextMend) {
		return nil
	}
	if err := sc.store.mendTurns(ctx); err != nil {
		return err
	}
	sc.nextMend = time.Now().Add(min(max(mendEvery, 50*time.Since(start)), longestMend))
	return nil
}

// drainInOrder moves the tasks of the seconds that match pattern, earliest first.
func (sc *scheduler) drainInOrder(ctx context.Context, pattern string) error {
	filter := delayedPart.entry(sc.store.name, pattern)
	if strings.Contains(pattern, "*") {
		if msg, err := sc.store.get(ctx, delayedPart, query{Seq: 1, Next: filter}); err != nil || msg == nil {
			return err
		}
		for digit := range 10 {
			if err := sc.drainInOrder(ctx, strings.Replace(pattern, "*", strconv.Itoa(digit), 1)); err != nil {
				return err
			}
		}
	}
	return sc.drain(ctx, filter) // under wildcards, only malformed subjects are left
}

// drain moves the tasks whose subjects match filter, waiting for room if need be.
func (sc *scheduler) drain(ctx context.Context, filter string) error {
	for from, size, refusals := uint64(1), batchTasks, 0; ; {
		if time.Since(sc.changed) >= time.Second {
			if err := sc.write(context.WithoutCancel(ctx), sc.id, 0); err != nil {
				return err
			}
			if err := sc.mend(ctx); err != nil { // the queue may be full of tasks that have no turn
				return err
			}
		}
		due, err := sc.read(ctx, filter, from, size)
		if err != nil || len(due) == 0 {
			return err
		}
		n, err := sc.move(filter, due)
		if n > 0 {
			from, refusals = due[n-1].Sequence+1, 0
		}
		size = min(2*n+1, batchTasks)
		if errors.Is(err, workpool.ErrFull) {
			err = polling.sleep(ctx, refusals)
			refusals++
		}
		if err != nil {
			return err
		}
	}
}

// read returns a batch of up to n tasks, or as many as can be read in a second.
func (sc *scheduler) read(ctx context.Context, filter string, from uint64, n int) (due []*stored, err error) {
	for size, start := 0, time.Now(); len(due) < n && size < batchBytes && time.Since(start) < time.Second; {
		msg, err := sc.store.get(ctx, delayedPart, query{Seq: from, Next: filter})
		if err != nil || msg == nil {
			return due, err
		}
		due, size, from = append(due, msg), size+len(msg.Data), msg.Sequence+1
	}
	return due, nil
}

// move stores tasks in the queue, records where, and only then deletes them from the
// delayed ones. It returns how many came before the first that was not stored. A
// shutdown waits for it.
func (sc *scheduler) move(filter string, due []*stored) (n int, refused error) {
	ctx, cancel := context.WithTimeout(context.Background(), recordLimit)
	defer cancel()
	s := sc.store
	sc.moving = true
	batch := make([]*outgoing, len(due))
	for i, msg := range due {
		if batch[i] = sc.refused[msg.Sequence]; batch[i] == nil {
			batch[i] = s.dueTask(msg)
		}
	}
	n, refused = s.putTasks(ctx, batch, s.put)

	moved := make(forwards)
	for i, m := range batch {
		if seq := due[i].Sequence; m.seq != 0 {
			moved[seq] = m.seq
			delete(sc.refused, seq)
		} else {
			sc.refused[seq] = m
		}
	}
	err := s.putForwards(ctx, moved)
	if err == nil && n > 0 {
		err = s.purge(ctx, delayedPart, filter, due[n-1].Sequence)
	}
	for _, msg := range due[n:] {
		if err == nil && moved[msg.Sequence] != 0 {
			err = s.remove(ctx, delayedPart, msg.Sequence)
		}
	}
	if err != nil {
		return 0, err
	}
	sc.moving = refused != nil && !errors.Is(refused, workpool.ErrFull)
	return n, refused
}

// dropForwards deletes the forwards of tasks that have finished.
func (sc *scheduler) dropForwards(ctx context.Context) error {
	s, c := sc.store, &sc.claim
	tasks, err := s.info(ctx, tasksPart)
	if err != nil || tasks.State.Msgs > 0 && tasks.State.FirstSeq <= c.Task {
		return err
	}
	if c.Index > 0 {
		if err := s.purge(ctx, indexPart, indexPart.entry(s.name, "moved.*"), c.Index); err != nil {
			return err
		}
	}
	c.Task, c.Index = tasks.State.LastSeq, c.seq
	return nil
}
