package queue

import (
	"reflect"
	"slices"
	"sync/atomic"
)

// Segments double from minCells, so that a pool of few tasks stays small, to
// maxCells or maxBytes, which sets how often the owner's lock is needed.
const (
	minCells = 16
	maxCells = 1024 // must fit a run
	maxBytes = 64 << 10

	maxSpares  = 32
	idleSpares = 4
)

// The tail word of a segment:
//
//	| fence: 16 bits | index: 48 bits |
//
// A producer adds 1, and owns the cell at the old index if that is below the
// fence. One that comes too late leaves the index too high, which is harmless.
// So is a producer with a stale segment: only the last one has cells to give.
const (
	fenceShift = 48
	indexMask  = 1<<fenceShift - 1
)

type cell[T any] struct {
	ready atomic.Uint64
	value T
}

type segment[T any] struct {
	tail  atomic.Uint64
	base  atomic.Uint64 // the position of cells[0]
	cells []cell[T]
	_     linePad
	freed atomic.Uint32 // cells that readers have finished with
}

func (s *segment[T]) size() uint64 { return uint64(len(s.cells)) }

// position returns the whole position that a head word in s stands for.
func (s *segment[T]) position(word uint64) uint64 {
	base := s.base.Load()
	return base + offset(word, base)
}

// claimed returns the number of cells that producers own or have filled.
func (s *segment[T]) claimed() uint64 {
	word := s.tail.Load()
	return min(word&indexMask, word>>fenceShift)
}

// at returns the cell that a head word points to, or nil if it has no value yet. It also
// returns the cell's ready word, unless the head's run already covers the cell.
func (s *segment[T]) at(word uint64) (c *cell[T], ready uint64) {
	i := offset(word, s.base.Load())
	if i >= s.size() {
		return nil, 0
	}
	c = &s.cells[i]
	if word&runMask != 0 {
		return c, 0
	}
	ready = c.ready.Load()
	if !published(word, ready) {
		return nil, 0
	}
	return c, ready
}

func fullSize[T any]() int {
	return min(max(maxBytes/int(reflect.TypeFor[cell[T]]().Size()), minCells), maxCells)
}

// extend links a sealed segment after the last one, which is full.
func (q *Queue[T]) extend() *segment[T] {
	last := q.last.Load()
	s := q.reuse()
	if s == nil {
		s = &segment[T]{cells: make([]cell[T], min(max(2*len(last.cells), minCells), fullSize[T]()))}
	}
	s.base.Store(last.base.Load() + last.size())
	q.linked = append(q.linked, s)
	q.last.Store(s)
	return s
}

// reuse returns a spare segment that every reader has finished with, or nil.
func (q *Queue[T]) reuse() *segment[T] {
	for i, s := range q.spares {
		if uint64(s.freed.Load()) == s.size() {
			q.spares = slices.Delete(q.spares, i, i+1)
			s.freed.Store(0)
			return s
		}
	}
	return nil
}

// front returns the segment that holds the position in a head word, or ends at
// it if none does yet, and unlinks the one before.
func (q *Queue[T]) front(word uint64) *segment[T] {
	s := q.first.Load()
	if len(q.linked) > 1 && offset(word, s.base.Load()) == s.size() {
		return q.unlink(s)
	}
	return s
}

func (q *Queue[T]) unlink(s *segment[T]) (next *segment[T]) {
	if len(q.linked) <= maxSpares { // a short list keeps its array
		q.linked = slices.Delete(q.linked, 0, 1)
	} else {
		q.linked[0], q.linked = nil, q.linked[1:]
	}
	next = q.linked[0]
	q.first.Store(next)
	if len(s.cells) == fullSize[T]() {
		if len(q.spares) == maxSpares {
			q.spares = slices.Delete(q.spares, 0, 1)
		}
		q.spares = append(q.spares, s)
	}
	return next
}

// Shrink lets go of the spare memory that only a long queue needs.
func (q *Queue[T]) Shrink() {
	if len(q.spares) > idleSpares {
		q.spares = slices.Delete(q.spares, idleSpares, len(q.spares))
	}
}

// Trim seals q and lets go of its spare memory: all of it, if q is empty. Every
// reader must have been released.
func (q *Queue[T]) Trim() {
	q.Seal()
	q.spares = nil
	if head, tail := q.Ends(); head == tail {
		q.restart(head)
	}
}

func (q *Queue[T]) restart(position uint64) {
	s := new(segment[T])
	s.base.Store(position)
	q.linked = []*segment[T]{s}
	q.first.Store(s)
	q.last.Store(s)
}
