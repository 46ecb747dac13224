package runner

import (
	"math"
	"time"

	"github.com/workpool/workpool/internal/list"
)

// A State is what a worker is doing.
type State uint8

// The states.
const (
	Searching State = iota // woken or started for a task, and not there yet
	Opening                // in the factory, or resting after it failed
	Working                // or parked
	Retiring
)

// A Member is the place of a worker of type W in its crew.
type Member[W any] struct {
	State     State
	idleSince time.Duration
	worker    *W
	inIdle    list.Node[Member[W]]
}

// A Crew counts the workers of an engine, whose lock guards it.
type Crew[W any] struct {
	Keep    int           // how many may be idle for ever
	Timeout time.Duration // after which the others retire, or 0

	size    int
	inState [Retiring + 1]int

	// The last to park is the first to be woken, so the warm ones are reused and the cold ones age out.
	idle list.List[Member[W]]

	ids     int // how many have been made
	freeIDs []int
}

// Size returns the number of workers.
func (c *Crew[W]) Size() int { return c.size }

// In returns how many are in state s.
func (c *Crew[W]) In(s State) int { return c.inState[s] }

// Idle returns how many are parked.
func (c *Crew[W]) Idle() int { return c.idle.Len() }

// Staying returns how many have not been told to retire.
func (c *Crew[W]) Staying() int { return c.size - c.inState[Retiring] }

// Join adds a searching worker, and returns its id. It makes a new one only when all are held, and so stays
// below the most workers that there have been.
func (c *Crew[W]) Join(m *Member[W], worker *W) (id int) {
	m.worker = worker
	c.size++
	c.inState[Searching]++
	if n := len(c.freeIDs) - 1; n >= 0 {
		id, c.freeIDs = c.freeIDs[n], c.freeIDs[:n]
		return id
	}
	c.ids++
	return c.ids - 1
}

// Leave undoes Join.
func (c *Crew[W]) Leave(m *Member[W], id int) {
	c.inState[m.State]--
	c.size--
	c.freeIDs = append(c.freeIDs, id)
	if c.size == 0 {
		c.ids, c.freeIDs = 0, nil
	}
}

// Move puts m in another state.
func (c *Crew[W]) Move(m *Member[W], to State) {
	c.inState[m.State]--
	c.inState[to]++
	m.State = to
}

// Park makes m idle from now on.
func (c *Crew[W]) Park(m *Member[W], now time.Duration) {
	m.idleSince = now
	c.idle.PushBack(&m.inIdle, m)
}

// Unpark returns an idle worker, which is to be woken: the warmest to search, or the coldest to retire.
func (c *Crew[W]) Unpark(to State) *W {
	m := c.idle.Back()
	if to == Retiring {
		m = c.idle.Front()
	}
	c.idle.Remove(&m.inIdle)
	c.Move(m, to)
	return m.worker
}

// NextTimeout returns when the coldest worker is to retire, if any is.
func (c *Crew[W]) NextTimeout() (at time.Duration, ok bool) {
	if c.Timeout == 0 || c.idle.Len() == 0 || c.Staying() <= c.Keep {
		return 0, false
	}
	since := c.idle.Front().idleSince
	return since + min(c.Timeout, math.MaxInt64-since), true
}
