package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A stored is a message as it was read from a stream.
type stored = jetstream.RawStreamMsg

// A query picks a message: number Seq, the first from Seq on whose subject matches
// Next, or the last on the subject Last.
type query struct {
	Seq  uint64 `json:"seq,omitempty"`
	Next string `json:"next_by_subj,omitempty"`
	Last string `json:"last_by_subj,omitempty"`
}

func (s *store) stream(ctx context.Context, p part) (jetstream.Stream, error) {
	return s.js.Stream(ctx, p.stream(s.name))
}

// learn notes what another process may have changed in a stream's settings.
func (s *store) learn(info *jetstream.StreamInfo) {
	if info.Config.Replicas > 1 {
		s.replicated.Store(true)
	}
	if slices.ContainsFunc(info.Config.Subjects, isKeyedSubject) {
		s.keyed.set()
	}
}

// consumer also sets the clock.
func (s *store) consumer(ctx context.Context, p part) (jetstream.Consumer, error) {
	asked := time.Now()
	consumer, err := s.js.Consumer(ctx, p.stream(s.name), consumerName)
	if err == nil {
		s.clock.set(consumer.CachedInfo().TimeStamp, asked)
	}
	return consumer, err
}

// sources returns the parts that workers fetch from. The tasks are last, as in allParts.
func (s *store) sources(ctx context.Context) ([]part, error) {
	if !s.keyed.isSet() {
		if _, err := s.info(ctx, tasksPart); err != nil || !s.keyed.isSet() {
			return []part{tasksPart}, err
		}
	}
	return []part{turnsPart, tasksPart}, nil
}

// taken returns how many tasks are with a worker, given back or in back-off.
func (s *store) taken(ctx context.Context, plain *jetstream.ConsumerInfo) (int, error) {
	if sources, err := s.sources(ctx); err != nil || len(sources) == 1 {
		return plain.NumAckPending, err
	}
	turns, err := s.consumerInfo(ctx, turnsPart)
	if err != nil {
		return 0, err
	}
	return plain.NumAckPending + turns.NumAckPending, nil
}

func (s *store) consumerInfo(ctx context.Context, p part) (*jetstream.ConsumerInfo, error) {
	consumer, err := withRetry(ctx, func(ctx context.Context) (jetstream.Consumer, error) { return s.consumer(ctx, p) })
	if err != nil {
		return nil, err
	}
	if p == tasksPart {
		s.lease.Store(int64(consumer.CachedInfo().Config.AckWait))
	}
	return consumer.CachedInfo(), nil
}

// queueMissing asks once, and reports whether the servers say that there is no such queue.
func (s *store) queueMissing(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.consumer(ctx, tasksPart)
	return errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound)
}

// info returns a part's state according to its leader. While there is none, a
// replica that is behind may answer. A part that is not needed yet is empty.
func (s *store) info(ctx context.Context, p part) (*jetstream.StreamInfo, error) {
	return withRetry(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		stream, err := s.stream(ctx, p)
		if errors.Is(err, jetstream.ErrStreamNotFound) && p.optional() {
			return new(jetstream.StreamInfo), nil
		}
		if err != nil {
			return nil, err
		}
		info := stream.CachedInfo()
		if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			return nil, errNoLeader
		}
		s.learn(info)
		return info, nil
	})
}

// get returns a message, or nil if there is none.
//
// There are two ways to read. The leader's answer is current, but it is in base64,
// and a leaf node drops its link over one that passes max_payload. A direct read is
// no larger than the message, but any replica may answer it, and be a moment behind.
// So get reads directly, and then asks the leader unless the message is large.
func (s *store) get(ctx context.Context, p part, q query) (*stored, error) {
	return withRetry(ctx, func(bounded context.Context) (*stored, error) {
		if !slices.Contains(s.indirect, p) {
			msg, err := s.getDirect(bounded, p, q)
			if err != nil {
				return nil, s.explainSilence(ctx, p, err)
			}
			if !s.replicated.Load() || msg != nil && s.mayBeStale(msg) {
				return msg, nil
			}
		}
		return s.getFromLeader(bounded, p, q)
	})
}

// mayBeStale reports whether get takes a replica's word for msg, and so may still return
// it after its deletion.
func (s *store) mayBeStale(msg *stored) bool {
	return s.replicated.Load() && len(msg.Data) > s.maxData/2
}

