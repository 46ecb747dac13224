package admit_test

import (
	"testing"

	"github.com/workpool/workpool/internal/tally"

	"github.com/workpool/workpool/internal/admit"
)

func TestANodeAdmitsNoMoreThanAnyAboveIt(t *testing.T) {
	p := newPool(t, 1, 3)
	n := child(&p.root, admit.Config{Limit: 1, Queue: 1})
	equal(t, "room in an empty child", n.Admits(), 2)
	accept(&p.root, "abc")
	running := p.start()
	equal(t, "room beside three tasks", n.Admits(), 1)
	finish(running)
	equal(t, "room beside two", n.Admits(), 2)
}

func TestApplicantsGetRoomInTurn(t *testing.T) {
	p := newPool(t, 1, 1)
	accept(&p.root, "ab")
	apply(&p.root, "c")
	apply(&p.root, "d")
	equal(t, "admitted to a full pool", nameOf(p.root.Admitted()), "")
	finish(p.start())
	equal(t, "news of the room", p.changed(&p.root), true)
	first := p.root.Admitted()
	equal(t, "admitted first", nameOf(first), "c")
	letIn(first)
	equal(t, "admitted with no more room", nameOf(p.root.Admitted()), "")
}

func TestNewcomersGetOnlyTheRoomThatIsNotOwed(t *testing.T) {
	p := newPool(t, 1, 2)
	accept(&p.root, "abc")
	applicant := apply(&p.root, "d")
	finish(p.start())
	equal(t, "room, with one unit free", p.root.Admits(), 0)
	finish(p.start())
	equal(t, "room, with two units free", p.root.Admits(), 1)
	applicant.Withdraw()
	equal(t, "room, with no applicant", p.root.Admits(), 2)
}

func TestAnApplicantThatItsOwnNodeHoldsBackTakesNoSharedRoom(t *testing.T) {
	p := newPool(t, 1, 2)
	n := child(&p.root, admit.Config{Limit: 1})
	accept(n, "a")
	apply(n, "b")
	equal(t, "room in the root", p.root.Admits(), 2)
	equal(t, "applicants of the root", len(p.root.Applicants()), 1)
}

func TestAnApplicantKeepsItsOwnNodesRoomUntilItWithdraws(t *testing.T) {
	p := newPool(t, 1, 0)
	n := child(&p.root, admit.Config{Limit: 1})
	accept(&p.root, "a")
	applicant := apply(n, "b")
	equal(t, "room that is left", n.FreeRoom(), 0)
	equal(t, "applicants of the child", len(n.Applicants()), 1)
	applicant.Withdraw()
	equal(t, "room afterwards", n.FreeRoom(), 1)
	equal(t, "in use", n.InUse(), false)
}

// clogged returns a pool of 2 whose room a paused child has filled.
func clogged(t *testing.T) (p *pool, paused *admit.Node) {
	p = newPool(t, 2, 1)
	paused = child(&p.root, admit.Config{Limit: 2, Queue: 10})
	paused.SetPaused(true)
	accept(paused, "abc")
	return p, paused
}

func TestOnlyATaskThatCanStartGetsExtraRoom(t *testing.T) {
	p, paused := clogged(t)
	equal(t, "extra room for the backlog", paused.AdmitsExtra(0), false)
	for range 2 {
		equal(t, "extra room beside a free place", p.root.AdmitsExtra(0), true)
		accept(&p.root, "x")
	}
	equal(t, "extra room beyond the limit", p.root.AdmitsExtra(0), false)
	equal(t, "started", p.startAll(), "xx")
}

func TestAnApplicantThatCanStartIsPickedAfterEveryAcceptedTask(t *testing.T) {
	p, _ := clogged(t)
	apply(&p.root, "y")
	accept(&p.root, "x")
	equal(t, "first", nameOf(p.start()), "x")
	equal(t, "second", nameOf(p.next()), "y")
}

func TestACrowdedApplicantHasItsTurnWhenATaskEnds(t *testing.T) {
	p, paused := clogged(t)
	accept(paused, "de")
	apply(&p.root, "x")
	equal(t, "picked with no extra room", nameOf(p.next()), "")
	paused.Unstarted()[0].Drop(tally.Skipped)
	equal(t, "extra room for a newcomer", p.root.AdmitsExtra(0), false)
	equal(t, "news of the end", p.changed(&p.root), true)
	p.root.Uncrowd()
	equal(t, "picked", nameOf(p.next()), "x")
}

func TestAProducerWaitsOnceItHasTheRootsRoomOfSubtasks(t *testing.T) {
	p := newPool(t, 1, 1)
	accept(&p.root, "p")
	producer := p.start()
	for range 2 {
		equal(t, "may submit", producer.MaySubmit(), true)
		subtask := &admit.Task{Owner: "s"}
		subtask.Accept(&p.root, producer, nil)
	}
	equal(t, "may submit a third", producer.MaySubmit(), false)
	var w admit.Wait
	w.Begin(producer, admit.Target{Set: producer.Subtasks()})
	finish(p.start())
	equal(t, "released", p.tree.Released(), &w)
}
