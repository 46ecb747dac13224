package workpool

import (
	"time"

	"github.com/workpool/workpool/internal/list"
)

// A crew is an engine's workers. The lock guards it.
type crew[T any] struct {
	size    int
	inState [retiring + 1]int

	// Parked workers, which count as working. The last to park is the first to
	// be woken, so the warm ones are reused and the cold ones age out.
	idle list.List[worker[T]]

	ids     int // how many have been made
	freeIDs []int

	keep    int
	timeout time.Duration
	timer   *time.Timer // pending while an idle worker may time out, or nil
}

func (c *crew[T]) move(w *worker[T], to workerState) {
	c.inState[w.state]--
	c.inState[to]++
	w.state = to
}

// takeID makes a new id only when all are held, and so stays below the highest limit.
func (c *crew[T]) takeID() int {
	if n := len(c.freeIDs) - 1; n >= 0 {
		id := c.freeIDs[n]
		c.freeIDs = c.freeIDs[:n]
		return id
	}
	c.ids++
	return c.ids - 1
}

// staying returns the number of workers that have not been told to retire.
func (c *crew[T]) staying() int { return c.size - c.inState[retiring] }

// scoutAvailable reports whether sendScout could act on a task.
func (e *engine[T]) scoutAvailable() bool {
	c, r := &e.crew, e.root
	if c.inState[scouting] > 0 {
		return false
	}
	// A worker whose task has lent its place is as good as gone.
	return c.idle.Len() > 0 || c.size-r.lent < r.ceiling && (e.factory == nil || e.factory.broken == nil)
}

// sendScout wakes or starts a worker, if a task could start and none is coming.
func (e *engine[T]) sendScout() bool {
	it := e.next()
	if it == nil || !e.scoutAvailable() || it == &e.queueItem && !e.queue.Ready() {
		return false
	}
	c, r := &e.crew, e.root
	if w := c.idle.Back(); w != nil {
		e.unpark(w, scouting)
		return true
	}
	// Factories may be slow, so they run side by side: one for each task that
	// could start.
	if c.inState[opening] >= min(r.queued, r.limit-r.running) {
		return false
	}
	w := &worker[T]{engine: e, reader: e.queue.NewReader()}
	w.parked.wake = make(chan struct{}, 1)
	w.id = c.takeID()
	c.size++
	c.inState[scouting]++
	go w.live()
	return true
}

func (e *engine[T]) park(w *worker[T]) {
	c := &e.crew
	c.idle.PushBack(&w.node, w)
	if e.root.held() == 0 {
		e.queue.Shrink()
	}
	if c.timeout == 0 {
		return
	}
	w.idleSince = e.now()
	if c.timer == nil && c.staying() > c.keep {
		c.timer = time.AfterFunc(c.timeout-(w.idleSince-c.idle.Front().idleSince), e.expire)
	}
}

func (e *engine[T]) unpark(w *worker[T], to workerState) {
	e.crew.idle.Remove(&w.node)
	e.crew.move(w, to)
	e.wake(&w.parked)
}

// shed retires the idle and resting workers that no task can need.
func (e *engine[T]) shed() {
	c, r := &e.crew, e.root
	for c.idle.Len() > 0 && (c.staying()-r.lent > r.ceiling || r.phase != open && r.queued == 0) {
		e.unpark(c.idle.Front(), retiring)
	}
	if e.factory != nil && r.phase != open && r.queued == 0 {
		e.signalAll(&e.factory.resting)
	}
}

// expire retires the workers that have been idle for the timeout. One timer serves
// them all, and is not touched while workers come and go.
func (e *engine[T]) expire() {
	e.lock()
	defer e.unlock()
	c := &e.crew
	c.stopTimer()
	now := e.now()
	for c.idle.Len() > 0 && c.staying() > c.keep {
		w := c.idle.Front()
		if left := c.timeout - (now - w.idleSince); left > 0 {
			c.timer = time.AfterFunc(left, e.expire)
			return
		}
		e.unpark(w, retiring)
	}
}

func (c *crew[T]) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// dismiss forgets a worker whose goroutine is ending.
func (e *engine[T]) dismiss(w *worker[T]) {
	c := &e.crew
	c.inState[w.state]--
	c.size--
	c.freeIDs = append(c.freeIDs, w.id)
	if e.factory != nil {
		e.dismissUser(w)
	}
	if c.size <= c.keep && e.root.held() == 0 {
		c.stopTimer()
		e.queue.Trim()
		if c.size == 0 {
			c.ids, c.freeIDs = 0, nil
		}
		if e.stopwatch != nil {
			e.stopwatch.streak = 0
		}
	}
}
