package pooldebug

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/workpool/workpool/internal/observe"
)

const (
	mostHolders = 100
	mostKinds   = 5
	mostLabels  = 12
)

// A holder is a task or a permit that has begun.
type holder struct {
	ID         string            `json:"id"` // the same in each report
	Age        seconds           `json:"age_seconds"`
	Permit     bool              `json:"permit,omitzero"`
	Request    string            `json:"request,omitzero"`
	Func       string            `json:"function,omitzero"` // of a task, or that took a permit
	At         string            `json:"at,omitzero"`
	Pool       string            `json:"pool,omitzero"` // if that is a child
	Key        string            `json:"key,omitzero"`
	Cost       count             `json:"cost,omitzero"`
	Attempt    int               `json:"attempt"`
	Labels     map[string]string `json:"labels,omitempty"`
	WaitingFor string            `json:"waiting_for,omitzero"`
	OtherWaits count             `json:"other_waits,omitzero"` // on other goroutines
	Stack      string            `json:"stack,omitzero"`
}

// A kind is the holders that have one request or function.
type kind struct {
	What  string `json:"what"`
	Count count  `json:"count"`
}

var idSeed = sync.OnceValue(maphash.MakeSeed)

func (p *pool) fillHolders() {
	all := p.look.Holders
	p.Holders = []*holder{}
	for _, h := range all[:min(len(all), mostHolders)] {
		p.Holders = append(p.Holders, p.holderOf(h))
	}
	if p.OtherHolders = count(len(all) - len(p.Holders)); p.OtherHolders > 0 {
		p.Kinds = commonest(all, namer{}.name, mostKinds)
	}
}

func (p *pool) holderOf(h *observe.Holder) *holder {
	out := &holder{
		ID: strconv.FormatUint(maphash.Comparable(idSeed(), h.Identity()), 36), Age: secondsOf(h.Age), Permit: h.Callers != nil,
		Request: shown(h.RequestText()), Key: shownKey(h.Key), Cost: count(h.Cost), Attempt: h.Attempt,
		Labels: make(map[string]string), WaitingFor: p.waitOf(h), OtherWaits: count(max(h.Waits-1, 0)),
	}
	out.Func, out.At = shownSource(h.Source())
	if h.Subject != p.look.Tree.Subject {
		out.Pool = p.report.title(h.Subject)
	}
	labels := h.LabelMap()
	delete(labels, "workpool") // the pool's name
	for _, key := range slices.Sorted(maps.Keys(labels))[:min(len(labels), mostLabels)] {
		out.Labels[shown(key)] = shown(labels[key])
	}
	if h.Stack != nil {
		out.Stack = shownStack(h.Stack)
	}
	return out
}

// waitOf says what h waits for, if that is known.
func (p *pool) waitOf(h *observe.Holder) string {
	own := *h
	if h.Awaited.Key != nil {
		own.Awaited.Key = shownKey(h.Awaited.Key)
	}
	return own.WaitingFor(p.report.phrase)
}

// A namer says in a few words what holders are. It remembers where permits were taken, which is slow to work out.
type namer map[observe.Callers]string

func (n namer) name(h *observe.Holder) string {
	switch {
	case h.Request != nil:
		return shown(h.Request.Text)
	case h.Callers == nil:
		name, _ := shownSource(h.Source())
		return cmp.Or(name, "a task")
	case n[*h.Callers] == "":
		name, at := shownSource(h.Source())
		n[*h.Callers] = "a permit taken by " + cmp.Or(name, "unknown code") + " at " + cmp.Or(at, "an unknown line")
	}
	return n[*h.Callers]
}

// commonest counts holders by what, and returns up to most of the kinds. It leaves out the empty one.
func commonest(holders []*observe.Holder, what func(*observe.Holder) string, most int) (kinds []kind) {
	counts := make(map[string]count)
	for _, h := range holders {
		counts[what(h)]++
	}
	delete(counts, "")
	for what, n := range counts {
		kinds = append(kinds, kind{what, n})
	}
	slices.SortFunc(kinds, func(a, b kind) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.What, b.What)) })
	return kinds[:min(len(kinds), most)]
}

// AllHolders returns their number.
func (p *pool) AllHolders() count { return count(len(p.Holders)) + p.OtherHolders }
