package queue

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// An owned is a queue with the owner that it expects.
type owned struct {
	mu sync.Mutex
	Queue[int]
}

func newOwned(start uint64) *owned {
	q := new(owned)
	q.restart(start)
	q.head.Store(start << posShift)
	return q
}

func (q *owned) add(vs ...int) {
	for len(vs) > 0 {
		run := q.Claim(len(vs) - 1) // the last goes by Push
		for i := range run.Len() {
			*run.At(i) = vs[i]
		}
		run.Publish()
		vs = vs[run.Len():]
		if !q.Push(vs[0], new(uint64)) {
			q.mu.Lock()
			q.Seal()
			q.Open(vs[0], 700, vs[0]%2 == 0)
			q.mu.Unlock()
		}
		vs = vs[1:]
	}
}

func (q *owned) remove(r *Reader[int]) (int, bool) {
	if v, ok := r.Pop(); ok {
		return v, true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	v, _, ok := q.Take(r)
	return v, ok
}

func TestEachValueComesOutOnceInItsProducersOrder(t *testing.T) {
	const producers, consumers, each = 4, 4, 6000
	for name, start := range map[string]uint64{"from zero": 0, "across the head's wrap": 1<<52 - 5000} {
		t.Run(name, func(t *testing.T) {
			q := newOwned(start)
			var seen [producers * each]int32 // unguarded: a doubled value is also a race
			var taken atomic.Int64
			var wg sync.WaitGroup
			for p := range producers {
				wg.Go(func() {
					for v := p * each; v < (p+1)*each; v += 3 {
						q.add(v, v+1, v+2)
					}
				})
			}
			for range consumers {
				wg.Go(func() {
					r, last := q.NewReader(), [producers]int{}
					for taken.Load() < producers*each {
						v, ok := q.remove(&r)
						if !ok {
							runtime.Gosched()
							continue
						}
						if v < last[v/each] {
							t.Errorf("%d came after %d", v, last[v/each])
						}
						last[v/each] = v
						seen[v]++
						taken.Add(1)
					}
				})
			}
			wg.Wait()
			if i := slices.IndexFunc(seen[:], func(n int32) bool { return n != 1 }); i >= 0 {
				t.Errorf("%d came out %d times", i, seen[i])
			}
			if head, tail := q.Ends(); head != start+producers*each || tail != head {
				t.Errorf("ends = %d, %d, want both at %d", head, tail, start+producers*each)
			}
		})
	}
}

func TestPushesNeedTheOwnersLeave(t *testing.T) {
	var q Queue[int]
	q.Init()
	pushes := func() (n int) {
		for q.Put(0) {
			n++
		}
		return n
	}
	if n := pushes(); n != 0 {
		t.Errorf("a new queue took %d pushes", n)
	}
	q.Open(0, 3, false)
	if n := pushes(); n != 3 {
		t.Errorf("took %d pushes, want 3", n)
	}
	q.Seal()
	q.Open(0, 3, false)
	q.Seal()
	if n := pushes() + q.Claim(2).Len(); n != 0 {
		t.Errorf("a sealed queue took %d pushes", n)
	}
	if _, tail := q.Ends(); tail != 5 {
		t.Errorf("tail = %d, want 5: failed pushes must not count", tail)
	}
}

func TestGateAndMarkStopPopButNotTake(t *testing.T) {
	for _, mark := range []bool{false, true} {
		q := newOwned(0)
		r := q.NewReader()
		q.Open(1, 0, false)
		q.Open(2, 0, mark)
		q.Open(3, 0, false)
		q.Take(&r)
		q.SetGate(!mark)
		if v, ok := r.Pop(); ok {
			t.Errorf("mark %v: popped %d", mark, v)
		}
		if v, _, _ := q.Take(&r); v != 2 || r.Position() != 1 {
			t.Errorf("mark %v: took %d at %d", mark, v, r.Position())
		}
		q.SetGate(false)
		if v, _ := r.Pop(); v != 3 {
			t.Errorf("mark %v: popped %d, want 3", mark, v)
		}
	}
}

func TestValuesWaitBehindAPushUnderWay(t *testing.T) {
	q := newOwned(0)
	r := q.NewReader()
	q.Open(1, 9, false)
	q.Take(&r)
	slow := q.Claim(1)
	q.Put(3)
	if _, _, ok := q.Take(&r); ok || q.Ready() {
		t.Fatal("a value got past one that is not published")
	}
	go func() {
		*slow.At(0) = 2
		slow.Publish()
	}()
	var got []int
	q.Drain(func(position uint64, v int) { got = append(got, int(position), v) })
	if want := []int{1, 2, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("drained %v, want %v", got, want)
	}
}

// Pop loads the first segment and then follows it. The test holds a reader between the two.
func TestReaderHeldWhileItsSegmentIsReusedDoesNotBlockTheQueue(t *testing.T) {
	type big [maxBytes / minCells]byte // so that every segment has minCells
	var q Queue[big]
	q.Init()
	held, other := q.NewReader(), q.NewReader()
	add := func(n int) {
		for range n {
			q.Open(big{}, 0, false)
		}
	}
	take := func(n int) {
		t.Helper()
		for range n {
			if _, _, ok := q.Take(&other); !ok {
				head, tail := q.Ends()
				t.Fatalf("cannot take, with the head at %d and the tail at %d", head, tail)
			}
		}
	}
	add(2 * minCells)
	take(1)
	s := q.first.Load()
	take(2*minCells - 1)
	if add(3); q.last.Load() != s {
		t.Fatal("the segment was not reused")
	}
	held.follow(s)
	if _, ok := held.Pop(); !ok {
		take(1)
	}
	take(2)
}

func TestSteadyUseReusesItsSegments(t *testing.T) {
	q := newOwned(0)
	r := q.NewReader()
	values := make([]int, 3*maxCells)
	cycle := func() {
		q.add(values...)
		for range values {
			q.remove(&r)
		}
	}
	cycle()
	cycle()
	if n := testing.AllocsPerRun(3, cycle); n > 0 {
		t.Errorf("%v allocations per cycle", n)
	}
}
