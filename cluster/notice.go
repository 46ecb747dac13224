package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Other processes speak to a queue's workers on subjects of the results' stream, which
// every user of a queue may already publish and subscribe to:
//
//	results.notice         to every worker: a task is cancelled, or there are replicas or keys now
//	results.roll-call      to every worker: say which tasks you hold
//	results.roll           their answers
//	results.cancelled-N    to submitters: the id of task N may be used again
//
// A worker that was cut off misses a notice. But the stream keeps the last one, and when
// a worker finds that it has changed, it looks for each task that it has held for long.
const (
	rollWait = 250 * time.Millisecond
	rollPage = 256 // tasks in one answer, which fit in the least max_payload

	// A worker remembers a cancel for this many ticks, since the task may be on its way.
	cancelTicks = 100
)

type notice struct {
	Cancelled  uint64 `json:"cancelled,omitempty"` // the task's number in the queue
	Replicated bool   `json:"replicated,omitempty"`
	Keyed      bool   `json:"keyed,omitempty"`
}

// A roll has the tasks that workers hold, by number, and when each started, if it has.
type roll map[uint64]time.Time

func (s *store) noticeSubject() string   { return resultsPart.entry(s.name, "notice") }
func (s *store) rollCallSubject() string { return resultsPart.entry(s.name, "roll-call") }
func (s *store) rollSubject() string     { return resultsPart.entry(s.name, "roll") }

func (s *store) cancelledSubject(p location) string {
	return resultsPart.entry(s.name, "cancelled-"+p.String())
}

func (s *store) announce(ctx context.Context, n notice) error {
	data, _ := json.Marshal(n) // numbers cannot fail
	return s.put(ctx, &outgoing{Msg: &nats.Msg{Subject: s.noticeSubject(), Data: data}})
}

func (s *store) markCancelled(ctx context.Context, p location) error {
	return s.put(ctx, &outgoing{Msg: &nats.Msg{Subject: s.cancelledSubject(p)}})
}

func (s *store) wasCancelled(ctx context.Context, p location) (bool, error) {
	mark, err := s.get(ctx, resultsPart, query{Last: s.cancelledSubject(p)})
	return mark != nil, err
}

// callRoll asks the workers, since a task's first run leaves no record.
func (s *store) callRoll(ctx context.Context) (roll, error) {
	var mu sync.Mutex
	all := make(roll)
	sub, err := s.conn.Subscribe(s.rollSubject(), func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.Unmarshal(msg.Data, &all) // a malformed answer is as good as none
	})
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only if the connection has closed
	if err := s.conn.Publish(s.rollCallSubject(), nil); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(rollWait):
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(all), nil
}

// listen has the intake act on notices and roll calls, until ctx ends.
func (in *intake) listen(ctx context.Context) error {
	for subject, handler := range map[string]nats.MsgHandler{
		in.store.noticeSubject():   in.hearNotice,
		in.store.rollCallSubject(): in.answerRollCall,
	} {
		sub, err := in.store.conn.Subscribe(subject, handler)
		if err != nil {
			return err
		}
		in.helpers.Go(func() {
			<-ctx.Done()
			_ = sub.Unsubscribe() // it fails only if the connection has closed
		})
	}
	in.helpers.Go(func() { in.catchUp(ctx) })
	return nil
}

func (in *intake) hearNotice(msg *nats.Msg) {
	var n notice
	_ = json.Unmarshal(msg.Data, &n) // a malformed notice says nothing
	if n.Replicated {
		in.store.replicated.Store(true)
	}
	if n.Keyed {
		in.store.keyed.set()
	}
	if n.Cancelled != 0 {
		in.cancel(n.Cancelled)
	}
}

// cancel interrupts task seq, or keeps it from starting.
func (in *intake) cancel(seq uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cancelled[seq] = in.ticks
	for _, d := range in.held {
		if d.state != loading && d.Sequence == seq {
			d.interruptLocked(ErrCancelled)
		}
	}
}

// roll returns the tasks that the intake holds.
func (in *intake) roll() roll {
	in.mu.Lock()
	defer in.mu.Unlock()
	held := make(roll, len(in.held))
	for _, d := range in.held {
		switch {
		case d.state == loading:
		case d.ctx.started.IsZero():
			held[d.Sequence] = time.Time{}
		default:
			held[d.Sequence] = in.store.clock.at(d.ctx.started)
		}
	}
	return held
}

func (in *intake) answerRollCall(*nats.Msg) {
	held := in.roll()
	for seqs := range slices.Chunk(slices.Collect(maps.Keys(held)), rollPage) {
		page := make(roll, len(seqs))
		for _, seq := range seqs {
			page[seq] = held[seq]
		}
		data, _ := json.Marshal(page)                           // numbers and the present time cannot fail
		_ = in.store.conn.Publish(in.store.rollSubject(), data) // or else the tasks are listed as waiting
	}
}

// catchUp interrupts the tasks whose notices were missed. It ignores errors, and tries again.
func (in *intake) catchUp(ctx context.Context) {
	s := in.store
	checked := make(map[uint64]uint64) // for each task held last time, the last notice then
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(s.leaseTime()/4, requestTimeout)):
		}
		held := in.roll()
		maps.DeleteFunc(checked, func(seq, _ uint64) bool {
			_, still := held[seq]
			return !still
		})
		if len(held) == 0 {
			continue
		}
		last, err := s.get(ctx, resultsPart, query{Last: s.noticeSubject()})
		if err != nil || last == nil {
			continue
		}
		for seq := range held {
			if before, long := checked[seq]; !long {
				checked[seq] = 0
			} else if before != last.Sequence && in.cancelIfGone(ctx, seq) == nil {
				checked[seq] = last.Sequence
			}
		}
	}
}

func (in *intake) cancelIfGone(ctx context.Context, seq uint64) error {
	task, err := in.store.get(ctx, tasksPart, query{Seq: seq})
	if err == nil && task == nil {
		in.cancel(seq)
	}
	return err
}
