package task

import (
	"sync"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/list"
)

// What a watched pool notes beyond its counts: what its tasks wait for, in whichever engine, and its streams.

// A Need is the kind of thing that a task waits for.
type Need uint8

// The needs.
const (
	NeedPlace    Need = iota // for a call, or room for a task
	NeedRetry                // of a call
	NeedCall                 // that has started in another engine
	NeedResponse             // to a request that has a permit
	NeedFuture
	NeedBatch
	NeedPool  // to have no more tasks
	NeedYield // to return
)

// Awaited is what a task waits for.
type Awaited struct {
	Need    Need
	Node    *admit.Node // of which only what never changes may be read; nil for a Yield
	Key     any         // or nil
	Request string      // of a response
}

// A Note says what a task waits for, until End.
type Note struct {
	awaited Awaited
	notes   *notes
	inNotes list.Node[Note]
}

// notes are those of one task, which may wait on many goroutines.
type notes struct {
	mu  sync.Mutex
	all list.List[Note]
}

// Watched reports whether the pool of j is. The job may be nil.
func (j *Job) Watched() bool { return j != nil && j.scope.home.Watched.Load() }

// Note notes that j, which is watched, waits for a.
func (j *Job) Note(a Awaited) *Note {
	r := j.more()
	if r.notes.Load() == nil {
		r.notes.CompareAndSwap(nil, new(notes))
	}
	n := &Note{awaited: a, notes: r.notes.Load()}
	n.notes.mu.Lock()
	defer n.notes.mu.Unlock()
	n.notes.all.PushBack(&n.inNotes, n)
	return n
}

// End takes n back, unless that has been done. It may be nil.
func (n *Note) End() {
	if n != nil {
		n.remove()
	}
}

func (n *Note) remove() {
	n.notes.mu.Lock()
	defer n.notes.mu.Unlock()
	if n.inNotes.Linked() {
		n.notes.all.Remove(&n.inNotes)
	}
}

// Awaited returns what j has last begun to wait for, and the number of its waits.
func (j *Job) Awaited() (last Awaited, waits int) {
	r := j.rare.Load()
	if r == nil || r.notes.Load() == nil {
		return last, 0
	}
	n := r.notes.Load()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.all.Len() > 0 {
		last = n.all.Back().awaited
	}
	return last, n.all.Len()
}

// A Stall is what keeps a stream from going faster.
type Stall uint8

// The stalls.
const (
	StallInput Stall = iota // or room in its pool
	StallTasks
	StallWindow // which its tasks fill
	StallOrder  // its oldest item, behind which results fill the window
	StallLoop
	StallStage // the next
	StallBudget
)

// StreamState describes a stream at one moment.
type StreamState struct {
	Func                         any
	Stall                        Stall
	Window, InFlight, Unfinished int
}

// A Stream is the entry of one in [Streams].
type Stream struct {
	Node  *admit.Node
	State func() StreamState
	inAll list.Node[Stream]
}

// Streams are those of an engine that began while it was watched.
type Streams struct {
	mu  sync.Mutex
	all list.List[Stream]
}

// Add lists s, until Remove.
func (ss *Streams) Add(s *Stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.all.PushBack(&s.inAll, s)
}

// Remove undoes Add.
func (ss *Streams) Remove(s *Stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.all.Remove(&s.inAll)
}

// Within returns the oldest streams in n, up to most of them.
func (ss *Streams) Within(n *admit.Node, most int) (found []*Stream) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for s := ss.all.Front(); s != nil && len(found) < most; s = s.inAll.Next() {
		if s.Node.Within(n) {
			found = append(found, s)
		}
	}
	return found
}
