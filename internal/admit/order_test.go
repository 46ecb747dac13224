package admit_test

import (
	"strings"
	"testing"

	"github.com/workpool/workpool/internal/tally"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/offer"
)

func TestTasksStartByAgeAcrossNodes(t *testing.T) {
	p := newPool(t, 1, 10)
	outer := child(&p.root, admit.Config{Limit: 1})
	key := child(outer, admit.Config{Limit: 1, Key: true})
	accept(key, "a")
	accept(&p.root, "b")
	accept(outer, "c")
	accept(key, "d")
	accept(&p.root, "e")
	equal(t, "order", p.runAll(), "abcde")
}

func TestAPlainTaskHasItsTurnByAge(t *testing.T) {
	p := newPool(t, 3, 10)
	n := child(&p.root, admit.Config{Limit: 3})
	accept(n, "a")
	n.Push(p.tree.NewAge())
	accept(&p.root, "c")
	equal(t, "first", nameOf(p.start()), "a")
	pick, _ := p.tree.Next()
	equal(t, "second", pick, admit.Pick{Node: n})
	n.StartPlain(admit.Age{})
	equal(t, "third", nameOf(p.start()), "c")
}

func TestABacklogThatIsHeldBackDelaysNoOtherTask(t *testing.T) {
	p := newPool(t, 4, 10)
	paused := child(&p.root, admit.Config{Limit: 1})
	paused.SetPaused(true)
	accept(paused, "a")
	accept(child(&p.root, admit.Config{Limit: 1}), "bcd")
	accept(&p.root, "e")
	equal(t, "started", p.startAll(), "be")
}

func TestARetryKeepsItsAgeAndItsKey(t *testing.T) {
	p := newPool(t, 1, 10)
	accept(child(&p.root, admit.Config{Limit: 1, Key: true}), "ab")
	accept(&p.root, "cd")
	retried := p.start()
	retried.Delay(tally.Failed)
	meanwhile := p.start()
	equal(t, "started meanwhile", nameOf(meanwhile), "c")
	retried.Resume()
	finish(meanwhile)
	equal(t, "order", p.runAll(), "abd")
}

func TestTheHighestPriorityGoesFirstAndEqualsGoByAge(t *testing.T) {
	p := newPool(t, 1, 10)
	accept(child(&p.root, admit.Config{Limit: 1, Priority: -1}), "f")
	accept(&p.root, "e")
	urgent := child(&p.root, admit.Config{Limit: 1, Priority: 1})
	accept(urgent, "b")
	accept(child(&p.root, admit.Config{Limit: 1, Priority: 1}), "c")
	accept(urgent, "d")
	accept(child(&p.root, admit.Config{Limit: 1, Priority: 2}), "a")
	equal(t, "order", p.runAll(), "abcdef")
}

func TestTheOldestGoesOncePatienceRunsOut(t *testing.T) {
	p := newPool(t, 1, 100)
	accept(&p.root, "ab")
	urgent := strings.Repeat("u", offer.Patience)
	accept(child(&p.root, admit.Config{Limit: 1, Priority: 1}), urgent+urgent+"u")
	equal(t, "order", p.runAll(), urgent+"a"+urgent+"bu")
}

func TestASubtaskHasNoRankForAFreePlace(t *testing.T) {
	p := newPool(t, 2, 10)
	accept(&p.root, "pq")
	parent, other := p.start(), p.start()
	accept(&p.root, "a")
	subtask := &admit.Task{Owner: "s"}
	subtask.Accept(&p.root, parent, nil)
	finish(other)
	equal(t, "order", p.runAll(), "as")
}
