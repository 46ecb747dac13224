package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/bypass"
	"github.com/workpool/workpool/internal/list"
	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/park"
	"github.com/workpool/workpool/internal/queue"
	"github.com/workpool/workpool/internal/rate"
	"github.com/workpool/workpool/internal/runner"
	"github.com/workpool/workpool/internal/shed"
	"github.com/workpool/workpool/internal/task"
)

// A node is a pool, a child pool, a key or a group with a limit. The lock guards whatever changes.
type node[T any] struct {
	admit.Node
	parent   *node[T]
	pool     *poolState // its own, or that of the nearest node above that has one
	phase    phase
	throttle *rate.Throttle // or nil
	key      keyEntry       // nil unless it is a key
	home     *task.Home     // of a pool, or of a key that has needed one
	rare     *nodeRare
	ring     queue.Ring[cell[T]]
}

// A cell is a plain task in a ring.
type cell[T any] struct {
	age    admit.Age
	task   T
	labels *task.Labels
}

// nodeRare is what few nodes need, kept apart so that keys stay small.
type nodeRare struct {
	pauses   []*observe.Pause // that are in force, the oldest first; nil for one that was not watched
	watchers [goals]list.List[park.Waiter]
	watching int   // in all of those
	refusal  error // if not ErrClosed
	backlog  shed.Backlog
	pace     *time.Timer
	observer *observe.Observer // nil unless it is tuned or reports
	record   func()            // resumes its recorder, if it has one
}

type phase uint8

const (
	open phase = iota
	draining
	stopped
)

// poolState is what a pool shares with its keys and its groups. Only its history needs the lock.
type poolState struct {
	runner.Pool
	fair    bool          // its children are tenants
	simple  bool          // its plain tasks need no token, no Handler and no watch for slow ones
	maxWait time.Duration // or 0
	errLate error
	tuned   *tuned           // the nearest tuned pool, or nil
	tariff  *rate.Tariff     // the nearest, or nil
	history *observe.History // or nil

	_           linePad
	spares      bypass.Spares
	spareBudget bypass.SpareBudget
}

func nodeOf[T any](n *admit.Node) *node[T] { return n.Owner.(*node[T]) }

func (n *node[T]) more() *nodeRare {
	if n.rare == nil {
		n.rare = new(nodeRare)
	}
	return n.rare
}

func (n *node[T]) init(parent *node[T], c admit.Config) {
	n.Init(&parent.Node, c)
	n.Owner, n.parent, n.pool = n, parent, parent.pool
}

// newPoolNode needs the lock, unless it makes the root.
func (e *engine[T]) newPoolNode(parent *node[T], c *Config) *node[T] {
	n, limits := new(node[T]), admit.Config{Limit: c.Limit, Queue: c.Queue, Priority: c.Priority, Budget: c.Budget, Toll: c.CostLimiter != nil}
	above, aboveHome := new(poolState), (*task.Home)(nil)
	if parent == nil {
		e.tree.Init(&n.Node, limits)
	} else {
		above, aboveHome, limits.Fair = parent.pool, parent.home, parent.pool.fair
		n.init(parent, limits)
	}
	p := &poolState{fair: c.Fair, maxWait: cmp.Or(c.MaxWait, above.maxWait), tariff: above.tariff, tuned: above.tuned}
	if c.Tuner != nil {
		p.tuned = &tuned{c.Tuner, &n.Node}
	}
	p.Common, p.Labeller, p.Retry = &e.Common, task.NewLabeller(c.Log.Name), cmp.Or(c.Retry, above.Retry)
	p.Log, p.Report, p.Sampling = c.Log, c.Log.Report, &e.sampling
	if limits.Budget > 0 || limits.Toll {
		p.tariff = &rate.Tariff{Above: above.tariff, Budget: c.Budget, Limiter: c.CostLimiter, Catch: e.Catch, Report: p.Report}
	}
	p.CheckCost = p.tariff.Check
	if p.maxWait > 0 {
		p.errLate = fmt.Errorf("%w: it could not start this within %v", ErrFull, p.maxWait)
	}
	e.initSubject(p, parent, c)
	p.simple = (parent == nil || above.simple) && c.Limiter == nil && c.Tuner == nil && p.Subject.Slow == nil && e.factory == nil
	n.Owner, n.pool, n.home = n, p, task.NewHome(p.Settings, &n.Node, aboveHome)
	n.home.Direct, n.home.Tuned = parent == nil && p.maxWait == 0, p.tuned != nil
	if c.Limiter != nil {
		n.setThrottle(rate.New(c.Limiter))
	}
	if c.Tuner != nil || c.Reporter != nil {
		e.addObserver(n, c)
	}
	return n
}

// ownHome returns the home of n, and gives a key one if it has had none.
func (n *node[T]) ownHome() *task.Home {
	if n.home == nil {
		n.home = task.NewHome(n.pool.Settings, &n.Node, n.parent.home)
		n.home.Key = true
	}
	return n.home
}

// reached reports whether n, or a node above it, has come to phase p or beyond.
func (n *node[T]) reached(p phase) bool {
	for n != nil && n.phase < p {
		n = n.parent
	}
	return n != nil
}

func (n *node[T]) closed() bool { return n.reached(draining) }

// refusal returns why n is closed to a task, or nil. It takes a subtask until it has drained.
func (n *node[T]) refusal(subtask bool) error {
	for ; n != nil; n = n.parent {
		switch {
		case n.phase == open:
		case n.rare != nil && n.rare.refusal != nil:
			return n.rare.refusal
		case n.phase == stopped || !subtask || n.Counts().Unfinished() == 0:
			return ErrClosed
		}
	}
	return nil
}

// firstAge returns the age of the first task in the ring of n, if there is one.
func (n *node[T]) firstAge() (age admit.Age) {
	if n.ring.Len() > 0 {
		age = n.ring.Front().age
	}
	return age
}
