package sim

// A job is a call that is due to end at a reading of some clock.
type job struct {
	due float64
	call
}

// A heap keeps the job that is due first at index 0. The simulator spends most
// of its time here, and container/heap would allocate for every job.
type heap []job

func (h *heap) push(j job) {
	*h = append(*h, j)
	h.rise(len(*h)-1, j)
}

// pop sinks the gap at the root to a leaf and lets the last job rise from
// there, which takes half the comparisons of sinking the job itself.
func (h *heap) pop() job {
	n := len(*h) - 1
	first, last := (*h)[0], (*h)[n]
	a, i := *h, 0
	for c := 1; c < n; c = 2*i + 1 {
		right := 0 // in this form the compiler needs no branch
		if a[c+1].due < a[c].due {
			right = 1
		}
		a[i], i = a[c+right], c+right
	}
	h.rise(min(i, n), last)
	*h = a[:n]
	return first
}

// rise puts j in the gap at i, or above it.
func (h *heap) rise(i int, j job) {
	a := *h
	for i > 0 && j.due < a[(i-1)/2].due {
		a[i], i = a[(i-1)/2], (i-1)/2
	}
	a[i] = j
}

type fifo[T any] struct {
	items []T
	head  int
}

func (f *fifo[T]) len() int { return len(f.items) - f.head }
func (f *fifo[T]) front() T { return f.items[f.head] }
func (f *fifo[T]) back() T  { return f.items[len(f.items)-1] }
func (f *fifo[T]) push(v T) { f.items = append(f.items, v) }

func (f *fifo[T]) pop() T {
	v := f.front()
	if f.head++; f.head > f.len() {
		f.items, f.head = f.items[:copy(f.items, f.items[f.head:])], 0
	}
	return v
}
