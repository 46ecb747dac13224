package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// limitSettings are a limit's stored settings.
type limitSettings struct {
	Size   int           `json:"size"`
	Lease  time.Duration `json:"lease"`
	Former []int         `json:"former,omitempty"` // the sizes that Resize has replaced
}

// A record is what one process has stored about its calls under a limit; see line.go.
type record struct {
	Process string   `json:"process"`
	Ranks   []uint64 `json:"ranks"` // of its holders and waiters, in order; 0 is the record's own number
	Held    int      `json:"held"`  // how many of them had places when it was written

	seq     uint64
	written time.Time
}

// A view is a limit's stream, as it was at message seq or later.
type view struct {
	settings string // their subject
	size     int
	lease    time.Duration
	records  map[string]record // by subject

	seq  uint64
	now  time.Time // the servers' time at seq
	seen time.Time // this process's, when it learned that
}

func (s *store) settingsSubject() string { return limitPart.entry(s.name, "settings") }

// newsSubject is where the servers repeat each message that they store for a limit.
func newsSubject(name string) string { return "workpool." + name + ".limit-news.>" }

func (s *store) readView(ctx context.Context) (*view, error) {
	state, err := s.subjects(ctx, limitPart, limitPart.entry(s.name, ">"))
	if err != nil {
		return nil, err
	}
	v := &view{settings: s.settingsSubject(), records: make(map[string]record), seq: state.LastSeq, now: state.LastTime, seen: time.Now()}
	for subject := range state.Subjects {
		msg, err := s.get(ctx, limitPart, query{Last: subject})
		if err != nil {
			return nil, err
		}
		if msg != nil {
			v.put(msg)
		}
	}
	if v.size == 0 {
		return nil, errDeleted
	}
	return v, nil
}

// advance takes in a message, and reports false if it has missed one before it.
func (v *view) advance(msg *stored) bool {
	if msg.Sequence == v.seq+1 {
		v.seq, v.now, v.seen = msg.Sequence, msg.Time, time.Now()
		v.put(msg)
	}
	return msg.Sequence <= v.seq
}

// put ignores a message that is malformed, or older than what the view has.
func (v *view) put(msg *stored) {
	if msg.Subject == v.settings {
		var settings limitSettings
		if json.Unmarshal(msg.Data, &settings) == nil {
			v.size, v.lease = settings.Size, settings.Lease
		}
		return
	}
	r := record{seq: msg.Sequence, written: msg.Time}
	if r.seq <= v.records[msg.Subject].seq || json.Unmarshal(msg.Data, &r) != nil {
		return
	}
	for i, rank := range r.Ranks {
		if rank == 0 {
			r.Ranks[i] = r.seq
		}
	}
	v.records[msg.Subject] = r
}

func (v *view) live(r record) bool { return len(r.Ranks) > 0 && v.now.Sub(r.written) < v.lease }

// ahead counts the calls of living processes that rank before rank, but for those of one record.
func (v *view) ahead(rank uint64, except string) (n int) {
	for subject, r := range v.records {
		if subject != except && v.live(r) {
			before, _ := slices.BinarySearch(r.Ranks, rank)
			n += before
		}
	}
	return n
}

// nextExpiry returns when, by this process's clock, another's lease could first have run out.
func (v *view) nextExpiry(except string) time.Time {
	first := v.now
	for subject, r := range v.records {
		if subject != except && v.live(r) && r.written.Before(first) {
			first = r.written
		}
	}
	return v.seen.Add(first.Add(v.lease).Sub(v.now))
}
