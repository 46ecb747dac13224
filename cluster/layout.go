package cluster

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/workpool/workpool"
)

// The stored format. Testdata holds samples that every release must open, and docs/cluster.md has the
// subjects that other languages use: tasks, delayed, dead and results.SEQ. These are the others, after
// "workpool.NAME.". SEQ is a task's sequence number, and TIME its timestamp in Unix nanoseconds.
//
//	keyed.XX.REST     A task with a key, in the tasks' stream and with their headers. The two tokens
//	                  are the first 32 hex digits of the key's SHA-256.
//	turns.XX.REST     One for each key that has tasks; its holder runs them. The consumer is "workers".
//	results.WORD      Notices of cancels, and roll calls.
//	history.SEQ-TIME  JSON, with "failures", "cause" and "retry_at". It is kept for 7 days.
//	index.>           Which worker moves delayed tasks, where they went, and the suspects.
//	limit.>           A limit's only stream. JSON: its settings, and each process's calls.
//
// A task that is retried or was delayed has its first id in Workpool-Id, and a delayed one also has
// Workpool-Handle and Workpool-Submitted. A delayed task or a dead letter has its XX.REST in Workpool-Key.
// A dead letter's Nats-Msg-Id is SEQ-TIME. A handle is NAME:SEQ, with a "d" before the number if the task was delayed.
const (
	formatKey     = "workpool.format" // in each stream's metadata
	formatVersion = "1"

	shortWindowKey  = "workpool.short-window"  // set if the servers allow less than idWindow
	formerKey       = "workpool.former"        // the settings that Update has replaced
	longestLeaseKey = "workpool.longest-lease" // that a live worker may be renewing by

	consumerName = "workers"

	headerReply     = "Workpool-Reply"     // on a task whose result is wanted
	headerID        = "Workpool-Id"        // the task's id, on what is made from it
	headerCause     = "Workpool-Cause"     // a JSON string
	headerAttempts  = "Workpool-Attempts"  // decimal
	headerSubmitted = "Workpool-Submitted" // RFC 3339
	headerStack     = "Workpool-Stack"     // a JSON string, on the dead letter of a panic
	headerKey       = "Workpool-Key"       // a key's hash, on a delayed task or a dead letter
	headerHandle    = "Workpool-Handle"    // on a task that was delayed

	idWindow   = 2 * time.Minute
	resultAge  = time.Hour
	historyAge = 7 * 24 * time.Hour

	// A task must still fit in a message when it becomes a dead letter, with a
	// cause that JSON may make six times as long.
	maxMessage     = 1 << 20
	deadHeaderRoom = 7 << 10
	taskHeaderRoom = 1 << 10
	maxCause       = 1000
	maxStack       = 8 << 10
	maxID          = 256
	maxHeaders     = 32 << 10 // the servers allow 64 KiB, with ours
)

// A part is one of a queue's streams.
type part string

const (
	tasksPart   part = "tasks"   // unfinished tasks
	deadPart    part = "dead"    // dead letters
	historyPart part = "history" // a record for each task whose first delivery did not finish it
	resultsPart part = "results" // for the submitters that wait, and notices; see notice.go

	// These are created when a queue first needs them.
	delayedPart part = "delayed" // tasks whose start time has not come
	indexPart   part = "index"   // the records of the scheduler, and the marks of suspects
	turnsPart   part = "turns"   // a turn for each key that has tasks; see key.go

	limitPart part = "limit" // the one stream of a Limit; see line.go
)

// allParts has the tasks last. They are what Open and Update go by, so a change to every
// part that was interrupted can be made again.
var allParts = []part{turnsPart, indexPart, delayedPart, resultsPart, historyPart, deadPart, tasksPart}

// direct reports whether a part allows direct reads; see get.
func (p part) direct() bool { return p != historyPart && p != limitPart }

func (p part) optional() bool { return p == delayedPart || p == indexPart || p == turnsPart }

func (p part) stream(queue string) string  { return "workpool-" + string(p) + "-" + queue }
func (p part) subject(queue string) string { return "workpool." + queue + "." + string(p) }

// entry returns the subject of one entry in a part that has a subject for each.
func (p part) entry(queue, name string) string { return p.subject(queue) + "." + name }

// keyedSubject returns where the tasks' stream has the tasks of a key.
func keyedSubject(queue string, key keyHash) string {
	return "workpool." + queue + ".keyed." + string(key)
}

// checkName allows no capitals because a stream is a directory, and some file
// systems would give two queues the same one.
func checkName(kind, name string) error {
	if ok, _ := regexp.MatchString(`^[a-z0-9][a-z0-9_-]{0,63}$`, name); !ok {
		return fmt.Errorf("cluster: %s name is %.80q, want 1 to 64 of a-z, 0-9, - and _, the first a letter or digit", kind, name)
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
		Replicas:          cmp.Or(c.replicas, defaultReplicas),
		Discard:           jetstream.DiscardNew,
		Duplicates:        idWindow,
		MaxMsgs:           -1,
		MaxMsgsPerSubject: -1,
		MaxBytes:          cmp.Or(c.maxBytes, -1),
		AllowDirect:       p.direct(),
	}
	switch p {
	case tasksPart:
		sc.Retention = jetstream.WorkQueuePolicy
		sc.MaxMsgSize = int32(min(maxPayload, maxMessage) - deadHeaderRoom)
		if c.capacity != 0 && c.capacity != workpool.Unbounded {
			sc.MaxMsgs = int64(c.capacity)
		}
	case delayedPart:
		sc.Subjects = []string{p.entry(queue, ">")}
		// It must fit in the queue with the headers that the move adds.
		sc.MaxMsgSize = int32(min(maxPayload, maxMessage) - deadHeaderRoom - taskHeaderRoom/2)
	case indexPart:
		sc.Subjects, sc.Discard = []string{p.entry(queue, ">")}, jetstream.DiscardOld
		sc.MaxMsgsPerSubject = 2 * forwardSpan
	case turnsPart, limitPart:
		sc.Subjects = []string{p.entry(queue, ">")}
		sc.MaxMsgsPerSubject = 1
		if p == limitPart {
			sc.RePublish = &jetstream.RePublish{Source: p.entry(queue, ">"), Destination: newsSubject(queue)}
		}
	case historyPart, resultsPart:
		sc.Subjects = []string{p.entry(queue, "*")}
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

func capacityOf(sc *jetstream.StreamConfig) int {
	if sc.MaxMsgs < 0 {
		return workpool.Unbounded
	}
	return int(sc.MaxMsgs)
}
