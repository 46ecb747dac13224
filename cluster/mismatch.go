package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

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
	if !slices.Equal(slices.DeleteFunc(slices.Clone(got.Subjects), isKeyedSubject), want.Subjects) {
		d = append(d, fmt.Sprintf("subjects are %q, want %q", got.Subjects, want.Subjects))
	}
	differ(&d, "retention", got.Retention, want.Retention)
	differ(&d, "storage", got.Storage, want.Storage)
	differ(&d, "discard policy", got.Discard, want.Discard)
	differ(&d, "maximum age", got.MaxAge, want.MaxAge)
	differ(&d, "messages per subject", got.MaxMsgsPerSubject, want.MaxMsgsPerSubject)
	if got.Metadata[shortWindowKey] == "" {
		differ(&d, "duplicate window", min(got.Duplicates, idWindow), idWindow)
	}
	// A queue's other parts may be ahead of its tasks in an Update.
	leads := want.Retention == jetstream.WorkQueuePolicy || want.RePublish != nil
	if leads && c.replicas != 0 && !hadValue(got.Metadata, replicasText(c.replicas)) {
		differ(&d, "replicas", got.Replicas, c.replicas)
	}
	if want.Retention == jetstream.WorkQueuePolicy {
		if c.maxBytes != 0 {
			differ(&d, "maximum bytes", got.MaxBytes, want.MaxBytes)
		}
		if c.capacity != 0 && !hadValue(got.Metadata, capacityText(want.MaxMsgs)) {
			differ(&d, "capacity", capacityText(got.MaxMsgs), capacityText(want.MaxMsgs))
		}
		if got.MaxMsgSize <= taskHeaderRoom || got.MaxMsgSize > want.MaxMsgSize {
			differ(&d, "maximum message size", got.MaxMsgSize, want.MaxMsgSize)
		}
	}
	return d.err("stream " + got.Name)
}

// hadValue reports whether [Queue.Update] has replaced this value of a setting. A
// program that still asks for it must be able to start.
func hadValue(metadata map[string]string, value string) bool {
	return slices.Contains(strings.Fields(metadata[formerKey]), value)
}

func replicasText(n int) string { return fmt.Sprint("R", n) }

func capacityText(maxMsgs int64) string {
	if maxMsgs < 0 {
		return "unbounded"
	}
	return fmt.Sprint(maxMsgs)
}

func checkConsumer(got, want *jetstream.ConsumerConfig, c *config) error {
	var d differences
	if want.FilterSubject != "" {
		differ(&d, "filter", got.FilterSubject, want.FilterSubject)
	}
	differ(&d, "acknowledgement policy", got.AckPolicy, want.AckPolicy)
	differ(&d, "maximum deliveries", got.MaxDeliver, want.MaxDeliver)
	differ(&d, "number of back-off steps", len(got.BackOff), 0)
	differ(&d, "headers only", got.HeadersOnly, false)
	if c.lease != 0 && !hadValue(got.Metadata, c.lease.String()) || got.AckWait < minLease {
		differ(&d, "lease", got.AckWait, want.AckWait)
	}
	return d.err("consumer " + consumerName)
}
