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
	causeCrash = "its worker died while it was on trial"

	// A task becomes a suspect when it is found under way in this many crashes in a row.
	// One crash is no evidence against the many tasks that it cuts short.
	suspectCrashes = 2

	// A task is given up after this many crashes that it is blamed for, whatever its attempts.
	maxBlame = 5

	// clockSlack is how far two readings of the servers' time may differ at no cost.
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
// but not why. If that happens again the task becomes a suspect; see trial.go.
type history struct {
	Failures int    `json:"failures"`
	Cause    string `json:"cause,omitempty"` // of the last run that did not succeed
	Stack    string `json:"stack,omitempty"` // if that was a panic, and was final
	Final    bool   `json:"final,omitempty"` // it is to be a dead letter, and must not run again

	Throttles      int       `json:"throttles,omitempty"` // runs that cost no attempt
	ThrottledSince time.Time `json:"throttled_since,omitzero"`

	RetryAt time.Time `json:"retry_at,omitzero"` // the end of its back-off
	Reply   string    `json:"reply,omitempty"`   // of the delivery that began the back-off
	Turn    uint64    `json:"turn,omitempty"`    // and the number of its key's turn, if it has a key

	Running bool `json:"running,omitempty"`
	Crashes int  `json:"crashes,omitempty"` // in a row
	Suspect bool `json:"suspect,omitempty"`
	Crowded bool `json:"crowded,omitempty"` // it is on trial beside an earlier suspect
	Blame   int  `json:"blame,omitempty"`   // crashes that have cost it an attempt

	seq     uint64    // of the stored record, or 0
	written time.Time // when that was stored, if it has been read
}

// crashed accounts for a run that never ended.
func (h *history) crashed() {
	if h.Suspect && !h.Crowded {
		h.Failures++
		h.Blame++
		h.Cause, h.Final = causeCrash, h.Blame >= maxBlame
	}
	h.Crashes++
	h.Running, h.Crowded, h.Suspect = false, false, h.Crashes >= suspectCrashes
}

// failed accounts for a run that ended in an error, and returns the pause before the next.
func (h *history) failed(o outcome, c *config, now time.Time) time.Duration {
	h.Cause = clip(o.err.Error(), maxCause)
	h.Suspect, h.Crashes = false, 0 // it has shown that it can end without a crash
	if o.throttled && h.ThrottledSince.IsZero() {
		h.ThrottledSince = now
	}
	if o.throttled && !o.permanent && now.Sub(h.ThrottledSince) < patience {
		h.Throttles++
	} else {
		h.Failures++
	}
	h.Final = o.permanent || h.Failures >= c.attempts
	if h.Final {
		h.Stack = clip(string(o.stack), maxStack)
	}
	switch {
	case o.retryAfter > 0:
		return c.backoff.atLeast(o.retryAfter)
	case o.throttled:
		return c.backoff.pause(h.Failures + h.Throttles - 1)
	}
	return c.backoff.pause(h.Failures - 1)
}

// resting reports whether a task is in a back-off that is not about to end.
func (s *store) resting(h *history) bool {
	return !h.Running && s.clock.until(h.RetryAt) > 2*clockSlack
}

func (s *store) readHistory(ctx context.Context, key string) (h history, err error) {
	msg, err := s.get(ctx, historyPart, query{Last: historyPart.entry(s.name, key)})
	if err != nil {
		return h, fmt.Errorf("reading the task's history: %w", err)
	}
	if msg == nil {
		return h, nil
	}
	if json.Unmarshal(msg.Data, &h) != nil {
		h = history{} // better a few attempts more than a task that is stuck
	}
	h.seq, h.written = msg.Sequence, msg.Time
	return h, nil
}

func (s *store) writeHistory(ctx context.Context, task *stored, h *history) error {
	data, err := json.Marshal(h)
	m := &outgoing{Msg: &nats.Msg{Subject: historyPart.entry(s.name, nameOf(task)), Data: data}}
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
	return s.put(ctx, &outgoing{Msg: &nats.Msg{Subject: s.suspectSubject(nameOf(task))}})
}

func (s *store) suspectSubject(key string) string { return indexPart.entry(s.name, "suspect."+key) }

// countSuspects also deletes the marks of tasks that are no longer suspects.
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
