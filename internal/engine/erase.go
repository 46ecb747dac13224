package engine

import "slices"

// Erasing.
//
// A job in the root's queue may be cancelled, or be needed at once by a task that waits for it.
// It leaves a tombstone in its cell, marked so that only a worker under the lock can take it.
// The counts stay exact, and the other tasks stay where they are.

// minCompaction is the fewest tombstones that are worth moving tasks for.
const minCompaction = 64

// A span is positions in the queue that one batch's jobs have taken, up to end.
type span struct{ first, end uint64 }

// notePush records, under the lock, that j is going into the queue.
func (e *engine[T]) notePush(j *Job[T]) {
	j.position = e.tail
	b := j.scope.batch
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spans) == cap(b.spans) {
		b.spans = slices.DeleteFunc(b.spans, func(s span) bool { return s.end <= e.head })
		b.spans = slices.Grow(b.spans, len(b.spans)+1)
	}
	b.addSpanLocked(j.position)
}

func (b *Batch[T]) addSpanLocked(position uint64) {
	if n := len(b.spans); n > 0 && b.spans[n-1].end == position {
		b.spans[n-1].end++
	} else {
		b.spans = append(b.spans, span{position, position + 1})
	}
}

// eraseAll drops the jobs that are still in the queue at spans.
func (e *engine[T]) eraseAll(spans []span, o Outcome) {
	if len(spans) == 0 || spans[len(spans)-1].end <= e.head {
		return
	}
	e.freezeQueue()
	for _, s := range spans {
		for position := max(s.first, e.head); position < s.end; position++ {
			if j := e.queue.At(position).job; j != &e.tombstone && e.erase(j) {
				e.root.quota.Drop(o.Result)
				e.conclude(j, o)
			}
		}
	}
}

// freezeQueue stops the head of the root's queue until unlock.
func (e *engine[T]) freezeQueue() {
	e.queue.SetGate(true)
	e.syncCounts()
}

// erase takes an accepted job out of the root's queue, which must be frozen, and reports
// whether it was there. It still counts as queued.
func (e *engine[T]) erase(j *Job[T]) bool {
	switch {
	case j.entry.Load() != nil || j.position < e.head:
		return false
	case j.position > e.head:
		e.queue.Replace(j.position, slot[T]{job: &e.tombstone})
		e.erased++
	default:
		reader := e.queue.NewReader()
		e.queue.Take(&reader)
		reader.Release()
		e.sampling.forgetBefore(e.head)
		e.head++
	}
	return true
}

// compact clears the tombstones away once they outnumber the tasks, so that memory follows what
// is queued. Those tasks become entries, at a cost that the cancellations have paid for.
func (e *engine[T]) compact() {
	if tasks := e.queued(); tasks == 0 || e.erased > max(tasks, minCompaction) {
		e.moveToEntries()
	}
}

func (e *engine[T]) moveToEntries() {
	e.drainQueue(func(position uint64, s slot[T]) {
		en := e.agedEntry(e.owner, s, queueAge(position))
		en.setSample(e.sampling.take(position))
		e.schedule(en, true)
	})
}

// drainQueue empties the queue into f. The tasks still count as queued.
func (e *engine[T]) drainQueue(f func(position uint64, s slot[T])) {
	e.seal()
	e.freezeQueue()
	e.queue.Drain(func(position uint64, s slot[T]) {
		if s.job != &e.tombstone {
			f(position, s)
		}
	})
	if e.head, e.erased, e.sampling.queued = e.tail, 0, nil; e.owner != e.root {
		e.updateOwner()
	}
}
