package pooldebug

import (
	"cmp"
	"slices"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/observe"
)

// A branch is a pool, a key or a group with a limit. Its figures cover those below it.
type branch struct {
	Kind       observe.Kind   `json:"kind"`
	Name       string         `json:"name"`
	State      state          `json:"state"`
	WaitReason observe.Reason `json:"wait_reason,omitzero"`

	Running count `json:"running"`
	Limit   count `json:"limit"`
	Ceiling count `json:"ceiling,omitzero"` // if it is tuned
	Pace    rate  `json:"pace,omitzero"`
	Cost    count `json:"cost,omitzero"`
	Budget  count `json:"budget,omitzero"`

	Queued        count   `json:"queued"`
	QueueSize     *count  `json:"queue_size,omitzero"` // nil if it has no bound
	Retrying      count   `json:"retrying"`            // of the queued
	Waiting       count   `json:"waiting_for_room"`
	OldestWaiting seconds `json:"oldest_waiting_seconds,omitzero"`

	Completed count `json:"completed"`
	Failed    count `json:"failed"` // of those, with the ones that panicked
	Retried   count `json:"retried"`
	Shed      count `json:"shed"`

	Below  []*branch `json:"below,omitzero"`
	Others count     `json:"others_below,omitzero"` // that are in use

	Depth int `json:"-"`
}

func (p *pool) branchOf(b *observe.Branch, depth int) *branch {
	out := &branch{
		Kind: b.Kind, Name: p.nameOf(b), State: stateOf(b), WaitReason: b.Reason,
		Running: count(b.Running), Limit: count(b.Limit), Pace: rate(b.Pace), Cost: count(b.Cost.Int64()), Budget: count(b.Budget),
		Queued: count(b.Queued), Retrying: count(b.Delayed), Waiting: count(b.Waiting), OldestWaiting: secondsOf(b.OldestWaiting),
		Completed: count(b.Completed), Failed: count(b.Failed + b.Panicked), Retried: count(b.Retried), Shed: count(b.Rejected),
		Others: count(b.Others), Depth: depth,
	}
	if b.Tuned != "" {
		out.Ceiling = count(b.Ceiling)
	}
	if size := count(b.QueueSize); b.QueueSize != workpool.Unbounded {
		out.QueueSize = &size
	}
	// Child pools stay in the order in which they were made, so that they do not move about. Keys follow, the busiest first.
	slices.SortStableFunc(b.Below, func(x, y *observe.Branch) int {
		return cmp.Or(cmp.Compare(y.Kind, x.Kind), cmp.Compare(x.Subject.Serial, y.Subject.Serial))
	})
	for _, below := range b.Below {
		out.Below = append(out.Below, p.branchOf(below, depth+1))
	}
	return out
}

func (p *pool) nameOf(b *observe.Branch) string {
	switch b.Kind {
	case observe.KindKey:
		return shownKey(b.Key)
	case observe.KindGroup:
		return "with a limit"
	}
	return p.report.title(b.Subject)
}

// Share returns the percentage of its places that b uses.
func (b *branch) Share() int { return int(min(100*float64(b.Running)/float64(max(b.Limit, 1)), 100)) }

// Indent returns the depth of b, as far as the page's style goes.
func (b *branch) Indent() int { return min(b.Depth, 4) }

// IndentBelow is Indent for those below b.
func (b *branch) IndentBelow() int { return min(b.Depth+1, 4) }

func backlog(b *observe.Branch) int { return b.Queued + b.Waiting }

// descendants returns the branches below b, each before those below it.
func descendants(b *observe.Branch) (all []*observe.Branch) {
	for _, below := range b.Below {
		all = append(append(all, below), descendants(below)...)
	}
	return all
}
