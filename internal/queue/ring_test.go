package queue

import (
	"math/rand/v2"
	"testing"
)

func TestRingsThatShareBuffersEachKeepTheirOrder(t *testing.T) {
	var (
		buffers        Buffers[int]
		rings          [3]Ring[int]
		pushed, popped [3]int
	)
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		i := random.IntN(len(rings))
		r := &rings[i]
		for range random.IntN(40) {
			pushed[i]++
			r.Push(pushed[i], &buffers)
		}
		for range min(random.IntN(50), r.Len()) {
			popped[i]++
			if *r.Front() != popped[i] {
				t.Fatalf("front = %d, want %d", *r.Front(), popped[i])
			}
			r.Pop(&buffers)
		}
		if r.Len() != pushed[i]-popped[i] {
			t.Fatalf("length = %d, want %d", r.Len(), pushed[i]-popped[i])
		}
	}
}

func fillAndEmpty(r *Ring[int64], b *Buffers[int64], values int) {
	for range values {
		r.Push(1, b)
	}
	for range values {
		r.Pop(b)
	}
}

func TestAnEmptiedRingKeepsLittleMemory(t *testing.T) {
	var (
		buffers Buffers[int64]
		r       Ring[int64]
	)
	fillAndEmpty(&r, &buffers, 100_000)
	if len(r.cells) > smallRing {
		t.Errorf("the ring keeps %d cells", len(r.cells))
	}
	for _, cells := range buffers.spare {
		if 8*len(cells) > maxBytes {
			t.Errorf("a buffer of %d cells is kept", len(cells))
		}
	}
}

func TestARingThatFillsAgainGetsItsBufferBack(t *testing.T) {
	var (
		buffers Buffers[int64]
		r       Ring[int64]
	)
	const smallOnes = 3 // of 1, 2 and 4 cells
	if allocs := testing.AllocsPerRun(10, func() { fillAndEmpty(&r, &buffers, 1000) }); allocs > smallOnes {
		t.Errorf("%v allocations for each filling", allocs)
	}
}
