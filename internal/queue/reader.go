package queue

// A Reader is one goroutine's way to remove values. It counts the cells that it
// has emptied and reports them when it moves on, so that a pop writes to no
// shared word but the head.
type Reader[T any] struct {
	q     *Queue[T]
	seg   *segment[T]
	base  uint64
	cells []cell[T]
	freed uint32
	last  uint64 // the index of the cell that it emptied last

	backOff
}

// NewReader returns a Reader of q. It needs no lock.
func (q *Queue[T]) NewReader() Reader[T] { return Reader[T]{q: q} }

// Position returns that of the value that r removed last.
func (r *Reader[T]) Position() uint64 { return r.base + r.last }

// CanPop reports whether a Pop is likely to succeed.
func (r *Reader[T]) CanPop() bool {
	word := r.q.head.Load()
	i := offset(word, r.base)
	return word&gate == 0 && i < uint64(len(r.cells)) && (word&runMask != 0 || r.cells[i].ready.Load()-word-1 < runMask)
}

// Pop removes the value at the head, without a lock. It fails if there is none
// ready, if it is marked or the gate is shut, or if the owner has to move on to the next
// segment. Only [Queue.Take] can tell that the queue is empty.
func (r *Reader[T]) Pop() (v T, ok bool) {
	for {
		word := r.q.head.Load()
		if word&gate != 0 {
			return v, false
		}
		i := offset(word, r.base)
		if i >= uint64(len(r.cells)) {
			if r.follow(r.q.first.Load()) {
				continue
			}
			return v, false
		}
		c, run := &r.cells[i], word
		if word&runMask == 0 {
			// An unmarked cell of this position differs from the head by its run alone.
			run = c.ready.Load()
			if run-word-1 >= runMask {
				r.ranDry = !published(word, run)
				return v, false
			}
		}
		// Positions do not repeat, so success shows that the segment has not
		// been reused, however long ago it was loaded.
		if r.q.head.CompareAndSwap(word, run+popStep) {
			r.last = i
			return r.empty(c), true
		}
		r.standBack(r.freed)
	}
}

// empty returns the value of a cell that r has won.
func (r *Reader[T]) empty(c *cell[T]) (v T) {
	v, c.value = c.value, v
	r.freed++
	return v
}

// follow moves r to s, which was the first segment, and reports whether it has moved.
//
// Meanwhile s may have been reused, behind the first. Popping there would take the head
// past a segment that is still linked, so r stays unless s is first when it has the base.
func (r *Reader[T]) follow(s *segment[T]) bool {
	base := s.base.Load()
	if s == r.seg && base == r.base || s != r.q.first.Load() {
		return false
	}
	r.report()
	r.seg, r.base, r.cells = s, base, s.cells
	return true
}

func (r *Reader[T]) report() {
	if r.freed > 0 {
		r.seg.freed.Add(r.freed)
		r.freed = 0
	}
}

// Release lets the queue reuse the memory that r has read. Call it before r is
// put aside. It needs no lock, and r stays usable.
func (r *Reader[T]) Release() {
	r.report()
	r.seg, r.cells, r.backOff = nil, nil, backOff{}
}
