// Package queue is an unbounded first-in, first-out queue with a lock-free
// middle and locked edges.
//
// The queue has an owner, who holds a lock of its own around every method of
// [Queue] other than Push and Claim. The owner decides how far others may go
// without it:
//
//   - [Queue.Open] lets producers make a number of pushes, and [Queue.Seal]
//     takes back those that they have not made.
//   - [Queue.SetGate] stops and starts the consumers' [Reader.Pop].
//
// A push or pop that fails tells its caller to take the lock and ask the owner.
// All that is hard in a lock-free queue (linking, unlinking and reusing
// memory) happens there, once per segment of up to 1,024 values.
//
// Every value has a position, counted from 0. The owner reads how many values
// went in and out from the two ends, so it needs no counters beside them.
package queue

import (
	"iter"
	"runtime"
	"sort"
	"sync/atomic"
)

// The head word:
//
//	| position, modulo 2^51 | 0 | gate: 1 bit | run: 11 bits |
//
// The run counts the cells from the position on that are known to be written.
// It lets a batch be published with one store, to its first cell. A cell's
// ready word has the same layout. Its gate bit marks the value, and the bit above
// that says that the value has been erased.
const (
	runMask  = 1<<11 - 1
	gate     = 1 << 11
	erased   = 1 << 12
	posShift = 13
	popStep  = 1<<posShift - 1 // one position on, one off the run
)

// A linePad keeps its neighbours on separate cache lines. Processors fetch
// lines in pairs, so it spans two.
type linePad [128]byte

// A Queue holds values of type T. Call Init before use.
type Queue[T any] struct {
	first atomic.Pointer[segment[T]] // holds the head, or ends at it
	last  atomic.Pointer[segment[T]] // holds the tail, or ends at it
	_     linePad
	head  atomic.Uint64
	_     linePad

	// The owner's.
	gated  bool
	opened bool
	linked []*segment[T] // from first to last
	spares []*segment[T]
}

// Init makes q empty and sealed, with no cells yet.
func (q *Queue[T]) Init() { q.restart(0) }

// Push adds v, unless the pushes allowed by Open are used up. It sets position before a reader can
// have v. It is wait-free.
func (q *Queue[T]) Push(v T, position *uint64) bool {
	s := q.last.Load()
	word := s.tail.Add(1) - 1
	i := word & indexMask
	if i >= word>>fenceShift {
		return false
	}
	c, at := &s.cells[i], s.base.Load()+i
	c.value, *position = v, at
	c.ready.Store(at<<posShift | 1)
	return true
}

// Put is Push without the position, which leaves it small enough to be inlined.
func (q *Queue[T]) Put(v T) bool {
	s := q.last.Load()
	word := s.tail.Add(1) - 1
	i := word & indexMask
	if i >= word>>fenceShift {
		return false
	}
	c := &s.cells[i]
	c.value = v
	c.ready.Store((s.base.Load()+i)<<posShift | 1)
	return true
}

// A Run is a number of pushes that are under way.
type Run[T any] struct {
	cells    []cell[T]
	position uint64
}

// Claim starts up to n pushes, as many as Open allows. The caller fills them in and
// publishes them without delay: the values behind them wait.
func (q *Queue[T]) Claim(n int) Run[T] {
	s := q.last.Load()
	for {
		word := s.tail.Load()
		i, fence := word&indexMask, word>>fenceShift
		if i >= fence || n == 0 {
			return Run[T]{}
		}
		got := min(fence-i, uint64(n))
		if s.tail.CompareAndSwap(word, word+got) {
			return Run[T]{s.cells[i : i+got], s.base.Load() + i}
		}
	}
}

// Len returns the number of pushes in r.
func (r Run[T]) Len() int { return len(r.cells) }

// At returns the place for value i of r, which holds the zero value.
func (r Run[T]) At(i int) *T { return &r.cells[i].value }

// Publish completes the pushes.
func (r Run[T]) Publish() {
	if len(r.cells) > 0 {
		r.cells[0].ready.Store(r.position<<posShift | uint64(len(r.cells)))
	}
}

// Open adds v to a sealed queue, and allows up to more pushes after it: fewer
// if the segment ends first. If v is marked, Pop fails at it, and leaves it for Take.
func (q *Queue[T]) Open(v T, more int, marked bool) {
	s := q.last.Load()
	i := s.claimed()
	if i == s.size() {
		s, i = q.extend(), 0
	}
	fence := i + 1 + min(uint64(more), s.size()-i-1)
	s.tail.Store(fence<<fenceShift | (i + 1))
	s.cells[i].value = v
	ready := (s.base.Load()+i)<<posShift | 1
	if marked {
		ready |= gate
	}
	s.cells[i].ready.Store(ready)
	q.opened = fence > i+1
}

// Opened reports whether pushes may still be allowed.
func (q *Queue[T]) Opened() bool { return q.opened }

