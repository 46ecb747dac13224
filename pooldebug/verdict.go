package pooldebug

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/task"
	"github.com/workpool/workpool/internal/words"
)

const (
	recently   = 10 * time.Second // over which failures and shed calls are told
	stallAfter = 3 * time.Second  // with no task ending
	longHold   = time.Second
	often      = 0.2 // of the time
	mostNoted  = 2   // of other keys and pools, and of streams
)

// A verdict says in a line how a pool is doing, and in a few sentences what else a reader should know.
type verdict struct {
	State state    `json:"state"`
	Text  string   `json:"text"` // Lead, a colon and Detail
	Notes []string `json:"notes,omitzero"`

	Lead, Detail string `json:"-"`
	Tone         string `json:"-"`
}

// A state is a verdict in a word or two.
type state string

const (
	idle         state = "idle"
	working      state = "working"
	full         state = "full"
	paused       state = "paused"
	rateLimited  state = "rate-limited"
	costLimited  state = "rate-limited by cost"
	outOfBudget  state = "out of budget"
	paced        state = "paced"
	backingOff   state = "backing off"
	noWorkers    state = "short of workers"
	heldByParent state = "held back above"
	heldByChild  state = "held back below"
	starved      state = "held back by a stream"
	closing      state = "closing"
	closed       state = "closed"
)

var states = map[observe.Reason]state{
	observe.ForLimit: full, observe.ForPause: paused, observe.ForRate: rateLimited, observe.ForCostRate: costLimited,
	observe.ForBudget: outOfBudget, observe.ForPace: paced, observe.ForRetry: backingOff, observe.ForFactory: noWorkers,
	observe.ForParent: heldByParent, observe.ForChild: heldByChild,
}

func stateOf(b *observe.Branch) state {
	switch {
	case b.Paused:
		return paused
	case b.Reason != "":
		return states[b.Reason]
	case b.Closed && b.Unfinished() == 0 && (b.Above != nil || b.Workers == 0):
		return closed
	case b.Closed:
		return closing
	case b.Running >= b.Limit:
		return full
	case b.Unfinished() > 0:
		return working
	}
	return idle
}

// Tone returns the class that gives s its colour.
func (s state) Tone() string {
	switch s {
	case idle, closed:
		return "quiet"
	case working:
		return "good"
	}
	return "held"
}

// causeOf returns the branch, at, above or below b, that holds back the work of b.
func causeOf(b *observe.Branch) *observe.Branch {
	switch stateOf(b) {
	case heldByParent:
		for at := b.Above; at != nil; at = at.Above {
			if at.Paused {
				return at
			}
		}
		for at := b.Above; at != nil; at = at.Above {
			if at.Reason != observe.ForParent {
				return at
			}
		}
	case heldByChild:
		below := slices.DeleteFunc(slices.Clone(b.Below), func(b *observe.Branch) bool { return b.Reason == "" || b.Reason == observe.ForParent })
		if len(below) > 0 {
			return causeOf(slices.MaxFunc(below, func(x, y *observe.Branch) int { return cmp.Compare(backlog(x), backlog(y)) }))
		}
	}
	return b
}

func (p *pool) judge() verdict {
	top, recent := p.look.Tree, p.sum(p.look.Now-recently, p.look.Now+time.Second)
	cause, waiters := causeOf(top), top
	if top.Reason == observe.ForChild {
		waiters = cause
	}
	v := p.headline(cause, waiters)
	if recent.Shed > 0 {
		v.Tone = "held"
	}
	// A look may well fall in the one moment when a busy pool has no backlog.
	span := min(recently, p.look.Now-p.look.History.Since)
	samples := max(recent.Wait.Count, int64(span/observe.HistorySpacing))
	if share := float64(recent.Held) / float64(samples); (v.State == idle || v.State == working) && share >= often {
		v.Lead, v.Tone = fmt.Sprintf("%s, but %s for %s of the last %v", v.Lead, states[recent.Reason], words.Percent(share), secondsOf(span)), "held"
	}
	v.Text = v.Lead + ": " + v.Detail

	stall := p.stallNotes()
	if len(stall) > 0 && v.State != working {
		v.Tone = "bad"
	}
	held := p.holderNotes(waiters, &recent)
	if len(held) == 0 && waiters != top { // a task may hang in a key that is not the busiest
		held = p.holderNotes(top, &recent)
	}
	v.Notes = slices.Concat(p.controlNotes(cause), stall, tunerNotes(cause), held, p.streamNotes(), p.otherNotes(cause, waiters),
		p.failureNotes(v.State, &recent))
	if len(stall) == 0 { // or else the tasks that have ended say nothing of those that hang
		v.Notes = append(v.Notes, p.speedNotes(v.State, &recent)...)
	}
	return v
}

