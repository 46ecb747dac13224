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

// A Handle names a task until it has finished. It is text that may be stored, and that
// `workpool queue` shows and takes, such as "emails:17". Without the queue's name and the
// colon, it names a task of whichever queue it is given to.
type Handle string

// A location is where a task was first stored.
type location struct {
	delayed bool
	seq     uint64
}

// String returns the number, after a "d" if the task was delayed.
func (p location) String() string {
	if p.delayed {
		return "d" + strconv.FormatUint(p.seq, 10)
	}
	return strconv.FormatUint(p.seq, 10)
}

func (p location) handle(queue string) Handle { return Handle(queue + ":" + p.String()) }

func (h Handle) location(queue string) (location, error) {
	bare := strings.TrimPrefix(string(h), queue+":")
	number, delayed := strings.CutPrefix(bare, "d")
	seq, err := strconv.ParseUint(number, 10, 64)
	if err != nil || seq == 0 {
		return location{}, fmt.Errorf("%w: it is not a handle of this queue", ErrNotFound)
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

	Running bool      // a worker says that its handler is running
	Since   time.Time // when that began, or else when it last failed, joined the queue or was delayed

	Start    time.Time // when it is due, if it is delayed or in back-off
	Taken    bool      // it has been delivered; see Status.Taken
	Failures int       // attempts that have failed
	Cause    string    // the last failure
	Crashes  int       // how many times in a row its worker is known to have died
}

func taskOf(queue string, msg *stored, h *history) Task {
	return Task{
		Handle:    locationOf(msg).handle(queue),
		ID:        idOf(msg.Header),
		Data:      msg.Data,
		Headers:   userHeaders(msg.Header),
		Submitted: submittedOf(msg),
		Since:     cmp.Or(h.written, msg.Time),
		Start:     h.RetryAt,
		Failures:  h.Failures,
		Cause:     h.Cause,
		Crashes:   h.Crashes,
	}
}

// locationOf returns where a task in the queue was first stored, which a delayed one brought with it.
func locationOf(msg *stored) location {
	if first, err := Handle(msg.Header.Get(headerHandle)).location(""); err == nil {
		return first
	}
	return location{seq: msg.Sequence}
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
	task = taskOf(c.store.name, c.task, c.history)
	task.Data, task.Taken = bytes.Clone(task.Data), true
	task.Running, task.Since = true, c.store.clock.at(c.started)
	return task, true
}

// Tasks yields the unfinished tasks: those in the queue, oldest first, and then the
// delayed ones in the order of their submits. The loop may cancel them. A delayed task
// that becomes due meanwhile may be missed. An error is the last thing yielded.
//
// If any task is taken, the loop begins by asking the workers which are running, and gives
// them a quarter of a second to answer.
func (q *Queue[T]) Tasks(ctx context.Context) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		if err := q.store.eachTask(ctx, func(t Task) bool { return yield(t, nil) }); err != nil {
			yield(Task{}, q.wrap(err))
		}
	}
}

func (s *store) eachTask(ctx context.Context, yield func(Task) bool) error {
	consumer, err := s.consumerInfo(ctx, tasksPart)
	if err != nil {
		return err
	}
	pending, err := s.taken(ctx, consumer)
	if err != nil {
		return err
	}
	var roll roll
	if pending > 0 {
		if roll, err = s.callRoll(ctx); err != nil {
			return err
		}
	}
	for msg, err := range s.scan(ctx, tasksPart, "workpool."+s.name+".>") {
		if err != nil {
			return err
		}
		var h history
		keyed := s.keyOf(msg) != ""
		delivered := !keyed && msg.Sequence <= consumer.Delivered.Stream
		if delivered || keyed {
			if h, err = s.readHistory(ctx, nameOf(msg)); err != nil {
				return err
			}
		}
		task := taskOf(s.name, msg, &h)
		started, held := roll[msg.Sequence]
		task.Taken = delivered || held || h.seq != 0
		if !started.IsZero() && task.Start.IsZero() {
			task.Running, task.Since = true, started
		}
		if !yield(task) {
			return nil
		}
	}
	for msg, err := range s.scan(ctx, delayedPart, delayedPart.entry(s.name, ">")) {
		if err != nil {
			return err
		}
		task := taskOf(s.name, msg, new(history))
		task.Handle, task.Start = location{true, msg.Sequence}.handle(s.name), time.Unix(s.secondOf(msg), 0)
		if !yield(task) {
			return nil
		}
	}
	return nil
}
