package observe

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/admit"
)

// The time between two looks is within these bounds. The timer outlasts the last task by as long.
const (
	minLookSpacing = time.Millisecond
	maxLookSpacing = time.Second
)

// A Watcher looks at the runs of one engine, with one timer; see run.go.
type Watcher struct {
	epoch time.Time
	free  *sync.Pool // of runs; apart, since the runtime lists it

	mu      sync.Mutex // taken after the engine's lock, and before that of a Run
	runs    []*Run
	spacing time.Duration
	timer   *time.Timer // nil unless there are runs
}

// Init readies w, whose times count from epoch.
func (w *Watcher) Init(epoch time.Time) {
	w.epoch, w.free, w.spacing = epoch, new(sync.Pool), maxLookSpacing
}

func (w *Watcher) now() time.Duration { return time.Since(w.epoch) }

// LookEvery has w look at least that often.
func (w *Watcher) LookEvery(spacing time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if spacing = max(spacing, minLookSpacing); spacing < w.spacing {
		w.spacing = spacing
		if w.timer != nil {
			w.timer.Reset(spacing)
		}
	}
}

// Begin returns a Run that has begun work, for a goroutine that has none of its own.
func (w *Watcher) Begin(work *Work) *Run {
	r, _ := w.free.Get().(*Run)
	if r == nil {
		r = new(Run)
	}
	r.Begin(work)
	return r
}

// End undoes Begin.
func (w *Watcher) End(r *Run) {
	r.End()
	w.free.Put(r)
}

func (w *Watcher) add(r *Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs = append(w.runs, r)
	if w.timer == nil {
		w.timer = time.AfterFunc(w.spacing, w.look)
	}
}

// Rest stops the timer, unless some run has work.
func (w *Watcher) Rest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sweepLocked(func(*Run) {})
}

// sweepLocked drops the runs that are idle, and calls f for the others, each under its mutex.
func (w *Watcher) sweepLocked(f func(*Run)) {
	w.runs = slices.DeleteFunc(w.runs, func(r *Run) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.clocks.Store(0)
		r.listed = r.work.Subject != nil
		if r.listed {
			f(r)
		}
		return !r.listed
	})
	if len(w.runs) == 0 && w.timer != nil {
		w.timer.Stop()
		w.runs, w.timer = nil, nil
	}
}

func (w *Watcher) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, next, found := w.now(), w.spacing, map[*SlowWatch][]*Holder{}
	w.sweepLocked(func(r *Run) {
		switch age, slow := r.ageLocked(now), r.work.Subject.Slow; {
		case slow == nil || r.reported:
		case age < slow.Age:
			next = min(next, slow.Age-age)
		default:
			r.reported = true
			found[slow] = append(found[slow], r.holderLocked(age))
		}
	})
	for slow, holders := range found {
		go slow.report(holders) // it may block, and must hold up nothing
	}
	if w.timer != nil {
		w.timer.Reset(max(next, minLookSpacing))
	}
}

// each calls f for each run that has work in n, under its mutex.
func (w *Watcher) each(n *admit.Node, f func(r *Run, age time.Duration)) {
	w.mu.Lock()
	runs := slices.Clone(w.runs)
	w.mu.Unlock()
	now := w.now()
	for _, r := range runs {
		r.mu.Lock()
		if r.work.Subject != nil && r.work.Node.Within(n) {
			f(r, r.ageLocked(now))
		}
		r.mu.Unlock()
	}
}

// Oldest returns the age of the oldest task of n.
func (w *Watcher) Oldest(n *admit.Node) (oldest time.Duration) {
	w.each(n, func(_ *Run, age time.Duration) { oldest = max(oldest, age) })
	return oldest
}

// Holders returns the tasks and permits that have begun in n, the oldest first.
func (w *Watcher) Holders(n *admit.Node) (holders []*Holder) {
	w.each(n, func(r *Run, age time.Duration) {
		holders = append(holders, r.holderLocked(age))
	})
	slices.SortStableFunc(holders, func(a, b *Holder) int { return cmp.Compare(b.Age, a.Age) })
	return holders
}
