package sched

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type task struct {
	item Item[task]
	lane *Lane[task]
}

func (t *task) nest(depth int) { t.item.Depth, t.item.Class = uint32(depth), min(Class(depth), Nested) }

func owner(it *Item[task]) *task {
	if it == nil {
		return nil
	}
	return it.Owner
}

// offered is the rule at one priority, without heaps.
func offered(l *Lane[task], lanes []*Lane[task], tasks []*task) *Item[task] {
	var best *Item[task]
	for _, t := range tasks {
		if t.lane == l {
			best = first(best, &t.item)
		}
	}
	for _, child := range lanes {
		if child.Parent == l {
			best = first(best, offered(child, lanes, tasks))
		}
	}
	if best == nil || best.Class < l.admits {
		return nil
	}
	return best
}

func TestNextIsTheDeepestThenOldestThatNoLaneHoldsBack(t *testing.T) {
	for seed := range uint64(5) {
		rng := rand.New(rand.NewPCG(seed, 0))
		lanes := []*Lane[task]{{}}
		for range 8 {
			lanes = append(lanes, &Lane[task]{Parent: lanes[rng.IntN(len(lanes))]})
		}
		var tasks []*task
		for step := range uint64(500) {
			l := lanes[rng.IntN(len(lanes))]
			switch op := rng.IntN(6); {
			case op < 3 || len(tasks) == 0:
				n := &task{lane: l}
				n.item = Item[task]{Owner: n, Age: Age{step/8 + rng.Uint64N(2), step}}
				n.nest(max(rng.IntN(8)-5, 0))
				tasks = append(tasks, n)
				l.Push(&n.item)
			case op == 3:
				i := rng.IntN(len(tasks))
				if next := lanes[0].Next(nil); next != nil && step%2 == 0 {
					i = slices.Index(tasks, next.Owner)
				}
				tasks[i].lane.Remove(&tasks[i].item)
				tasks = slices.Delete(tasks, i, i+1)
			case op == 4:
				n := tasks[rng.IntN(len(tasks))]
				n.lane.Remove(&n.item)
				n.nest(rng.IntN(3))
				n.lane.Push(&n.item)
			default:
				l.Admit([]Class{Outside, Outside, Outside, Nested, None}[rng.IntN(5)])
			}
			if got, want := owner(lanes[0].Next(nil)), owner(offered(lanes[0], lanes, tasks)); got != want {
				t.Fatalf("seed %d, step %d: next is %+v, want %+v", seed, step, got, want)
			}
		}
	}
}

func TestUrgentItemsOvertakeARivalOnlySoOften(t *testing.T) {
	root := new(Lane[task])
	urgent := &Lane[task]{Parent: root, Priority: 1}
	rival := new(Item[task])
	for i := range uint64(Patience + 1) {
		n := new(task)
		n.item = Item[task]{Owner: n, Age: Age{1, i}}
		urgent.Push(&n.item)
	}
	overtakes := 0
	for next := root.Next(rival); next != rival; next = root.Next(rival) {
		urgent.Chose(next, rival)
		urgent.Remove(&next.Owner.item)
		overtakes++
	}
	if overtakes != Patience {
		t.Errorf("%d overtook the rival, want %d", overtakes, Patience)
	}
}

func TestOwnersBeforeLeavesOutOnlyYoungerOutsideItems(t *testing.T) {
	var lane Lane[task]
	for _, age := range rand.Perm(20) {
		task := new(task)
		task.item.Owner, task.item.Age = task, Age{Major: uint64(age)}
		task.nest(age / 18)
		lane.Push(&task.item)
	}
	var got []uint64
	for task := range lane.OwnersBefore(Age{Major: 3}) {
		got = append(got, task.item.Age.Major)
	}
	if slices.Sort(got); !slices.Equal(got, []uint64{0, 1, 2, 18, 19}) {
		t.Errorf("got the items of ages %v", got)
	}
}
