package admit

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	seeds     = flag.Int("seeds", 250, "random programs of each kind")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first random program")
)

// A feature is something that a program may do beyond accepting, starting, awaiting and finishing tasks. Each
// has only some, so that rare mixes of a few get their turn.
type feature uint

const (
	usesPermits feature = 1 << iota
	usesSets
	usesYield
	usesRetries
	usesPauses
	usesRates
	usesResize
	usesNodeWaits
	usesGoroutines
	usesCancellation
	usesCosts
	usesTolls
	usesKeepers
	features
)

const mostTasks = 10

// A program takes random steps.
type program struct {
	mirror
	random   *rand.Rand
	features feature
	ordered  bool // a task calls only its own node and later ones, and waits only for its subtasks
	sets     []*modelSet
	steps    int
	victims  int
}

func (p *program) uses(f feature) bool { return p.features&f != 0 }
func (p *program) oneIn(n int) bool    { return p.random.IntN(n) == 0 }

// anyOf returns one of all, or nil.
func anyOf[E any](p *program, all []*E) *E {
	if len(all) == 0 {
		return nil
	}
	return all[p.random.IntN(len(all))]
}

func (p *program) anyTask(states ...State) *modelTask {
	return anyOf(p, filter(p.tasks, func(t *modelTask) bool { return slices.Contains(states, t.state) }))
}

// grow adds children, keys, and groups under keys. Each node comes before those below it.
func (p *program) grow(parent *modelNode, depth int) {
	for range p.random.IntN(4 - 2*depth) {
		c := Config{Limit: 1 + p.random.IntN(3)/2, Key: !parent.key && p.oneIn(2)}
		if !c.Key && !parent.key {
			p.price(&c)
		}
		if n := p.addNode(parent, c); depth == 0 {
			p.grow(n, 1)
		}
	}
}

const leastBudget = 4

// price may give a pool a budget and a toll.
func (p *program) price(c *Config) {
	if p.uses(usesCosts) && p.oneIn(2) {
		c.Budget = leastBudget + p.random.Int64N(4)
	}
	c.Toll = p.uses(usesTolls) && p.oneIn(3)
}

// cost returns a cost for a task of n.
func (p *program) cost(n *modelNode) (c Cost) {
	if p.uses(usesCosts) && !p.oneIn(3) {
		c.Amount = 1 + p.random.Int64N(leastBudget)
	}
	if p.uses(usesKeepers) && p.oneIn(3) {
		if c.Amount == 0 { // it stands for a later stage
			n = anyOf(p, p.nodes)
		}
		c.Keeper = NewKeeper(n.real, busyOwner{})
	}
	return c
}

// A busyOwner gives back what it keeps in its own time.
type busyOwner struct{}

func (busyOwner) Stalled(*Node) []*Set { return nil }
func (busyOwner) Wake() bool           { return false }

// submit accepts a task with any cost. Its parent and its set may be nil.
func (p *program) submit(n *modelNode, kind Kind, parent *modelTask, set *modelSet) *modelTask {
	cost := p.cost(n)
	if set != nil && cost.Amount > 0 { // its members would have to be charged in order
		cost.Keeper = nil
	}
	return p.accept(n, kind, parent, set, cost)
}

// anyExecuting returns a task that has a goroutine which is free to act, or nil.
func (p *program) anyExecuting() *modelTask {
	return anyOf(p, filter(p.tasks, func(t *modelTask) bool {
		switch {
		case !t.state.Begun() || t.kind == Permit:
			return false
		case p.ordered && t.cost > 0: // no task with a cost waits for another
			return false
		case len(t.waits) == 0 && t.state != Returning:
			return true
		}
		return p.uses(usesGoroutines) && (!p.ordered || t.key() == nil)
	}))
}

// where returns the goroutine for a new wait of t.
func (p *program) where(t *modelTask) Where {
	switch key := t.key(); {
	case key == nil || !key.exclusive():
		return Aside
	case !p.uses(usesGoroutines) || p.ordered:
		return Own
	case !t.atRest() && t.state != Returning && !p.oneIn(3):
		return Own
	case p.oneIn(2):
		return Relayed
	}
	return Aside
}

func (p *program) submitFromOutside() {
	n := anyOf(p, p.nodes)
	switch cost := p.cost(n).Amount; {
	case p.oneIn(3):
		p.push(n)
	case p.oneIn(3) && n.real.StartsAtOnce() && n.real.Affords(cost) && (cost == 0 || n.firstToll() == nil):
		p.beginAtOnce(n, cost)
	case p.uses(usesSets) && p.oneIn(2):
		set := p.setOf(nil, n)
		p.submit(set.node, Call, nil, set)
	case p.uses(usesPermits) && p.oneIn(4):
		p.submit(n, Permit, nil, nil)
	default:
		p.submit(n, Call, nil, nil)
	}
}