// headline says how cause holds back the work of waiters, if it does.
func (p *pool) headline(cause, waiters *observe.Branch) verdict {
	top, s := p.look.Tree, stateOf(cause)
	v := verdict{State: s, Lead: string(s), Detail: p.detail(cause, waiters)}
	switch {
	case top.Reason == observe.ForParent && top.Queued == 0 && (s == heldByChild || s == backingOff):
		v.State, v.Lead, v.Detail = full, p.mention(cause)+" has no room", "other work fills its queue, "+waiting(top)
	case cause != top:
		v.Lead = p.mention(cause) + " is " + v.Lead
	case backlog(top) == 0 && (s == idle || s == working) && slices.ContainsFunc(p.Streams, stream.holdsBack):
		v.State, v.Lead, v.Detail = starved, string(starved), places(top)
	}
	v.Tone = v.State.Tone()
	return v
}

// holdsBack reports whether s has input that it does not give its pool.
func (s stream) holdsBack() bool { return s.stall != task.StallTasks && s.stall != task.StallInput }

// mention names b in a sentence about p.
func (p *pool) mention(b *observe.Branch) string {
	var name string
	switch b.Kind {
	case observe.KindPool:
		return p.report.phrase(b.Subject)
	case observe.KindKey:
		name = "key " + strconv.Quote(p.nameOf(b))
	case observe.KindGroup:
		name = "a group with a limit"
	}
	if b.Subject != p.look.Tree.Subject {
		name += " of " + p.report.phrase(b.Subject)
	}
	return name
}

func places(b *observe.Branch) string {
	if b.Limit == 1 {
		return fmt.Sprintf("%v of 1 place", count(b.Running))
	}
	return fmt.Sprintf("%v of %v places", count(b.Running), count(b.Limit))
}

func waiting(b *observe.Branch) string {
	switch {
	case backlog(b) == 0:
		return "none waiting"
	case b.OldestWaiting == 0:
		return fmt.Sprintf("%v waiting", count(backlog(b)))
	}
	return fmt.Sprintf("%v waiting, the oldest for %v", count(backlog(b)), secondsOf(b.OldestWaiting))
}

// detail gives the figures of cause, which holds back the work of waiters.
func (p *pool) detail(cause, waiters *observe.Branch) string {
	figures := places(cause)
	switch stateOf(cause) {
	case idle, closed:
		return words.Count(int(cause.Completed), "task") + " done"
	case outOfBudget:
		figures = fmt.Sprintf("%v of %v in use, the next task needs %v", count(cause.Cost.Int64()), count(cause.Budget), count(cause.NextCost))
	case costLimited:
		figures = fmt.Sprintf("the next task needs %v", count(cause.NextCost))
	case paced:
		figures = fmt.Sprintf("the tuner allows %v starts a second", figure(cause.Pace))
	case noWorkers:
		figures = "the factory is slow or failing, or a worker is slow to close"
	case backingOff:
		figures = fmt.Sprintf("%s to retry", words.Count(cause.Delayed, "task"))
		for _, b := range append([]*observe.Branch{cause}, descendants(cause)...) {
			if b.RetryAttempt > 0 {
				figures += fmt.Sprintf(", one with attempt %d in %v", b.RetryAttempt, secondsOf(b.RetryIn))
				break
			}
		}
		if cause.Begun > 0 {
			figures += ", " + places(cause)
		}
		if backlog(waiters) == cause.Delayed {
			return figures
		}
	}
	return figures + ", " + waiting(waiters)
}

// controlNotes tell of what the program has done to the pool, or to cause.
func (p *pool) controlNotes(cause *observe.Branch) (notes []string) {
	if pause := cause.Pause; pause != nil {
		note := fmt.Sprintf("Pause was called %v ago", secondsOf(p.look.Now-pause.At))
		if name, at := shownSource(pause.Callers.Site()); name != "" {
			note += fmt.Sprintf(", by %s at %s", name, at)
		}
		notes = append(notes, note+".")
	}
	switch top := p.look.Tree; {
	case top.Closed && backlog(top) > 0:
		notes = append(notes, "It is closing, and takes no new tasks.")
	case stateOf(top) == closing && top.Unfinished() == 0:
		notes = append(notes, fmt.Sprintf("It waits for %s to close.", words.Count(top.Workers, "worker")))
	}
	return notes
}

func (p *pool) stallNotes() []string {
	quiet := p.look.Now - p.look.History.LastEnd
	unseen := p.look.Tree.Begun - len(p.look.Holders)
	old := unseen > 0 || len(p.look.Holders) > 0 && p.look.Holders[0].Age >= stallAfter
	if quiet < stallAfter || !old { // after a pause, say, none has had the time
		return nil
	}
	notes := []string{fmt.Sprintf("No task has ended for %v.", secondsOf(quiet))}
	if unseen > 0 {
		notes = append(notes, fmt.Sprintf("%s began before this page was mounted, so nothing more is known of them.", words.Count(unseen, "holder")))
	}
	return notes
}

