package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
)

// The stored format. docs/cluster.md describes it for other languages, and
// testdata holds a sample that every release must open.
const (
	formatKey     = "workpool.format" // in each stream's metadata
	formatVersion = "1"

	consumerName = "workers"

	headerReply     = "Workpool-Reply"     // on a task whose result is wanted
	headerID        = "Workpool-Id"        // the task's id, on what is made from it
	headerCause     = "Workpool-Cause"     // a JSON string
	headerAttempts  = "Workpool-Attempts"  // decimal
	headerSubmitted = "Workpool-Submitted" // RFC 3339

	idWindow   = 2 * time.Minute
	resultAge  = time.Hour
	historyAge = 7 * 24 * time.Hour

	// A task must still fit in a message when it becomes a dead letter, with a
	// cause that JSON may make six times as long.
	maxMessage     = 1 << 20
	deadHeaderRoom = 7 << 10
	taskHeaderRoom = 1 << 10
	maxCause       = 1000
	maxID          = 256
)

// A part is one of a queue's four streams.
type part string

const (
	tasksPart   part = "tasks"   // unfinished tasks
	deadPart    part = "dead"    // dead letters
	historyPart part = "history" // a record for each task whose first delivery did not finish it
	resultsPart part = "results" // for the submitters that wait
)

func (p part) stream(queue string) string  { return "workpool-" + string(p) + "-" + queue }
func (p part) subject(queue string) string { return "workpool." + queue + "." + string(p) }

// keyed returns the subject of one entry in a part that has a subject for each.
func (p part) keyed(queue, key string) string { return p.subject(queue) + "." + key }

// checkName allows no capitals because a stream is a directory, and some file
// systems would give two queues the same one.
func checkName(name string) error {
	if ok, _ := regexp.MatchString(`^[a-z0-9][a-z0-9_-]{0,63}$`, name); !ok {
		return fmt.Errorf("cluster: queue name is %.80q, want 1 to 64 of a-z, 0-9, - and _, the first a letter or digit", name)
	}
	return nil
}

// streamConfig returns how a part is created.
func (p part) streamConfig(queue string, c *config, maxPayload int64) jetstream.StreamConfig {
	sc := jetstream.StreamConfig{
		Name:              p.stream(queue),
		Subjects:          []string{p.subject(queue)},
		Metadata:          map[string]string{formatKey: formatVersion},
		Storage:           jetstream.FileStorage,
		Replicas:          cmp.Or(c.replicas, 1),
		Discard:           jetstream.DiscardNew,
		Duplicates:        idWindow,
		MaxMsgs:           -1,
		MaxMsgsPerSubject: -1,
	}
	switch p {
	case tasksPart:
		sc.Retention = jetstream.WorkQueuePolicy
		sc.MaxMsgSize = int32(min(maxPayload, maxMessage) - deadHeaderRoom)
		if c.capacity != 0 && c.capacity != workpool.Unbounded {
			sc.MaxMsgs = int64(c.capacity)
		}
	case historyPart, resultsPart:
		sc.Subjects = []string{p.keyed(queue, "*")}
		sc.Discard, sc.MaxMsgsPerSubject = jetstream.DiscardOld, 1
		sc.MaxAge = resultAge
		if p == historyPart {
			sc.MaxAge = historyAge
		}
	}
	return sc
}

// consumerConfig sets no limit on deliveries, past which the server would strand a
// task, and none on unacknowledged tasks, with which those in back-off could hold
// up the rest.
func consumerConfig(c *config) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable:       consumerName,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       cmp.Or(c.lease, defaultLease),
		MaxDeliver:    -1,
		MaxAckPending: -1,
		MaxWaiting:    1 << 16, // a worker has a few pull requests waiting
	}
}

// differences collects the settings that are not as wanted.
type differences []string

func differ[V comparable](d *differences, setting string, got, want V) {
	if got != want {
		*d = append(*d, fmt.Sprintf("%s is %v, want %v", setting, got, want))
	}
}

func (d differences) err(of string) error {
	if len(d) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s: %s", ErrMismatch, of, strings.Join(d, "; "))
}

// checkStream compares what the caller asked for, and whatever could lose a task.
// An operator is free to change the rest.
func checkStream(got, want *jetstream.StreamConfig, c *config) error {
	var d differences
	if format := got.Metadata[formatKey]; format != formatVersion {
		d = append(d, fmt.Sprintf("%s is %q, want %q", formatKey, format, formatVersion))
		return d.err("stream " + got.Name)
	}
	if !slices.Equal(got.Subjects, want.Subjects) {
		d = append(d, fmt.Sprintf("subjects are %q, want %q", got.Subjects, want.Subjects))
	}
	differ(&d, "retention", got.Retention, want.Retention)
	differ(&d, "storage", got.Storage, want.Storage)
	differ(&d, "discard policy", got.Discard, want.Discard)
	differ(&d, "maximum age", got.MaxAge, want.MaxAge)
	differ(&d, "messages per subject", got.MaxMsgsPerSubject, want.MaxMsgsPerSubject)
	differ(&d, "duplicate window", min(got.Duplicates, idWindow), idWindow)
	if c.replicas != 0 {
		differ(&d, "replicas", got.Replicas, c.replicas)
	}
	if want.Retention == jetstream.WorkQueuePolicy {
		if c.capacity != 0 {
			differ(&d, "capacity", capacityText(got.MaxMsgs), capacityText(want.MaxMsgs))
		}
		if got.MaxMsgSize <= taskHeaderRoom || got.MaxMsgSize > want.MaxMsgSize {
			differ(&d, "maximum message size", got.MaxMsgSize, want.MaxMsgSize)
		}
	}
	return d.err("stream " + got.Name)
}

func capacityOf(sc *jetstream.StreamConfig) int {
	if sc.MaxMsgs < 0 {
		return workpool.Unbounded
	}
	return int(sc.MaxMsgs)
}

func capacityText(maxMsgs int64) string {
	if maxMsgs < 0 {
		return "unbounded"
	}
	return fmt.Sprint(maxMsgs)
}

func checkConsumer(got *jetstream.ConsumerConfig, c *config) error {
	var d differences
	want := consumerConfig(c)
	differ(&d, "acknowledgement policy", got.AckPolicy, want.AckPolicy)
	differ(&d, "maximum deliveries", got.MaxDeliver, want.MaxDeliver)
	differ(&d, "number of back-off steps", len(got.BackOff), 0)
	differ(&d, "headers only", got.HeadersOnly, false)
	if c.lease != 0 || got.AckWait < minLease {
		differ(&d, "lease", got.AckWait, want.AckWait)
	}
	return d.err("consumer " + consumerName)
}

// clip shortens a cause to what is stored.
func clip(cause string) string {
	const more = "…"
	if len(cause) > maxCause {
		return strings.ToValidUTF8(cause[:maxCause-len(more)], "") + more
	}
	return cause
}

// encodeCause makes any text safe in a header.
func encodeCause(cause string) string {
	quoted, _ := json.Marshal(clip(cause)) // a string cannot fail
	return string(quoted)
}

func decodeCause(header string) (cause string) {
	if json.Unmarshal([]byte(header), &cause) != nil {
		return header
	}
	return cause
}