// setOf returns a set of owner, which may be nil. A new one is in n.
func (p *program) setOf(owner *modelTask, n *modelNode) *modelSet {
	set := anyOf(p, filter(p.sets, func(s *modelSet) bool { return s.owner == owner }))
	if set == nil || p.oneIn(4) {
		set = &modelSet{node: n, owner: owner}
		p.sets = append(p.sets, set)
	}
	return set
}

func (p *program) submitSubtask(t *modelTask) {
	n := anyOf(p, p.nodes)
	switch {
	case p.oneIn(4):
		n = t.node
	case p.ordered:
		n = anyOf(p, p.nodes[t.node.id:])
	}
	switch {
	case !p.maySubmit(t):
		p.begin(&modelWait{real: Wait{Where: p.where(t)}, waiter: t, subtasks: true})
	case p.uses(usesSets) && p.oneIn(2):
		set := p.setOf(t, n)
		p.submit(set.node, Call, t, set)
	case p.uses(usesPermits) && p.oneIn(3):
		p.await(t, p.submit(n, Permit, t, nil))
	case p.oneIn(6):
		p.submit(n, Plain, t, nil)
	case p.oneIn(3):
		p.submit(n, Call, t, nil)
	default:
		p.await(t, p.submit(n, Call, t, nil))
	}
}

func (p *program) await(t, u *modelTask) {
	p.begin(&modelWait{real: Wait{Where: p.where(t)}, waiter: t, task: u})
}

// wait has t wait for something that there is already.
func (p *program) wait(t *modelTask) {
	u := anyOf(p, filter(p.tasks, func(u *modelTask) bool { return u != t && (!p.ordered || u.parent == t) }))
	if u == nil || u.kind == Permit {
		return
	}
	w := &modelWait{real: Wait{Where: p.where(t)}, waiter: t}
	onNode := p.uses(usesNodeWaits) && !p.ordered && !t.under(u.node) && (u.node.key || u.key() == nil) && p.oneIn(2)
	switch {
	case w.real.Where == Own && p.uses(usesGoroutines) && p.oneIn(4):
		w.real.Where = Away
	case onNode && u.state.Begun() && p.oneIn(2):
		w.begun = u.node
	case onNode:
		w.all = u.node
	case u.set != nil:
		w.set = u.set
	case u.kind == Plain:
		return
	default:
		w.task = u
	}
	p.begin(w)
}

// startNext starts the task that goes next, and reports whether there was one.
func (p *program) startNext() bool {
	t, lent := p.next()
	if t == nil {
		return false
	}
	if t.owes != nil {
		p.pay(t)
		return true
	}
	p.start(t, lent)
	for _, w := range p.waits {
		if w.task == t && t.kind == Permit {
			p.end(w)
		}
	}
	return true
}

func (p *program) rest() {
	for p.startNext() {
		continue
	}
}

// review looks for deadlocks, and reports whether it has changed anything.
func (p *program) review() bool {
	p.rest()
	victims, borrowed := p.endDeadlocks()
	p.victims += victims
	if victims > 0 && p.ordered {
		p.fail("a program that calls in a fixed order meets a deadlock")
	}
	return victims > 0 || borrowed || p.uses(usesCosts) && p.tree.HasClaims()
}

// mayEnd reports whether the function of t can return.
func (p *program) mayEnd(t *modelTask) bool {
	return t.state == Running && len(t.waits) == 0 && !t.unused() ||
		t.state.Begun() && !t.unused() && p.uses(usesGoroutines) && !t.atRest() && p.oneIn(4)
}

func (p *program) stepTask() {
	t := p.anyExecuting()
	switch choice := p.random.IntN(10); {
	case t == nil:
	case choice < 6 && len(p.tasks) < mostTasks:
		p.submitSubtask(t)
	case choice < 8:
		p.wait(t)
	case t.state == Running && p.uses(usesYield):
		p.yield(t)
	}
}

func (p *program) stepEnd() {
	t := anyOf(p, filter(p.tasks, p.mayEnd))
	switch {
	case t == nil:
	case p.uses(usesRetries) && t.kind != Permit && p.oneIn(2):
		p.delay(t)
	default:
		p.finish(t)
	}
}

func (p *program) stepBack() {
	t := p.anyTask(Yielded, Delayed)
	if t != nil && (len(t.waits) == 0 || p.uses(usesGoroutines) && !t.atRest()) {
		p.comeBack(t)
	}
}

func (p *program) stepCancel() {
	t, w := p.anyTask(Queued, Delayed), anyOf(p, p.waits)
	switch {
	case !p.uses(usesCancellation):
	case t != nil && p.oneIn(2):
		p.finish(t)
	case w != nil:
		p.end(w)
	}
}

func (p *program) stepNode() {
	n := anyOf(p, p.nodes)
	isGroup := n.parent != nil && n.parent.key
	switch choice := p.random.IntN(3); {
	case choice == 0 && p.uses(usesPauses) && !isGroup:
		p.setPaused(n, !n.paused)
	case choice == 1 && p.uses(usesRates) && !isGroup && !n.key:
		p.setHeld(n, !n.held)
	case choice == 2 && p.uses(usesResize) && (!n.key || !p.ordered):
		p.resize(n, 1+p.random.IntN(3))
	}
}

