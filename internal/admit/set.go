package admit

import (
	"slices"

	"github.com/workpool/workpool/internal/list"
)

// A Set is unfinished tasks that can be waited for together: those of a group, which are all in one node,
// or the subtasks of a task. The zero Set is empty.
type Set struct {
	members int
	node    *Node // of them all, or nil if they may differ in that or in how they borrow

	// Those that are executing are in no list.
	queued  list.List[Task] // the oldest first
	dormant list.List[Task] // delayed, or applying
	waiting list.List[Task]

	waits list.List[Wait] // for it
	walk  uint64          // that last claimed for it
}

// A membership is a task's part in a set.
type membership struct {
	set  *Set
	list *list.List[Task] // of that set, or nil
	link list.Node[Task]
}

// The memberships of a task.
const (
	inSet = iota
	inParent
)

// Len returns the number of tasks in s.
func (s *Set) Len() int { return s.members }

// Unstarted returns the members that are queued, delayed or applying.
func (s *Set) Unstarted() []*Task {
	return slices.AppendSeq(slices.Collect(s.queued.All()), s.dormant.All())
}

// Subtasks returns the unfinished subtasks of t.
func (t *Task) Subtasks() *Set {
	if t.subtasks == nil {
		t.subtasks = new(Set)
	}
	return t.subtasks
}

// MaySubmit reports whether t has fewer unfinished subtasks than the root has room. Otherwise it is to
// wait for [Task.Subtasks] before it submits another.
func (t *Task) MaySubmit() bool {
	return t.subtasks == nil || t.subtasks.members < t.node.tree.root.room
}

// WakeProducer ends the first wait for the subtasks of t, if t may submit. A goroutine whose wait that was
// calls it in turn, once it has submitted or given up.
func (t *Task) WakeProducer() {
	if t.subtasks != nil && t.subtasks.waits.Len() > 0 && t.MaySubmit() {
		t.subtasks.waits.Front().End()
	}
}

// wakeProducers follows a resize, which may also change whether a key is exclusive.
func (t *Tree) wakeProducers() {
	if t.root.rare == nil {
		return
	}
	for _, h := range slices.Collect(t.root.rare.waiting.All()) {
		h.task.WakeProducer()
		h.task.releaseWaits()
		h.task.noteLender()
	}
}

// join makes t a member of s, unless that is nil. Its next change of state files it there.
func (t *Task) join(which int, s *Set) {
	if s == nil {
		return
	}
	switch {
	case t.Kind == Permit || s.members > 0 && s.node != t.node:
		s.node = nil
	case s.members == 0:
		s.node = t.node
	}
	t.sets[which].set = s
	s.members++
}

// file moves t to the list of its set that its state calls for.
func (m *membership) file(t *Task) {
	s, from := m.set, m.list
	switch {
	case t.state == Queued:
		m.list = &s.queued
	case t.state == Delayed || t.state == Applying:
		m.list = &s.dormant
	case t.listed:
		m.list = &s.waiting
	default:
		m.list = nil
	}
	if from != m.list {
		m.move(t, from)
	}
	if t.state == Ended {
		m.set = nil
		s.members--
	}
}

func (m *membership) move(t *Task, from *list.List[Task]) {
	s := m.set
	if from != nil {
		from.Remove(&m.link)
	}
	switch {
	case m.list == nil:
	case from == &s.dormant: // a retry, which is older than most
		m.list.PushFront(&m.link, t)
	default:
		m.list.PushBack(&m.link, t)
	}
	switch {
	case s.waits.Len() == 0:
	case from == &s.queued:
		s.claimFirst()
	case m.list == &s.queued && (s.node == nil || s.queued.Front() == t):
		t.claimPlaces()
	}
}

// claimFirst claims places for the first queued member. The others of its node cannot go before it.
func (s *Set) claimFirst() {
	if t := s.queued.Front(); t != nil {
		s.walk = t.node.tree.newWalk()
		t.claimPlaces()
	}
}

// claimNextMember follows the failure of the claim of t. If someone waits for one of its sets, the next member
// in another node may fare better, unless the root was in the way of any. A permit or a retry speaks for no other.
func (t *Task) claimNextMember(which int, failed plan) {
	s := t.sets[which].set
	if s == nil || s.waits.Len() == 0 || t.state != Queued {
		return
	}
	if t.Kind != Permit && !t.listed {
		if s.node != nil || failed.blockedAt.parent == nil && failed.obstacle != overspent {
			return
		}
		t.node.more().walk = s.walk
	}
	next := t.sets[which].link.Next()
	for next != nil && next.node.rare != nil && next.node.rare.walk == s.walk {
		next = next.sets[which].link.Next()
	}
	if next != nil {
		next.claimPlaces()
	}
}
