package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	causeCrash = "its worker died while it ran alone"

	// A task becomes a suspect when it is found under way in this many crashes in a row.
	// One crash is no evidence against the many tasks that it cuts short.
	suspectCrashes = 2

	// clockSlack is how far workers' clocks are allowed to differ at no cost.
	clockSlack = time.Second
)

// A history is what workers know of a task's earlier deliveries.
//
// JetStream's own count of deliveries cannot serve: it also counts releases, and
// the crashes of workers that merely held the task. Publishing the task again with
// a count in its header would need room in a queue that may be full. So the count
// is kept beside the task, and only once it is needed: a task that succeeds on its
// first delivery has no history, and costs no request.
//
// On a later delivery, the worker sets Running before it starts and clears it
// after. The next to find it set knows that a worker died with the task under way,
// but not why. If that happens again the task becomes a suspect, and runs alone. If
// Running is found set then, there is no neighbour to blame, and that is a failed
// attempt.
type history struct {
	Failures int       `json:"failures"`
	Cause    string    `json:"cause,omitempty"` // of the last failure
	Running  bool      `json:"running,omitempty"`
	Suspect  bool      `json:"suspect,omitempty"`
	Crashes  int       `json:"crashes,omitempty"` // in a row
	RetryAt  time.Time `json:"retry_at,omitzero"` // the end of its back-off

	seq uint64 // of the stored record, or 0
}

func (h *history) fail(cause string) {
	h.Failures++
	h.Cause = clip(cause)
}

// crashed accounts for a run that never ended.
func (h *history) crashed() {
	if h.Suspect {
		h.fail(causeCrash)
	}
	h.Crashes++
	h.Running, h.Suspect = false, h.Suspect || h.Crashes >= suspectCrashes
}

func (s *store) readHistory(ctx context.Context, key string) (h history, err error) {
	msg, err := s.get(ctx, historyPart, query{Last: historyPart.keyed(s.name, key)})
	if err != nil {
		return h, fmt.Errorf("reading the task's history: %w", err)
	}
	if msg == nil {
		return h, nil
	}
	if json.Unmarshal(msg.Data, &h) != nil {
		h = history{} // better a few attempts more than a task that is stuck
	}
	h.seq = msg.Sequence
	return h, nil
}

func (s *store) writeHistory(ctx context.Context, task *stored, h *history) error {
	data, err := json.Marshal(h)
	m := &outgoing{Msg: &nats.Msg{Subject: historyPart.keyed(s.name, keyOf(task)), Data: data}}
	if err == nil {
		err = s.put(ctx, m)
	}
	if err != nil {
		return fmt.Errorf("storing the task's history: %w", err)
	}
	h.seq = m.seq
	return nil
}

// markSuspect lets Status find a suspect without reading every history. It must be called
// after the history that says so is stored.
func (s *store) markSuspect(ctx context.Context, task *stored) error {
	if err := s.createOptional(ctx); err != nil {
		return err
	}
	return s.put(ctx, &outgoing{Msg: &nats.Msg{Subject: s.suspectSubject(keyOf(task))}})
}

func (s *store) suspectSubject(key string) string { return indexPart.keyed(s.name, "suspect."+key) }

// countSuspects also deletes the marks of tasks that are no longer suspects. Workers
// leave that to it, since those of earlier releases know of no marks.
func (s *store) countSuspects(ctx context.Context) (int, error) {
	suspects := make(map[string]bool)
	for mark, err := range s.scan(ctx, indexPart, s.suspectSubject("*")) {
		if err != nil {
			return 0, err
		}
		key := strings.TrimPrefix(mark.Subject, s.suspectSubject(""))
		h, err := s.readHistory(ctx, key)
		if err == nil && h.Suspect {
			suspects[key] = true
		} else if err == nil {
			err = s.remove(ctx, indexPart, mark.Sequence)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(suspects), nil
}
