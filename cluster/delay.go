package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// A delayed task waits in a stream of its own, where no worker can take it early, and
// costs the queue's consumer nothing. Its subject spells its start in Unix seconds,
// a digit to a token:
//
//	workpool.NAME.delayed.1.7.9.8.2.8.3.0.0.0
//
// The servers' index of subjects then finds what is due, since any range of time is a
// few dozen wildcards at most. The scheduler moves those tasks to the queue.
//
// Two other ways were rejected. A delayed nak leaves an entry for each task, which the
// consumer scans and writes out again and again. The servers' own schedules need NATS
// 2.12.
const (
	secondDigits = 10
	lastSecond   = 9_999_999_999

	// Forwarding records are filed under the delayed task's number, divided by this.
	forwardSpan = 256
)

// delay addresses m to the delayed tasks.
func (s *store) delay(ctx context.Context, m *outgoing, start time.Time) error {
	if start.Unix() >= lastSecond {
		return fmt.Errorf("start is in the year %d, want one before 2286", start.Year())
	}
	second := max(start.Add(time.Second-1).Unix(), s.clock.now().Unix())
	m.Subject, m.delayed = delayedPart.entry(s.name, secondsPattern(second, 0)), true
	if m.key != "" {
		m.Header.Set(headerKey, string(m.key))
		m.key = ""
	}
	return s.createOptional(ctx)
}

// secondsPattern spells second, with wildcards for its last digits.
func secondsPattern(second int64, wildcards int) string {
	digits := fmt.Sprintf("%0*d", secondDigits, second)[:secondDigits-wildcards]
	return strings.Join(strings.Split(digits+strings.Repeat("*", wildcards), ""), ".")
}

// secondOf returns when a delayed task is due, or 0 if its subject is malformed.
func (s *store) secondOf(msg *stored) int64 {
	spelled := strings.TrimPrefix(msg.Subject, delayedPart.entry(s.name, ""))
	second, _ := strconv.ParseInt(strings.ReplaceAll(spelled, ".", ""), 10, 64)
	return second
}

// cover yields the fewest patterns that match the seconds from first to last, in order,
// each with the first second that it matches.
func cover(first, last int64) iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		for first <= last {
			span, wildcards := int64(1), 0
			for first%(10*span) == 0 && first+10*span-1 <= last {
				span, wildcards = 10*span, wildcards+1
			}
			if !yield(first, secondsPattern(first, wildcards)) {
				return
			}
			first += span
		}
	}
}

// dueTask returns what a delayed task is in the queue. Its id is that of the move, so
// a move that is repeated stores nothing.
func (s *store) dueTask(msg *stored) *outgoing {
	m := s.message(tasksPart, "delayed-"+nameOf(msg), userHeaders(msg.Header), msg.Data)
	s.address(m, carriedKey(msg))
	m.Header.Set(headerID, idOf(msg.Header))
	m.Header.Set(headerHandle, location{true, msg.Sequence}.String())
	m.Header.Set(headerSubmitted, msg.Time.UTC().Format(time.RFC3339Nano))
	return m
}

// forwards say where delayed tasks have gone: their numbers in the queue, by the
// numbers that they had. They keep a handle good after the move.
type forwards map[uint64]uint64

func (s *store) forwardSubject(seq uint64) string {
	return indexPart.entry(s.name, "moved."+strconv.FormatUint(seq/forwardSpan, 10))
}

func (s *store) putForwards(ctx context.Context, all forwards) error {
	bySubject := make(map[string]forwards)
	for from, to := range all {
		subject := s.forwardSubject(from)
		if bySubject[subject] == nil {
			bySubject[subject] = make(forwards)
		}
		bySubject[subject][from] = to
	}
	var batch []*outgoing
	for subject, some := range bySubject {
		data, _ := json.Marshal(some) // numbers cannot fail
		batch = append(batch, &outgoing{Msg: &nats.Msg{Subject: subject, Data: data}})
	}
	_, err := s.putAll(ctx, batch, s.put)
	return err
}

// forwarded returns the numbers in the queue that delayed task seq was given. There is
// more than one only if a move was repeated after a crash.
func (s *store) forwarded(ctx context.Context, seq uint64) (to []uint64, err error) {
	for msg, err := range s.scan(ctx, indexPart, s.forwardSubject(seq)) {
		if err != nil {
			return nil, err
		}
		var some forwards
		if json.Unmarshal(msg.Data, &some) == nil && some[seq] != 0 {
			to = append(to, some[seq])
		}
	}
	return to, nil
}