// holderNotes tell of the holders in b, if they keep work waiting or one has been there for long.
func (p *pool) holderNotes(b *observe.Branch, recent *observe.Point) (notes []string) {
	holders := slices.DeleteFunc(slices.Clone(p.look.Holders), func(h *observe.Holder) bool { return !h.Node.Within(b.Node) })
	if len(holders) == 0 {
		return nil
	}
	oldest := holders[0]
	long := oldest.Age >= longHold && secondsOf(oldest.Age) >= 3*mean(recent.Run)
	if waits := commonest(holders, p.sortOfWait, 1); len(holders) > 1 && len(waits) > 0 && int(waits[0].Count) > len(holders)/2 && (long || stateOf(b) == full) {
		notes = append(notes, fmt.Sprintf("%v of %v holders wait for %s.", waits[0].Count, count(len(holders)), waits[0].What))
	}
	if !long {
		return notes
	}
	who := namer{}.name(oldest)
	if oldest.Key != nil {
		who += " under key " + strconv.Quote(shownKey(oldest.Key))
	}
	note := fmt.Sprintf("The oldest holder, %s, began %v ago", who, secondsOf(oldest.Age))
	if name, at := shownSource(oldest.Source()); oldest.Request != nil && at != "" {
		note += fmt.Sprintf(" in %s at %s", name, at)
	}
	if what := p.waitOf(oldest); what != "" && (len(notes) == 0 || what != p.sortOfWait(oldest)) {
		note += ", and waits for " + what
	}
	return append(notes, note+".")
}

// sortOfWait is what h waits for, without what would tell it from its like.
func (p *pool) sortOfWait(h *observe.Holder) string {
	like := *h
	like.Awaited.Key, like.Awaited.Request = nil, "a response"
	return like.WaitingFor(p.report.phrase)
}

func (p *pool) streamNotes() (notes []string) {
	for _, s := range p.Streams {
		if s.stall != task.StallTasks && len(notes) < mostNoted {
			notes = append(notes, fmt.Sprintf("The stream of %s waits for %s.", s.Func, s.WaitingFor))
		}
	}
	if top := p.look.Tree; len(p.Streams) > 0 && top.Budget > 0 {
		kept := top.Cost.Int64()
		for _, h := range p.look.Holders {
			kept -= h.Cost
		}
		if kept > top.Budget/2 {
			notes = append(notes, fmt.Sprintf("The results of streams keep %v of the budget of %v.", count(kept), count(top.Budget)))
		}
	}
	return notes
}

// otherNotes tell of what is held back in the pool, but not by cause.
func (p *pool) otherNotes(cause, waiters *observe.Branch) (notes []string) {
	top := p.look.Tree
	for _, b := range descendants(top) {
		own := b.Paused || holdsItself(b) && b.Reason != observe.ForFactory // which all of them share
		minor := stateOf(b) == full && 4*backlog(b) < backlog(top)
		if own && !minor && b != cause && len(notes) < mostNoted {
			notes = append(notes, fmt.Sprintf("Also, %s is %s: %s.", p.mention(b), stateOf(b), p.detail(b, b)))
		}
	}
	if backlog(waiters) < backlog(top) {
		notes = append(notes, fmt.Sprintf("In the whole pool: %s, %s.", places(top), waiting(top)))
	}
	return notes
}

// holdsItself reports whether work waits in b because of b.
func holdsItself(b *observe.Branch) bool {
	return b.Reason != "" && b.Reason != observe.ForParent && b.Reason != observe.ForChild
}

func (p *pool) failureNotes(s state, recent *observe.Point) (notes []string) {
	if recent.Shed > 0 {
		notes = append(notes, fmt.Sprintf("It has shed %s in the last %v.", words.Count(int(recent.Shed), "call"), secondsOf(recently)))
		if top := p.look.Tree; top.Rated && top.Pace == 0 && (s == idle || s == working) {
			notes = append(notes, "It has free places, and a rate limit.")
		}
	}
	if share := float64(recent.Failed) / float64(recent.Failed+recent.Succeeded); share >= 0.05 {
		notes = append(notes, fmt.Sprintf("%s of attempts have failed in the last %v.", words.Percent(share), secondsOf(recently)))
	}
	return notes
}

func (p *pool) speedNotes(s state, recent *observe.Point) (notes []string) {
	earlier := p.sum(p.look.Now-observe.HistorySpan, p.look.Now-recently)
	switch now, before := mean(recent.Run), mean(earlier.Run); {
	case now >= 2*before && before > 0 && now >= 1e-3:
		notes = append(notes, fmt.Sprintf("A task takes %v, up from %v.", now, before))
	case now > 0 && (s == full || s == outOfBudget):
		notes = append(notes, fmt.Sprintf("A task takes %v.", now))
	case s == rateLimited || s == costLimited:
		notes = append(notes, fmt.Sprintf("%s ended in the last %v.", words.Count(int(recent.Succeeded+recent.Failed), "task"), secondsOf(recently)))
	}
	return notes
}

func tunerNotes(b *observe.Branch) []string {
	if s := stateOf(b); b.Tuned == "" || s != paced && (s != full || b.Limit == b.Ceiling) {
		return nil
	}
	why := cmp.Or(meanings[string(b.Tuned)], string(b.Tuned))
	return []string{fmt.Sprintf("The tuner has set the limit to %v, of at most %v: %s.", count(b.Limit), count(b.Ceiling), why)}
}
