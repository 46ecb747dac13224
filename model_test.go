package workpool_test

import (
	"cmp"
	"context"
	"slices"

	"github.com/workpool/workpool"
)

// A model says in the plainest way what a pool at rest should look like.
type model struct {
	limit, queue int
	pauses       int
	closed       bool
	overtakes    int

	queued, running []*modelTask
	waiting         []*modelTask // for room

	submitted, completed, rejected, dropped uint64
}

// A modelLane is a child pool or a key.
type modelLane struct{ limit, queue, priority int }

type modelTask struct {
	id     int
	lane   *modelLane // nil for the pool itself
	waiter bool       // it is a future's or a group's
	want   error      // what its submit or its waiter should have returned
	ended  bool       // and whether that should have happened

	release chan struct{}
	cancel  context.CancelFunc
	result  pending
}

func inLane(tasks []*modelTask, l *modelLane) (n int) {
	for _, task := range tasks {
		if task.lane == l {
			n++
		}
	}
	return n
}

func without(tasks []*modelTask, task *modelTask) []*modelTask {
	return slices.DeleteFunc(tasks, func(other *modelTask) bool { return other == task })
}

func (task *modelTask) end(err error) { task.want, task.ended = err, true }

func (task *modelTask) priority() int {
	if task.lane == nil {
		return 0
	}
	return task.lane.priority
}

func (m *model) hasRoom(l *modelLane) bool {
	return len(m.queued)+len(m.running) < m.limit+m.queue &&
		(l == nil || inLane(m.queued, l)+inLane(m.running, l) < l.limit+l.queue)
}

// hasPlace reports whether a task of l could start now.
func (m *model) hasPlace(l *modelLane) bool {
	return len(m.running) < m.limit && (m.pauses == 0 || m.closed) && (l == nil || inLane(m.running, l) < l.limit)
}

// hasExtraRoom reports whether a task of l is let in though the room is full, when no queued task can start.
func (m *model) hasExtraRoom(l *modelLane) bool {
	return m.hasPlace(l) && len(m.queued)+len(m.running) < 2*m.limit+m.queue
}

func (m *model) accept(task *modelTask) {
	m.submitted++
	m.queued = append(m.queued, task)
	if !task.waiter {
		task.end(nil)
	}
}

func (m *model) submit(task *modelTask, try bool) {
	switch {
	case m.closed:
		task.end(workpool.ErrClosed)
	case m.hasRoom(task.lane) || m.hasExtraRoom(task.lane):
		m.accept(task)
	case try:
		m.rejected++
		task.end(workpool.ErrFull)
	default:
		m.waiting = append(m.waiting, task)
	}
}

func (m *model) finish(task *modelTask) {
	m.running = without(m.running, task)
	if m.completed++; task.waiter {
		task.end(nil)
	}
}

func (m *model) cancel(task *modelTask) {
	if slices.Contains(m.waiting, task) {
		m.waiting = without(m.waiting, task)
		task.end(context.Canceled)
	} else if task.waiter && slices.Contains(m.queued, task) {
		m.queued = without(m.queued, task)
		m.dropped++
		task.end(context.Canceled)
	}
}

func (m *model) shutdown() {
	for _, task := range m.waiting {
		task.end(workpool.ErrClosed)
	}
	m.closed, m.waiting = true, nil
}

func (m *model) stop() (left []int) {
	m.shutdown()
	for _, task := range m.queued {
		if m.dropped++; task.waiter {
			task.end(workpool.ErrClosed)
		} else {
			left = append(left, task.id)
		}
	}
	m.queued = nil
	return left
}

// settle lets submitters in and starts tasks until neither can happen.
func (m *model) settle() {
	for len(m.waiting) > 0 && m.hasRoom(nil) {
		m.letIn()
	}
	m.startQueued()
	for len(m.waiting) > 0 && m.hasExtraRoom(nil) {
		m.letIn()
		m.startQueued()
	}
}

func (m *model) letIn() {
	m.accept(m.waiting[0])
	m.waiting = m.waiting[1:]
}

func (m *model) startQueued() {
	for {
		var oldest, next *modelTask
		for _, task := range m.queued {
			if !m.hasPlace(task.lane) {
				continue
			}
			oldest = cmp.Or(oldest, task)
			if next == nil || task.priority() > next.priority() {
				next = task
			}
		}
		if next == nil {
			return
		}
		m.overtakes++
		if next == oldest || m.overtakes > 15 {
			next, m.overtakes = oldest, 0
		}
		m.queued, m.running = without(m.queued, next), append(m.running, next)
	}
}
