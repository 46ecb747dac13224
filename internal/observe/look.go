package observe

import (
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/task"
	"github.com/workpool/workpool/internal/tune"
)

// A Reason says why queued work is not starting. The public package documents the words.
type Reason string

// The reasons.
const (
	ForLimit    Reason = "limit"
	ForPause    Reason = "pause"
	ForRate     Reason = "rate"
	ForCostRate Reason = "cost rate"
	ForBudget   Reason = "budget"
	ForPace     Reason = "pace"
	ForRetry    Reason = "retry"
	ForFactory  Reason = "factory"
	ForParent   Reason = "parent"
	ForChild    Reason = "child"
)

// A Window shows a pool, and does not keep it alive. Two are equal if they show the same one.
type Window interface {
	// Look returns nil if the pool has been collected.
	Look() *Look
}

// A Look is all that is known of a pool, at about one moment.
type Look struct {
	Epoch   time.Time
	Now     time.Duration
	Tree    *Branch // whose Above leads to the root
	History *History
	Holders []*Holder
	Streams []task.StreamState
}

// A Kind is what a node is to its user.
type Kind string

// The kinds.
const (
	KindPool  Kind = "pool"
	KindKey   Kind = "key"
	KindGroup Kind = "group"
)

// A Branch is a node, with the busiest of those below it.
type Branch struct {
	Snapshot
	Node    *admit.Node // of which only what never changes may be read
	Subject *Subject
	Kind    Kind
	Key     any // of a key

	Ceiling, QueueSize int
	Paused, Closed     bool
	Rated              bool        // it has a rate limit or a pace
	Pause              *Pause      // the oldest that is in force, if that was seen, or nil
	Tuned              tune.Reason // or empty

	NextCost      int64         // that its first queued task needs
	OldestWaiting time.Duration // or 0 if that is unknown
	RetryIn       time.Duration // for the task of its own that has been delayed longest,
	RetryAttempt  int           // or 0 if there is none

	Above  *Branch
	Below  []*Branch
	Others int // nodes just below it that are in use, and not among those
}

// A Pause is a call of that method.
type Pause struct {
	At      time.Duration
	Callers *Callers
}