// stepCosts ends a payment or the keeping of a cost, and reports whether there was one.
func (p *program) stepCosts() bool {
	n, t := anyOf(p, filter(p.nodes, func(n *modelNode) bool { return n.payer != nil })), anyOf(p, p.kept)
	switch {
	case n != nil && (t == nil || p.oneIn(2)):
		p.paid(n)
	case t != nil:
		p.giveBack(t)
	}
	return n != nil || t != nil
}

func (p *program) step() {
	p.steps++
	if p.oneIn(4) {
		p.stepCosts()
	}
	switch choice := p.random.IntN(20); {
	case choice < 3 && len(p.tasks) < mostTasks/2+1:
		p.submitFromOutside()
	case choice < 11:
		p.stepTask()
	case choice < 14:
		p.stepEnd()
	case choice < 16:
		p.stepBack()
	case choice < 17:
		p.stepCancel()
	case choice < 19:
		p.stepNode()
	default:
		p.review()
	}
	switch p.random.IntN(6) {
	case 0:
	case 1:
		p.next() // and no worker has come yet
	case 2:
		p.startNext()
	default:
		p.rest()
	}
}

// drain lets all tasks end.
func (p *program) drain() {
	for _, n := range p.nodes {
		if n.paused {
			p.setPaused(n, false)
		}
		if n.held {
			p.setHeld(n, false)
		}
	}
	for reviews := 0; len(p.tasks)+len(p.kept) > 0; {
		p.steps++
		p.rest()
		if p.stepCosts() || p.goOn() {
			continue
		}
		reviews++
		if reviews > 40 || !p.review() && !p.endCycleOfResults() {
			p.fail("the program hangs: %v", p.tasks)
		}
	}
	if p.tree.Waits() > 0 || len(p.nodes[0].real.Subtree()) > 1 {
		p.fail("something is left in use")
	}
}

// goOn takes a step of a task that depends on no other, and reports whether there was one.
func (p *program) goOn() bool {
	away := anyOf(p, filter(p.waits, func(w *modelWait) bool { return w.real.Where == Away }))
	t := anyOf(p, filter(p.tasks, func(t *modelTask) bool { return len(t.waits) == 0 && !t.queued() && !t.unused() }))
	switch {
	case away != nil:
		p.end(away)
	case t == nil:
		return false
	case t.state == Running:
		p.finish(t)
	default:
		p.comeBack(t)
	}
	return true
}

// endCycleOfResults cancels a wait among tasks that wait for each other's results and lack no place, as they
// could on channels. It reports whether there was one.
func (p *program) endCycleOfResults() bool {
	for _, w := range p.waits {
		deadlock := p.deadlock(w.waiter)
		if deadlock != nil && !p.ordered && !slices.ContainsFunc(deadlock, (*modelTask).queued) {
			p.end(w)
			return true
		}
	}
	return false
}

// run returns what went wrong, if anything did.
func (p *program) run() (failure string) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case disagreement:
			failure = string(value)
		default:
			failure = fmt.Sprintf("%v\n%s", value, debug.Stack())
		}
	}()
	p.features = feature(p.random.UintN(uint(features)))
	if p.ordered && p.uses(usesYield) { // a pause could never take hold if such a task called the paused node
		p.features &^= usesPauses
	}
	if p.ordered && p.uses(usesRetries) { // a retry that keeps its cost waits for a place, as in a Yield
		p.features &^= usesKeepers
	}
	root := Config{Limit: 1 + p.random.IntN(4), Queue: p.random.IntN(4)}
	p.price(&root)
	p.grow(p.addNode(nil, root), 0)
	for range 10 + p.random.IntN(90) {
		p.step()
	}
	p.drain()
	return ""
}

// runPrograms reports the shortest program for each kind of failure.
func runPrograms(t *testing.T, ordered bool) {
	steps, victims := 0, 0
	failed, shortest := make(map[string]int), make(map[string]string)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		p := &program{random: rand.New(rand.NewPCG(uint64(seed), 1)), ordered: ordered}
		failure := p.run()
		steps += p.steps
		victims += p.victims
		if failure == "" {
			continue
		}
		kind, _, _ := strings.Cut(failure, ":")
		report := fmt.Sprintf("seed %d: %s\n%v", seed, failure, &p.mirror)
		failed[kind]++
		if failed[kind] == 1 || len(report) < len(shortest[kind]) {
			shortest[kind] = report
		}
	}
	for kind, report := range shortest {
		t.Errorf("%d programs fail like %s", failed[kind], report)
	}
	t.Logf("%d programs took %d steps, and met %d deadlocks", *seeds, steps, victims)
}

func TestRandomProgramsKeepTheRules(t *testing.T) { runPrograms(t, false) }

func TestRandomProgramsThatCallInOrderMeetNoDeadlock(t *testing.T) { runPrograms(t, true) }
