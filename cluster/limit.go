package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// maxLimit keeps a process's record, which lists its places, well inside a message.
const maxLimit = 10_000

// A Limit bounds how many calls run at once, across all the processes that have opened it.
// It is never passed while leases hold. Its methods are safe for concurrent use. It has a
// goroutine and a subscription only while it is in use and for a second after, and needs
// no closing.
type Limit struct {
	store *store
	line  line
}

// OpenLimit returns the limit called name, and creates it with size places, from 1 to 10,000,
// if need be. Names are as for [Open], and a limit may have the name of a queue.
//
// It takes [WithLease], [WithReplicas], [WithMaxBytes], [WithAPIPrefix] and [WithoutCreate],
// and ignores other options. If the limit exists, it returns [ErrMismatch] for another lease,
// or for a size that the limit has never had; see [Limit.Resize]. With WithoutCreate, a size
// of 0 accepts any.
func OpenLimit(ctx context.Context, conn *nats.Conn, name string, size int, opts ...Option) (*Limit, error) {
	if err := checkName("limit", name); err != nil {
		return nil, err
	}
	l := &Limit{store: &store{name: name, conn: conn, indirect: []part{limitPart}, keyed: newLatch()}}
	l.line.store, l.line.wake = l.store, make(chan struct{}, 1)
	if err := l.open(ctx, size, opts); err != nil {
		return nil, l.wrap(err)
	}
	return l, nil
}

func checkLimitSize(size int) error {
	if size < 1 || size > maxLimit {
		return fmt.Errorf("size is %d, want 1 to %d", size, maxLimit)
	}
	return nil
}

func (l *Limit) open(ctx context.Context, size int, opts []Option) error {
	c, err := newConfig(opts)
	if err != nil {
		return err
	}
	if err := checkLimitSize(size); err != nil && (size != 0 || !c.mustExist) {
		return err
	}
	s := l.store
	if s.js, err = connect(ctx, s.conn, c.apiPrefix); err != nil {
		return err
	}
	s.apiPrefix = c.apiPrefix
	if _, err := s.openPart(ctx, limitPart, &c); err != nil {
		return err
	}
	got, err := l.changeSettings(ctx, func(stored *limitSettings) bool {
		if stored.Size != 0 || c.mustExist {
			return false
		}
		stored.Size, stored.Lease = size, consumerConfig(&c).AckWait
		return true
	})
	if err != nil {
		return err
	}
	if got.Size == 0 {
		return ErrNotFound
	}
	s.lease.Store(int64(got.Lease))
	var d differences
	if size != 0 && !slices.Contains(got.Former, size) {
		differ(&d, "size", got.Size, size)
	}
	if c.lease != 0 {
		differ(&d, "lease", got.Lease, c.lease)
	}
	return d.err("its record")
}

// changeSettings reads the settings, and stores them if change says that it has changed them.
func (l *Limit) changeSettings(ctx context.Context, change func(*limitSettings) bool) (limitSettings, error) {
	s := l.store
	for n := 0; ; n++ {
		settings, err := withRetry(ctx, func(ctx context.Context) (settings limitSettings, _ error) {
			msg, err := s.get(ctx, limitPart, query{Last: s.settingsSubject()})
			if err != nil {
				return settings, err
			}
			var last uint64
			if msg != nil {
				last = msg.Sequence
				if err := json.Unmarshal(msg.Data, &settings); err != nil {
					return settings, fmt.Errorf("reading its settings: %w", err)
				}
			}
			if change(&settings) {
				data, _ := json.Marshal(settings) // numbers cannot fail
				_, err = s.js.Publish(ctx, s.settingsSubject(), data, jetstream.WithExpectLastSequencePerSubject(last))
			}
			return settings, err
		})
		if !isConflict(err) {
			return settings, err
		}
		if err := polling.sleep(ctx, n); err != nil {
			return settings, err
		}
	}
}

// Name returns the name that the limit was opened by.
func (l *Limit) Name() string { return l.store.name }

func (l *Limit) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster: limit %q: %w", l.store.name, err)
}

// Do waits for a place, runs call on the caller's goroutine, and returns its error.
// If ctx ends first, or the servers do not answer for a minute, call does not run. Waiters
// are served in the order in which the servers hear of them, and a process tells the servers
// of up to 1,024 at a time.
//
// The context of call ends when call returns. It ends sooner, with the cause [ErrLeaseLost], if
// this process loses touch with the servers for nearly as long as the lease. The place is then
// another's to take, as that of a dead process is, and an error from call is wrapped with the cause.
//
// A Do with the context of a call under the same Limit, or of a handler under [WithLimit], uses
// that call's place, one at a time. So nesting cannot deadlock. If that place's lease is lost,
// it returns ErrLeaseLost.
func (l *Limit) Do(ctx context.Context, call func(context.Context) error) error {
	if call == nil {
		return l.wrap(errors.New("call is nil"))
	}
	p, err := l.take(ctx, ctx)
	if err != nil {
		return err
	}
	defer p.leave()
	err = call(p)
	if err != nil && errors.Is(context.Cause(p), ErrLeaseLost) && !errors.Is(err, ErrLeaseLost) {
		return l.wrap(fmt.Errorf("%w: %w", ErrLeaseLost, err))
	}
	return err
}

// Resize changes the number of places for every process. A lower one interrupts no call:
// none starts until fewer are running. Programs that open the limit with an earlier size
// still can.
func (l *Limit) Resize(ctx context.Context, size int) error {
	if err := checkLimitSize(size); err != nil {
		return l.wrap(err)
	}
	_, err := l.changeSettings(ctx, func(stored *limitSettings) bool {
		if stored.Size == size {
			return false
		}
		if !slices.Contains(stored.Former, stored.Size) {
			stored.Former = append(stored.Former, stored.Size)
		}
		stored.Size = size
		return true
	})
	return l.wrap(err)
}

// LimitStatus is a limit's settings, and who is using it. Later releases may add fields.
type LimitStatus struct {
	Size    int
	Lease   time.Duration
	Holders []Holder // in the order of their names
}

// A Holder is a process that has places under a limit, or waits for them. Later releases may
// add fields.
type Holder struct {
	Process string // its host's name and its process id, such as "web-1/4711"
	Places  int
	Waiting int
}

// Status asks the servers who holds the limit's places.
func (l *Limit) Status(ctx context.Context) (LimitStatus, error) {
	v, err := l.store.readView(ctx)
	if err != nil {
		return LimitStatus{}, l.wrap(err)
	}
	info, err := l.store.info(ctx, limitPart)
	if err != nil {
		return LimitStatus{}, l.wrap(err)
	}
	v.now = info.TimeStamp
	byProcess := make(map[string]Holder)
	for subject, r := range v.records {
		if !v.live(r) {
			continue
		}
		places := r.Held
		for places < len(r.Ranks) && places+v.ahead(r.Ranks[places], subject) < v.size {
			places++
		}
		h := byProcess[r.Process]
		byProcess[r.Process] = Holder{r.Process, h.Places + places, h.Waiting + len(r.Ranks) - places}
	}
	status := LimitStatus{Size: v.size, Lease: v.lease}
	for _, process := range slices.Sorted(maps.Keys(byProcess)) {
		status.Holders = append(status.Holders, byProcess[process])
	}
	return status, nil
}
