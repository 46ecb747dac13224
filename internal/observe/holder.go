package observe

import (
	"fmt"
	"reflect"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
)

// A Holder is a task or a permit that has begun.
type Holder struct {
	Work
	Age   time.Duration
	Key   any    // or nil
	Stack []byte // see AddStacks

	Awaited task.Awaited // the last of its waits,
	Waits   int          // if it has any

	run *Run
	id  runID
}

func (r *Run) holderLocked(age time.Duration) *Holder {
	h := &Holder{Work: r.work, Age: age, Key: OwnerOf(r.work.Node).KeyValue(), run: r, id: r.seen}
	if h.Job != nil {
		h.Awaited, h.Waits = h.Job.Awaited()
	}
	return h
}

// OwnerOf returns that of n.
func OwnerOf(n *admit.Node) Owner { return n.Owner.(Owner) }

// goesOn reports whether h has yet to end.
func (h *Holder) goesOn() bool {
	h.run.mu.Lock()
	defer h.run.mu.Unlock()
	return h.run.work.Subject != nil && h.run.idLocked() == h.id
}

// Identity returns a comparable value that stands for h, in any look.
func (h *Holder) Identity() any {
	return struct {
		run *Run
		id  runID
	}{h.run, h.id}
}

// Source returns where a permit was taken, or the function of a task, if that is known.
func (h *Holder) Source() Source {
	if h.Callers != nil {
		return h.Callers.Site()
	}
	return SourceOf(h.Func)
}

// RequestText returns that of the request of h, if it has one.
func (h *Holder) RequestText() string {
	if h.Request == nil {
		return ""
	}
	return h.Request.Text
}

// LabelMap returns the pprof labels of h.
func (h *Holder) LabelMap() map[string]string {
	labels := make(map[string]string)
	pprof.ForLabels(h.Subject.Labeller.Or(h.Labels), func(key, value string) bool {
		labels[key] = value
		return true
	})
	return labels
}

// WaitingFor says what h is known to wait for, if anything. Name names a pool.
func (h *Holder) WaitingFor(name func(*Subject) string) string {
	a := h.Awaited
	switch {
	case h.Waits == 0 && h.Request != nil:
		return stages[h.Request.stage.Load()]
	case h.Waits == 0:
		return ""
	case a.Need == task.NeedYield:
		return "Yield to return, with no place meanwhile"
	}
	where := name(OwnerOf(a.Node).Subject())
	if a.Key != nil {
		where = "key " + strconv.Quote(KeyText(a.Key)) + " of " + where
	}
	if a.Need == task.NeedResponse {
		return a.Request + ", through " + where
	}
	return fmt.Sprintf(needs[a.Need], where)
}

var needs = [...]string{
	task.NeedPlace:  "a turn in %s",
	task.NeedRetry:  "a retry in %s",
	task.NeedCall:   "a call in %s",
	task.NeedFuture: "a future in %s",
	task.NeedBatch:  "a group or a stream in %s",
	task.NeedPool:   "the tasks of %s to end",
}

// Title returns what tells s from its parent, or "" for a root with no name.
func (s *Subject) Title() string {
	switch alias := s.Alias.Load(); {
	case s.Above == nil || s.Name != s.Above.Name:
		return s.Name
	case alias != nil:
		return *alias
	}
	return "child " + strconv.Itoa(s.Serial)
}

// Phrase names s in a sentence.
func (s *Subject) Phrase() string {
	if s.Title() == "" {
		return "an unnamed pool"
	}
	return "pool " + strconv.Quote(s.Title())
}

// KeyText returns a key as text with no secrets, or "" for nil. What a pointer leads to is not the key, and may be
// changing.
func KeyText(key any) string {
	v := reflect.ValueOf(key)
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.Pointer:
		return fmt.Sprintf("%T(%p)", key, key)
	}
	if copied := reflect.New(v.Type()); copied.Type().Implements(reflect.TypeFor[fmt.Stringer]()) { // as a url.URL's does
		copied.Elem().Set(v)
		key = copied.Interface()
	}
	return WithoutSecrets(fmt.Sprint(key))
}
