package admit_test

import (
	"testing"

	"github.com/workpool/workpool/internal/tally"

	"github.com/workpool/workpool/internal/admit"
)

// A pool is a tree whose tasks have names of one letter.
type pool struct {
	t    *testing.T
	tree admit.Tree
	root admit.Node
}

func newPool(t *testing.T, limit, queue int) *pool {
	p := &pool{t: t}
	p.tree.Init(&p.root, admit.Config{Limit: limit, Queue: queue})
	t.Cleanup(p.check)
	return p
}

func (p *pool) check() {
	p.t.Helper()
	if err := p.tree.Check(); err != nil {
		p.t.Fatal(err)
	}
}

func child(parent *admit.Node, c admit.Config) *admit.Node {
	n := new(admit.Node)
	n.Init(parent, c)
	return n
}

// accept queues a task in n for each letter of names.
func accept(n *admit.Node, names string) {
	for _, name := range names {
		t := &admit.Task{Owner: string(name)}
		t.Accept(n, nil, nil)
	}
}

func apply(n *admit.Node, name string) *admit.Task {
	t := &admit.Task{Owner: name}
	t.Apply(n, nil)
	return t
}

// letIn accepts the task of an applicant.
func letIn(t *admit.Task) {
	t.Withdraw()
	t.Accept(t.Node(), nil, nil)
}

// nameOf returns the name of t, or "" if that is nil.
func nameOf(t *admit.Task) string {
	if t == nil {
		return ""
	}
	return t.Owner.(string)
}

// next returns the task that goes next, or nil.
func (p *pool) next() *admit.Task {
	p.t.Helper()
	pick, _ := p.tree.Next()
	p.check()
	return pick.Task
}

// start starts the task that goes next, and returns it, or nil.
func (p *pool) start() *admit.Task {
	p.t.Helper()
	t := p.next()
	if t != nil {
		t.Start()
	}
	return t
}

// startAll starts all that can start, and returns their names.
func (p *pool) startAll() (names string) {
	p.t.Helper()
	for t := p.start(); t != nil; t = p.start() {
		names += nameOf(t)
	}
	return names
}

// runAll runs the tasks one at a time, and returns their names.
func (p *pool) runAll() (names string) {
	p.t.Helper()
	for t := p.start(); t != nil; t = p.start() {
		names += nameOf(t)
		finish(t)
	}
	return names
}

func finish(t *admit.Task) { t.Finish(tally.Succeeded, 0) }

// changed reports whether Changed returns n.
func (p *pool) changed(n *admit.Node) (found bool) {
	for at := p.tree.Changed(); at != nil; at = p.tree.Changed() {
		found = found || at == n
	}
	return found
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
