package queue

const (
	minPause = 64 // in turns of an empty loop
	maxPause = 8192
	calmPops = 16 // pops without a collision that end the back-off
)

// A Reader is one goroutine's way to remove values. It counts the cells that it
// has emptied and reports them when it moves on, so that a pop writes to no
// shared word but the head.
type Reader[T any] struct {
	q      *Queue[T]
	seg    *segment[T]
	base   uint64
	cells  []cell[T]
	freed  uint32
	marked bool // the last value was

	lostAt uint32 // freed, when a pop last lost a race
	pause  int    // for how long it then stood back
}

// NewReader returns a Reader of q. It needs no lock.
func (q *Queue[T]) NewReader() Reader[T] { return Reader[T]{q: q} }

// Pop removes the value at the head, without a lock. It fails if there is none
// ready, if it is marked or the gate is shut, or if the owner has to move on to the next
// segment. Only [Queue.Take] can tell that the queue is empty.
func (r *Reader[T]) Pop() (T, bool) { return r.pop(gate) }

func (r *Reader[T]) pop(obey uint64) (v T, ok bool) {
	for {
		word := r.q.head.Load()
		if word&obey != 0 {
			return v, false
		}
		i := offset(word, r.base)
		if i >= uint64(len(r.cells)) {
			if r.follow(r.q.first.Load()) {
				continue
			}
			return v, false
		}
		c := &r.cells[i]
		next := word + popStep
		var ready uint64
		if word&runMask == 0 {
			if ready = c.ready.Load(); !published(word, ready) || ready&obey != 0 {
				return v, false
			}
			next += ready & runMask
		}
		// Positions do not repeat, so success shows that the segment has not
		// been reused, however long ago it was loaded.
		if r.q.head.CompareAndSwap(word, next) {
			v, c.value = c.value, v
			r.freed++
			r.marked = ready&gate != 0
			return v, true
		}
		r.backOff()
	}
}

// backOff follows a lost race. Readers that keep colliding have tasks so short that one
// alone is faster, since the head then stays in its cache. So the loser stands back, for
// longer each time, up to a few microseconds.
func (r *Reader[T]) backOff() {
	if r.freed-r.lostAt > calmPops {
		r.pause = 0
	}
	r.lostAt, r.pause = r.freed, min(2*r.pause+minPause, maxPause)
	for range r.pause { // the compiler keeps an empty loop
	}
}

// follow moves r to s, and reports whether it was elsewhere.
func (r *Reader[T]) follow(s *segment[T]) bool {
	base := s.base.Load()
	if s == r.seg && base == r.base {
		return false
	}
	r.Release()
	r.seg, r.base, r.cells = s, base, s.cells
	return true
}

// Release lets the queue reuse the memory that r has read. Call it before r is
// put aside. It needs no lock, and r stays usable.
func (r *Reader[T]) Release() {
	if r.freed > 0 {
		r.seg.freed.Add(r.freed)
	}
	*r = Reader[T]{q: r.q}
}
