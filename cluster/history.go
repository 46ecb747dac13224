package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"
)

const causeCrash = "its worker died while it ran alone"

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
// but not why, so the task becomes a suspect. A suspect runs alone. If Running is
// found set again there is no neighbour to blame, and that is a failed attempt.
type history struct {
	Failures int    `json:"failures"`
	Cause    string `json:"cause,omitempty"` // of the last failure
	Running  bool   `json:"running,omitempty"`
	Suspect  bool   `json:"suspect,omitempty"`

	seq uint64 // of the stored record, or 0
}

func (h *history) fail(cause string) {
	h.Failures++
	h.Cause = clip(cause)
}

// readHistory accounts for a run that never ended, without storing anything: if
// this worker gives the task back, the next one draws the same conclusion.
func (s *store) readHistory(ctx context.Context, d *delivery, h *history) error {
	msg, err := getLast(ctx, s.history, historyPart.keyed(s.name, d.key()))
	if err != nil {
		return fmt.Errorf("reading the task's history: %w", err)
	}
	if msg == nil {
		return nil
	}
	if json.Unmarshal(msg.Data, h) != nil {
		*h = history{} // better a few attempts more than a task that is stuck
	}
	h.seq = msg.Sequence
	if h.Running {
		if h.Suspect {
			h.fail(causeCrash)
		}
		h.Running, h.Suspect = false, true
	}
	return nil
}

func (s *store) writeHistory(ctx context.Context, d *delivery, h *history) error {
	data, _ := json.Marshal(h) // numbers, strings and booleans cannot fail
	seq, err := s.put(ctx, &nats.Msg{Subject: historyPart.keyed(s.name, d.key()), Data: data})
	if err != nil {
		return fmt.Errorf("storing the task's history: %w", err)
	}
	h.seq = seq
	return nil
}
