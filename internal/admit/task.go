package admit

import (
	"github.com/workpool/workpool/internal/line"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/tally"
)

// A Task is the record of a task that something needs a hold on. This is its life:
//
//	Apply -> Applying -> Withdraw
//
//	                    Start              Yield             Return
//	Accept -> Queued ---------> Running ---------> Yielded ---------> Returning
//	           ^  |              | | ^                                    |
//	    Resume |  |        Delay | | +-------------- Start ---------------+
//	           |  |              | |
//	        Delayed <------------+ +-- Finish --> Ended
//	              |                                 ^
//	              +------------- Drop --------------+
//
// Finish and Delay also apply to a task that has yielded, since its function may return while another
// goroutine is in the Yield.
type Task struct {
	// Owner leads back to what the task is part of, whose type depends on the type of the tasks.
	Owner any

	// Set before use.
	Kind Kind
	Cost Cost

	state   State
	listed  bool // its holds are in the waiting lists of their nodes
	unused  bool // it is a permit whose Acquire has yet to return; set only during a search for deadlocks
	charged bool // it has its cost
	node    *Node
	entry   line.Entry[Pick] // has its age
	claim   claim
	walk    uint64

	holds []hold // by depth; empty while it simply has a place in each node, or none

	parent   *Task // the nearest unfinished task that it descends from, when last looked at
	ancestor bool  // a task that is not among its subtasks may refer to it
	subtasks *Set
	sets     [2]membership

	waits, overWaits list.List[Wait] // its own
	awaitedBy        list.List[Wait]

	inNode list.Node[Task] // in its applicants, or its delayed

	// Of an applicant.
	at        *Node // in whose wait queue it is; it has reserved room in those below
	crowdedAt *Node
	inCrowd   list.Node[Task]

	owes      *Node // see Owes
	passed    bool  // another cost has been charged while it was a creditor
	inCarried list.Node[Task]
	inTwin    line.Entry[Pick]
}

// A Kind is what a task is to its submitter.
type Kind uint8

// The kinds.
const (
	Call   Kind = iota // someone will hear how it ends
	Plain              // nobody will, so it must not be failed
	Permit             // a Call that shares a place rather than borrow it, and never waits
)

// A State is a stage in the life of a [Task].
type State uint8

// The states.
const (
	Ended State = iota // or not yet in use
	Applying
	Queued
	Delayed
	Running
	Yielded
	Returning
)

// Begun reports whether a task in state s is in the middle of an attempt.
func (s State) Begun() bool { return s >= Running }

// State returns the state of t.
func (t *Task) State() State { return t.state }

// Node returns the node of t.
func (t *Task) Node() *Node { return t.node }

// Age returns the age of t.
func (t *Task) Age() Age { return t.entry.Age }

func (t *Task) pick() Pick { return t.entry.Value }

func (t *Task) wantsPlaces() bool { return t.state == Queued || t.state == Returning }

func (t *Task) init(n *Node, age Age) {
	t.node = n
	t.entry.Age, t.entry.Value = age, Pick{n, t}
}

// become is the one way for the state of t to change.
func (t *Task) become(s State) {
	t.state = s
	t.file()
}

func (t *Task) enterLine() {
	t.node.lane.Line.Push(&t.entry)
	t.node.lane.Demand++
	switch twin := t.node.lane.Twin; {
	case twin == nil:
	case t.Cost.Amount == 0:
		t.inTwin.Age, t.inTwin.Value = t.entry.Age, t.entry.Value
		twin.Line.Push(&t.inTwin)
		twin.Demand++
	case t.state != Yielded:
		t.owes = t.node.Toll()
	}
}

func (t *Task) leaveLine() {
	t.node.lane.Line.Remove(&t.entry)
	t.node.lane.Demand--
	if twin := t.node.lane.Twin; twin != nil && t.inTwin.Linked() {
		twin.Line.Remove(&t.inTwin)
		twin.Demand--
	} else if twin != nil {
		t.noteLeaving()
	}
	if t.inCarried.Linked() {
		t.node.tree.carried.Remove(&t.inCarried)
	}
}

// Accept queues t in n. It is a subtask of parent and a member of set, either of which may be nil.
func (t *Task) Accept(n *Node, parent *Task, set *Set) {
	t.init(n, n.tree.NewAge())
	for at := n; at != nil; at = at.parent {
		at.counts.Accept()
	}
	t.parent = parent
	if parent != nil && t.Kind == Permit { // the parent may be the one to end it, so must never wait for that
		parent.ancestor = true
	} else if parent != nil {
		t.join(inParent, parent.Subtasks())
	}
	t.join(inSet, set)
	t.enqueue()
}

// Promote makes t the record of a plain task of n that has that age and is queued. First is the age of
// the first that is left, if any is. Set may be nil.
func (t *Task) Promote(n *Node, age, first Age, set *Set) {
	t.init(n, age)
	t.join(inSet, set)
	n.lane.RemovePlain(1, first)
	t.enqueue()
}

// Adopt makes t the record of a task that runs in n, and has had none. Set may be nil.
func (t *Task) Adopt(n *Node, age Age, set *Set) {
	t.init(n, age)
	t.join(inSet, set)
	t.charged = t.Cost.Amount > 0
	t.become(Running)
}

