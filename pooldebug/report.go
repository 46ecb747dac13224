package pooldebug

import (
	"fmt"
	"strconv"
	"time"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/task"
)

// A report is all that the page shows, and is its JSON.
type report struct {
	Time   time.Time `json:"time"`
	Pools  []*pool   `json:"pools"`
	Gone   int       `json:"gone,omitzero"` // pools that have been collected
	Stacks bool      `json:"-"`

	roots map[*observe.Subject]string // the names of those that have none of their own
}

type pool struct {
	Name    string  `json:"name"`
	Parent  string  `json:"parent,omitzero"`
	Verdict verdict `json:"verdict"`
	Tree    *branch `json:"tree"`

	Holders      []*holder `json:"holders"`                // the oldest
	OtherHolders count     `json:"other_holders,omitzero"` // the number of the rest
	Kinds        []kind    `json:"holder_kinds,omitzero"`  // the commonest, if there are such others

	Streams   []stream   `json:"streams,omitzero"`
	History   []point    `json:"history"`
	Decisions []decision `json:"decisions,omitzero"`

	ID     string `json:"-"`
	look   *observe.Look
	report *report
}

func newReport(windows []observe.Window, stacks bool) *report {
	r := &report{Time: time.Now(), Pools: []*pool{}, Stacks: stacks, roots: make(map[*observe.Subject]string)}
	var oldest []*observe.Holder
	for i, w := range windows {
		look := w.Look()
		if look == nil {
			r.Gone++
			continue
		}
		if s := look.Tree.Subject; s.Title() == "" {
			r.roots[s] = "pool " + strconv.Itoa(i+1)
		}
		r.Pools = append(r.Pools, &pool{ID: "pool-" + strconv.Itoa(i+1), look: look, report: r})
		oldest = append(oldest, look.Holders[:min(len(look.Holders), mostHolders)]...)
	}
	if stacks {
		observe.AddStacks(oldest)
	}
	for _, p := range r.Pools {
		p.fill()
	}
	return r
}

// title returns what the page calls s.
func (r *report) title(s *observe.Subject) string {
	if name, ok := r.roots[s]; ok {
		return name
	}
	return shown(s.Title())
}

// phrase is title within a sentence.
func (r *report) phrase(s *observe.Subject) string {
	if name, ok := r.roots[s]; ok {
		return name
	}
	return shown(s.Phrase())
}

func (p *pool) fill() {
	top := p.look.Tree
	p.Name = p.report.title(top.Subject)
	if top.Above != nil {
		p.Parent = p.report.title(top.Above.Subject)
	}
	p.Tree = p.branchOf(top, 0)
	p.fillHolders()
	p.fillHistory()
	p.fillDecisions()
	for _, s := range p.look.Streams {
		p.Streams = append(p.Streams, p.streamOf(s))
	}
	p.Verdict = p.judge()
}

// A stream is a run of Map or its kin.
type stream struct {
	Func       string `json:"function"`
	At         string `json:"at,omitzero"`
	Window     count  `json:"window"`
	InFlight   count  `json:"in_flight"`
	Unfinished count  `json:"unfinished"`
	WaitingFor string `json:"waiting_for"`

	stall task.Stall
}

var stalls = [...]string{
	task.StallInput:  "its input",
	task.StallTasks:  "its tasks",
	task.StallWindow: "room in its window; see WithWindow",
	task.StallOrder:  "its oldest item, since results keep their order",
	task.StallLoop:   "the body of the loop over its results",
	task.StallStage:  "the next stage to take its results",
	task.StallBudget: "its earlier items to give back their costs",
}

func (p *pool) streamOf(s task.StreamState) stream {
	top := p.look.Tree
	if s.Stall == task.StallInput && (top.Waiting > 0 || s.Unfinished >= top.Limit) ||
		s.Stall == task.StallWindow && (backlog(top) > 0 || top.Running >= top.Limit) {
		s.Stall = task.StallTasks
	}
	name, at := shownSource(observe.SourceOf(s.Func))
	return stream{name, at, count(s.Window), count(s.InFlight), count(s.Unfinished), stalls[s.Stall], s.Stall}
}

// A decision is those of a tuner, for as long as they had one reason.
type decision struct {
	From       time.Time `json:"from"`
	To         time.Time `json:"to"`
	Pool       string    `json:"pool"`
	Reason     string    `json:"reason"`
	Meaning    string    `json:"meaning,omitzero"`
	Limit      count     `json:"limit"` // the last, as are the pace and the throughput
	Least      count     `json:"least_limit"`
	Most       count     `json:"most_limit"`
	Pace       rate      `json:"pace,omitzero"`
	Throughput rate      `json:"throughput"`
}

// fillDecisions puts the latest first.
func (p *pool) fillDecisions() {
	spells := p.look.History.Spells
	for i := len(spells) - 1; i >= 0; i-- {
		if s := &spells[i]; p.look.Now-s.To <= observe.HistorySpan {
			name := shown(s.Title)
			if s.Serial == p.look.Tree.Subject.Serial {
				name = p.Name
			}
			p.Decisions = append(p.Decisions, decision{
				From: p.look.Epoch.Add(s.From), To: p.look.Epoch.Add(s.To), Pool: name,
				Reason: string(s.Reason), Meaning: meanings[string(s.Reason)],
				Limit: count(s.Limit), Least: count(s.Least), Most: count(s.Most), Pace: rate(s.Pace), Throughput: rate(s.Throughput),
			})
		}
	}
}

// Limits returns the range of those of d.
func (d decision) Limits() string {
	if d.Least == d.Most {
		return d.Limit.String()
	}
	return fmt.Sprintf("%v–%v", d.Least, d.Most)
}

// Lasted returns for how long d did.
func (d decision) Lasted() seconds { return secondsOf(d.To.Sub(d.From)) }

// meanings are those of the tuner's reasons.
var meanings = map[string]string{
	"start":      "nothing has been measured yet",
	"search":     "it is looking for the best limit",
	"hold":       "it keeps near the best limit that it has found",
	"probe-up":   "it is trying whether more would do more",
	"probe-down": "it is trying whether fewer would do as much",
	"bounds":     "the floor or the ceiling has changed",
	"slack":      "no work waits, so there is nothing to learn",
	"demand":     "work waits at times",
	"stalled":    "no task ends",
	"failing":    "tasks time out, or all fail",
	"throttled":  "the backend refuses calls",
}