// Seal makes every later push fail, until Open. It reports whether pushes were
// still allowed, in which case the tail may have moved since it was last read.
func (q *Queue[T]) Seal() bool {
	if !q.opened {
		return false
	}
	q.opened = false
	s := q.last.Load()
	for {
		word := s.tail.Load()
		i := word & indexMask
		if i >= word>>fenceShift || s.tail.CompareAndSwap(word, i<<fenceShift|i) {
			return true
		}
	}
}

// SetGate makes Pop fail, or lets it go on.
func (q *Queue[T]) SetGate(shut bool) {
	if shut != q.gated {
		q.flipGate()
	}
}

func (q *Queue[T]) flipGate() {
	q.gated = !q.gated
	if q.gated {
		q.head.Or(gate)
	} else {
		q.head.And(^uint64(gate))
	}
}

// Ends returns how many values have been removed and added. Their difference
// never overstates the length, and is exact while q is sealed. A push counts
// from the moment that it is sure to succeed.
func (q *Queue[T]) Ends() (head, tail uint64) {
	last := q.last.Load()
	tail = last.base.Load() + last.claimed()
	base := q.first.Load().base.Load()
	head = base + offset(q.head.Load(), base)
	return head, max(head, tail)
}

// Ready reports whether the value at the head can be taken. It is false for a
// queue that is not empty while that value's push is under way.
func (q *Queue[T]) Ready() bool {
	word := q.head.Load()
	c, _ := q.front(word).at(word)
	return c != nil
}

// Take removes the value at the head for r, whatever the gate or a mark says. [Reader.Position] then says
// where it was. It also returns how many cells it has emptied, with the erased ones before that value.
func (q *Queue[T]) Take(r *Reader[T]) (v T, cells int, ok bool) {
	for {
		word := q.head.Load()
		s := q.front(word)
		c, ready := s.at(word)
		if c == nil {
			return v, cells, false
		}
		if !q.head.CompareAndSwap(word, word+ready&runMask+popStep) {
			continue
		}
		cells++
		r.follow(s)
		r.last = s.position(word) - r.base
		v = r.empty(c)
		if ready&erased == 0 {
			return v, cells, true
		}
	}
}

// At returns the value at a position from the head on, whose push has ended. The gate must be shut.
func (q *Queue[T]) At(position uint64) T { return q.cellAt(position).value }

// Values yields the values from head up to tail whose pushes have ended, but only the first of each
// Run. The gate must be shut.
func (q *Queue[T]) Values(head, tail uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, s := range q.linked {
			base := s.base.Load()
			for position := max(head, base); position < min(tail, base+s.size()); position++ {
				if c := &s.cells[position-base]; published(position<<posShift, c.ready.Load()) && !yield(&c.value) {
					return
				}
			}
		}
	}
}

func (q *Queue[T]) cellAt(position uint64) *cell[T] {
	s := q.linked[sort.Search(len(q.linked), func(i int) bool { return q.linked[i].base.Load() > position })-1]
	return &s.cells[position-s.base.Load()]
}

// Erase removes the value at a position from the head on, and reports whether it has left an erased cell
// there. The gate must be shut, and the value must have come from Push or Open.
//
// The head itself moves on instead: a reader may have seen its cell unmarked before the gate shut, and
// would pop it once the gate has opened.
func (q *Queue[T]) Erase(position uint64) (left bool) {
	var none T
	c, word := q.cellAt(position), q.head.Load()
	c.value = none
	if s := q.front(word); s.position(word) == position {
		q.head.Store(word + 1 + popStep)
		s.freed.Add(1)
		return false
	}
	c.ready.Or(gate | erased)
	return true
}

// SkipErased moves the head past any erased cells that it has come to, and returns their number.
func (q *Queue[T]) SkipErased() (cells int) {
	for ; ; cells++ {
		word := q.head.Load()
		s := q.front(word)
		if _, ready := s.at(word); ready&erased == 0 {
			return cells
		}
		q.head.Store(word + 1 + popStep) // no Pop passes such a cell
		s.freed.Add(1)
	}
}

// takeReady passes to f every value up to the first push that is under way, and reports
// whether it emptied any cell. No reader may be able to pop.
func (q *Queue[T]) takeReady(f func(position uint64, v T)) (some bool) {
	r := q.NewReader()
	defer r.Release()
	for {
		v, cells, ok := q.Take(&r)
		some = some || cells > 0
		if !ok {
			return some
		}
		f(r.Position(), v)
	}
}

// Drain seals q, shuts the gate and passes every value to f, waiting for pushes that
// are under way.
func (q *Queue[T]) Drain(f func(position uint64, v T)) {
	q.Seal()
	q.SetGate(true)
	for head, tail := q.Ends(); head < tail; head, _ = q.Ends() {
		if !q.takeReady(f) {
			runtime.Gosched()
		}
	}
}

// offset returns how far the position in a head word is past base.
func offset(word, base uint64) uint64 { return (word - base<<posShift) >> posShift }

// published reports whether a cell's ready word was stored for the position in
// the head word, and not in an earlier life of the cell.
func published(word, ready uint64) bool {
	return ready>>posShift == word>>posShift && ready&runMask != 0
}
