package cluster

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

// A Handle names a task in its queue until it has finished. It is text that may be
// stored, and that `workpool queue` shows and takes.
type Handle string

// A location is where a task was first stored. Its handle is the number, after a "d" if
// the task was delayed.
type location struct {
	delayed bool
	seq     uint64
}

func (p location) handle() Handle {
	if p.delayed {
		return Handle("d" + strconv.FormatUint(p.seq, 10))
	}
	return Handle(strconv.FormatUint(p.seq, 10))
}

func (h Handle) location() (location, error) {
	number, delayed := strings.CutPrefix(string(h), "d")
	seq, err := strconv.ParseUint(number, 10, 64)
	if err != nil || seq == 0 {
		return location{}, fmt.Errorf("%w: it is not a task's handle", ErrNotFound)
	}
	return location{delayed, seq}, nil
}

// A Task describes an unfinished task. Later releases may add fields.
type Task struct {
	Handle    Handle
	ID        string            // see WithID
	Data      []byte            // the task as it is stored
	Headers   map[string]string // see WithHeader and WithPropagator
	Submitted time.Time         // when it was stored, or put back by RetryDead

	Start    time.Time // when it is due, if it is delayed or in back-off
	Taken    bool      // it has been delivered; see Status.Taken
	Failures int       // attempts that have failed
	Cause    string    // the last failure
	Crashes  int       // how many times in a row its worker is known to have died
}

func taskOf(msg *stored, h *history) Task {
	return Task{
		Handle:    handleOf(msg),
		ID:        idOf(msg.Header),
		Data:      msg.Data,
		Headers:   userHeaders(msg.Header),
		Submitted: submittedOf(msg),
		Start:     h.RetryAt,
		Failures:  h.Failures,
		Cause:     h.Cause,
		Crashes:   h.Crashes,
	}
}

// handleOf returns the handle of a task in the queue, which a delayed one brought with it.
func handleOf(msg *stored) Handle {
	return cmp.Or(Handle(msg.Header.Get(headerHandle)), location{seq: msg.Sequence}.handle())
}

// submittedOf returns when a task was submitted, which is before its delay.
func submittedOf(msg *stored) time.Time {
	if t, err := time.Parse(time.RFC3339Nano, msg.Header.Get(headerSubmitted)); err == nil {
		return t
	}
	return msg.Time
}

// Current returns the task whose handler was given ctx, or a context that ctx derives
// from. [workpool.Attempt] returns the number of its attempt.
func Current(ctx context.Context) (task Task, ok bool) {
	c, ok := ctx.Value(taskKey{}).(*taskContext)
	if !ok {
		return Task{}, false
	}
	task = taskOf(c.task, c.history)
	task.Data, task.Taken = bytes.Clone(task.Data), true
	return task, true
}

// Tasks yields the unfinished tasks: those in the queue, oldest first, and then the
// delayed ones in the order of their submits. The loop may cancel them. A delayed task
// that becomes due meanwhile may be missed. An error is the last thing yielded.
func (q *Queue[T]) Tasks(ctx context.Context) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		if err := q.store.eachTask(ctx, func(t Task) bool { return yield(t, nil) }); err != nil {
			yield(Task{}, q.wrap(err))
		}
	}
}

func (s *store) eachTask(ctx context.Context, yield func(Task) bool) error {
	consumer, err := s.consumerInfo(ctx)
	if err != nil {
		return err
	}
	for msg, err := range s.scan(ctx, tasksPart, tasksPart.subject(s.name)) {
		if err != nil {
			return err
		}
		var h history
		taken := msg.Sequence <= consumer.Delivered.Stream
		if taken {
			if h, err = s.readHistory(ctx, keyOf(msg)); err != nil {
				return err
			}
		}
		task := taskOf(msg, &h)
		if task.Taken = taken; !yield(task) {
			return nil
		}
	}
	for msg, err := range s.scan(ctx, delayedPart, delayedPart.keyed(s.name, ">")) {
		if err != nil {
			return err
		}
		task := taskOf(msg, new(history))
		task.Handle, task.Start = location{true, msg.Sequence}.handle(), time.Unix(s.secondOf(msg), 0)
		if !yield(task) {
			return nil
		}
	}
	return nil
}