// explainSilence finds out if a direct read failed because its stream has gone.
func (s *store) explainSilence(ctx context.Context, p part, err error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, cause := s.stream(ctx, p); codeOf(cause) != 0 {
		return cause
	}
	return err
}

func (s *store) getDirect(ctx context.Context, p part, q query) (*stored, error) {
	body, _ := json.Marshal(q) // numbers and strings cannot fail
	reply, err := s.conn.RequestWithContext(ctx, s.apiPrefix+"DIRECT.GET."+p.stream(s.name), body)
	if err != nil {
		return nil, err
	}
	switch h := reply.Header; {
	case h.Get(jetstream.SequenceHeader) != "":
		return storedOf(reply)
	case h.Get("Status") == "404":
		return nil, nil
	default:
		return nil, fmt.Errorf("%w: %s %s", jetstream.ErrNoStreamResponse, h.Get("Status"), h.Get("Description"))
	}
}

// storedOf reads a copy of a stored message. The servers add their headers after the
// message's own, which have the same names if another client read it from a stream.
func storedOf(copied *nats.Msg) (msg *stored, err error) {
	last := func(name string) string {
		values := copied.Header.Values(name)
		if len(values) == 0 {
			return ""
		}
		return values[len(values)-1]
	}
	msg = &stored{Subject: last(jetstream.SubjectHeader), Header: copied.Header, Data: copied.Data}
	if msg.Sequence, err = strconv.ParseUint(last(jetstream.SequenceHeader), 10, 64); err != nil {
		return nil, err
	}
	msg.Time, err = time.Parse(time.RFC3339Nano, last(jetstream.TimeStampHeaer))
	return msg, err
}

// getFromLeader makes its own request, since nats.go reads directly wherever it can.
func (s *store) getFromLeader(ctx context.Context, p part, q query) (*stored, error) {
	reply, err := s.request(ctx, "STREAM.MSG.GET", p, q)
	if codeOf(err) == jetstream.JSErrCodeMessageNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m := reply.Message
	msg := &stored{Subject: m.Subject, Sequence: m.Seq, Data: m.Data, Time: m.Time}
	if len(m.Hdrs) > 0 {
		msg.Header, err = nats.DecodeHeadersMsg(m.Hdrs)
	}
	return msg, err
}

// An apiReply is the answer to a request about a stream's messages.
type apiReply struct {
	Error   *jetstream.APIError
	Message struct {
		Subject    string
		Seq        uint64
		Hdrs, Data []byte
		Time       time.Time
	}

	Config struct {
		Replicas int `json:"num_replicas"`
	}
	State   jetstream.StreamState
	Cluster struct{ Leader string }
}

// subjects returns a part's state according to its leader, with the first 100,000 of its
// subjects that match filter.
func (s *store) subjects(ctx context.Context, p part, filter string) (jetstream.StreamState, error) {
	return withRetry(ctx, func(ctx context.Context) (jetstream.StreamState, error) {
		reply, err := s.request(ctx, "STREAM.INFO", p, map[string]string{"subjects_filter": filter})
		if err == nil && reply.Config.Replicas > 1 && reply.Cluster.Leader == "" {
			err = errNoLeader
		}
		return reply.State, err
	})
}

// request asks a part's leader, once.
func (s *store) request(ctx context.Context, verb string, p part, body any) (reply apiReply, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	msg, err := s.conn.RequestWithContext(ctx, s.apiPrefix+verb+"."+p.stream(s.name), data)
	if err == nil {
		err = json.Unmarshal(msg.Data, &reply)
	}
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	return reply, err
}

// scan yields the messages of a part whose subjects match filter, and which exist
// when the loop starts. An error is the last thing yielded.
func (s *store) scan(ctx context.Context, p part, filter string) iter.Seq2[*stored, error] {
	return func(yield func(*stored, error) bool) {
		info, err := s.info(ctx, p)
		if err != nil {
			yield(nil, err)
			return
		}
		for seq := max(info.State.FirstSeq, 1); seq <= info.State.LastSeq; {
			msg, err := s.get(ctx, p, query{Seq: seq, Next: filter})
			if err != nil {
				yield(nil, err)
				return
			}
			if msg == nil || msg.Sequence > info.State.LastSeq || !yield(msg, nil) {
				return
			}
			seq = msg.Sequence + 1
		}
	}
}