func (t *Task) enqueue() {
	t.countCall(1)
	t.enterLine()
	t.become(Queued)
	if t.Cost.Keeper != nil {
		t.noteCarried()
	}
	t.node.refresh()
}

func (t *Task) countCall(delta int) {
	for n := t.node; n != nil && t.Kind != Plain; n = n.parent {
		n.counts.Calls += delta
	}
}

// Start gives t its places. [Tree.Next] has picked it.
func (t *Task) Start() {
	t.takePlaces()
	t.charge(true)
	if t.state == Queued {
		t.countCall(-1)
		for n := t.node; n != nil; n = n.parent {
			n.counts.Queued--
			n.counts.Begun++
		}
	}
	t.leaveLine()
	t.dropClaim()
	t.become(Running)
	t.noteLender()
	t.node.refresh()
}

// Finish ends a task that has begun. Extra is the number of further tasks that it stood for, all of
// which succeeded.
func (t *Task) Finish(r tally.Result, extra int) {
	t.endAttempt(false)
	for n := t.node; n != nil; n = n.parent {
		n.counts.Begun--
		n.counts.End(r, extra)
	}
	t.end(r)
}

// Drop ends a task that is queued or delayed. One that had nothing left to do has Succeeded.
func (t *Task) Drop(r tally.Result) {
	if t.state == Delayed {
		t.endDelay()
	} else {
		t.leaveLine()
		t.countCall(-1)
	}
	t.dropClaim()
	t.leavePlaces(false)
	for n := t.node; n != nil; n = n.parent {
		n.counts.Queued--
		n.counts.End(r, 0)
	}
	t.end(r)
}

func (t *Task) end(r tally.Result) {
	if k := t.Cost.Keeper; k != nil && r != tally.Skipped {
		k.kept += t.Cost.Amount
	} else {
		t.charge(false)
	}
	t.charged = false
	t.become(Ended)
	if t.parent != nil {
		t.parent.WakeProducer()
	}
	for t.parent != nil && t.parent.state == Ended { // or tasks that each submit the next would form a chain
		t.parent = t.parent.parent
	}
	t.ancestor = t.ancestor || t.subtasks != nil && t.subtasks.members > 0
	if t.ancestor && t.parent != nil {
		t.parent.ancestor = true
	}
	t.node.refresh()
}

// Reset readies a task that has ended for another use, unless others may still refer to it.
func (t *Task) Reset() (ok bool) {
	if t.ancestor || t.awaitedBy.Len() > 0 {
		return false
	}
	clear(t.holds)
	t.holds, t.node, t.parent, t.entry.Value, t.inTwin.Value = t.holds[:0], nil, nil, Pick{}, Pick{}
	t.Cost, t.owes = Cost{}, nil
	return true
}

// Delay ends an attempt of t, which ended in r. It counts as queued, and keeps its room and its key. It
// keeps its cost only if it has a Keeper.
func (t *Task) Delay(r tally.Result) {
	t.charge(t.Cost.Keeper != nil)
	if t.charged { // so that it is listed as waiting once it is queued
		t.ensureHolds()
	}
	t.endAttempt(true)
	for n := t.node; n != nil; n = n.parent {
		c := &n.counts
		c.Begun--
		c.Queued++
		c.PeakQueued = max(c.PeakQueued, c.Queued)
		c.Delayed++
		c.Retry(r)
	}
	t.node.more().delayed.PushBack(&t.inNode, t)
	t.become(Delayed)
	t.node.refresh()
}

// endAttempt takes the places of t. Goroutines that it has left waiting go on without it.
func (t *Task) endAttempt(keepKey bool) {
	if t.state == Returning {
		t.GiveUp()
	}
	t.abandonWaits()
	t.leavePlaces(keepKey)
}

func (t *Task) endDelay() {
	t.node.rare.delayed.Remove(&t.inNode)
	for n := t.node; n != nil; n = n.parent {
		n.counts.Delayed--
	}
}

// Resume queues a delayed task again, at the age that it had.
func (t *Task) Resume() {
	t.endDelay()
	t.enqueue()
	t.claimPlaces()
}

// Yield gives up the places of a running task, but for its key. It keeps its cost.
func (t *Task) Yield() {
	t.ensureHolds()
	t.become(Yielded)
	for i := range t.holds {
		t.holds[i].shed()
	}
	t.releaseWaits()
	t.node.refresh()
}

// Return queues a task that has yielded for its places, at the age that it had.
func (t *Task) Return() {
	t.enterLine()
	t.become(Returning)
	t.claimPlaces()
	t.node.refresh()
}

// GiveUp undoes Return.
func (t *Task) GiveUp() {
	t.leaveLine()
	t.dropClaim()
	t.become(Yielded)
	t.node.refresh()
}

// Unstarted returns the tasks of n itself that are queued or delayed.
func (n *Node) Unstarted() (tasks []*Task) {
	for e := range n.lane.Line.All() {
		if t := e.Value.Task; t != nil && e == &t.entry && t.state == Queued {
			tasks = append(tasks, t)
		}
	}
	if n.rare != nil {
		for t := range n.rare.delayed.All() {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (t *Task) descendsFrom(ancestor *Task) bool {
	for t != nil && t.parent != ancestor {
		t = t.parent
	}
	return t != nil
}
