// Package table is a hash table whose entries live inside their values.
//
// A key of a pool comes and goes with its tasks, under the pool's lock. With a map, that takes three hashes
// under the lock for each task. Here the caller hashes once, before it takes the
// lock. A map also never gives memory back.
package table

import (
	"hash/maphash"
	"sync"
)

// A Hasher hashes the keys of a Table.
type Hasher[K comparable] struct{ seed maphash.Seed }

// NewHasher returns a Hasher with a random seed.
func NewHasher[K comparable]() Hasher[K] { return Hasher[K]{maphash.MakeSeed()} }

// Hash returns the hash of key, which must be equal to itself.
func (h Hasher[K]) Hash(key K) uint64 { return maphash.Comparable(h.seed, key) }

// An Entry is a value's place in at most one Table.
type Entry[K comparable, V any] struct {
	hash  uint64
	next  *Entry[K, V]
	value *V
	key   K
}

// Linked reports whether e is in a table.
func (e *Entry[K, V]) Linked() bool { return e.value != nil }

// Key returns the key of e, which is in a table.
func (e *Entry[K, V]) Key() K { return e.key }

// Hash returns the hash that e was last added with.
func (e *Entry[K, V]) Hash() uint64 { return e.hash }

// A Table is empty as a zero value. It is not safe for concurrent use.
type Table[K comparable, V any] struct {
	buckets []*Entry[K, V] // none, or a power of two
	len     int

	// Values to reuse: a chain while the table is in use, and otherwise at the garbage collector's mercy.
	spare   *Entry[K, V]
	spares  int
	resting *sync.Pool
}

// maxSpares covers the default room of a pool.
const maxSpares = 2048

// Recycle keeps value, whose entry e is unlinked, for Spare.
func (t *Table[K, V]) Recycle(e *Entry[K, V], value *V) {
	if t.spares < maxSpares {
		e.next, e.value = t.spare, value
		t.spare = e
		t.spares++
	}
	if t.len > 0 {
		return
	}
	if t.resting == nil {
		t.resting = new(sync.Pool)
	}
	t.spare.hash = uint64(t.spares) // a spare has no other use for it
	t.resting.Put(t.spare)
	t.spare, t.spares = nil, 0
}

// Spare returns a value that was recycled, or nil.
func (t *Table[K, V]) Spare() (value *V) {
	if t.spare == nil && t.resting != nil {
		if e, ok := t.resting.Get().(*Entry[K, V]); ok {
			t.spare, t.spares = e, int(e.hash)
		}
	}
	e := t.spare
	if e == nil {
		return nil
	}
	value, t.spare = e.value, e.next
	e.value, e.next = nil, nil
	t.spares--
	return value
}

// keptBuckets is how many a Table keeps however empty it is, so that a flood does not rebuild it again and again.
const keptBuckets = 4096

func (t *Table[K, V]) bucket(hash uint64) **Entry[K, V] {
	return &t.buckets[hash&uint64(len(t.buckets)-1)]
}

// Get returns the value of key, or nil.
func (t *Table[K, V]) Get(key K, hash uint64) *V {
	if t.len == 0 {
		return nil
	}
	for e := *t.bucket(hash); e != nil; e = e.next {
		if e.hash == hash && e.key == key {
			return e.value
		}
	}
	return nil
}

// Add adds value under a key that t does not have, through its unlinked entry e.
func (t *Table[K, V]) Add(e *Entry[K, V], key K, hash uint64, value *V) {
	if 2*t.len >= len(t.buckets) {
		t.resize(max(2*len(t.buckets), 8))
	}
	e.key, e.hash, e.value = key, hash, value
	t.link(e)
	t.len++
}

func (t *Table[K, V]) link(e *Entry[K, V]) {
	first := t.bucket(e.hash)
	e.next, *first = *first, e
}

// Remove unlinks e, which must be in t.
func (t *Table[K, V]) Remove(e *Entry[K, V]) {
	at := t.bucket(e.hash)
	for *at != e {
		at = &(*at).next
	}
	*at = e.next
	*e = Entry[K, V]{hash: e.hash}
	t.len--
	if len(t.buckets) > keptBuckets && t.len < len(t.buckets)/16 {
		t.resize(len(t.buckets) / 2)
	}
}

func (t *Table[K, V]) resize(buckets int) {
	old := t.buckets
	t.buckets = make([]*Entry[K, V], buckets)
	for _, e := range old {
		for e != nil {
			next := e.next
			t.link(e)
			e = next
		}
	}
}
