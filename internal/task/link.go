package task

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/workpool/workpool/internal/brief"
)

// Links hands out the channels of sources whose signal may never fire.
//
// Most base contexts are a request's, and end in a moment. For those a standard child context is
// best: it ends with its parent at no cost, and so do the contexts derived from it. It cannot be
// taken off its parent, though, so a base gets one only once. That serves each call that comes with
// the base until it loses its place here, and from then on the base gets weak links (weak.go).
//
// All lose their places after a second, so a pool that is idle keeps none, and need not be closed.
type Links struct {
	mu     brief.Mutex
	closed bool
	timer  *time.Timer // pending while byBase has any
	byBase map[<-chan struct{}]*channel
	bases  []<-chan struct{} // its keys
	next   int               // of those, to look at
}

type keptLink struct {
	baseDone <-chan struct{}
	channel  *channel
}

const (
	looksPerAdd = 2
	maxLinks    = 2048
	linkLife    = time.Second
)

// burdened holds the address of the Done channel of each live base that has a child which no Links
// holds. It is global, since a base may outlive any number of pools.
var burdened sync.Map

// channel returns a channel that is closed when s ends.
func (ls *Links) channel(s *Source) *channel {
	baseDone := s.base.Done()
	if baseDone == nil {
		return newWeakChannel(s)
	}
	ls.mu.Lock()
	c, closed := ls.byBase[baseDone], ls.closed
	ls.mu.Unlock()
	if c != nil && c.signal == s.signal {
		return c
	}
	_, used := burdened.Load(addressOf(baseDone))
	if base := canceller(s.base.Context); base != nil && !closed && c == nil && !used {
		c = newChildChannel(base, s.signal)
	} else {
		c = newWeakChannel(s)
	}
	ls.add(baseDone, c)
	return c
}

// newChildChannel returns the channel of a standard child of base, which does not refer to base.
func newChildChannel(base context.Context, signal *Signal) *channel {
	c := &channel{signal: signal}
	c.parent.Context = base
	c.std, c.cancel = context.WithCancelCause(&c.parent)
	c.parent.Context, c.done = context.Background(), c.std.Done()
	if ended := signal.Listen(&c.listener, c); ended != nil {
		c.Fire(ended)
	}
	return c
}

// A severable context stands between a child and its parent, and can be made to forget the parent.
type severable struct{ context.Context }

// add keeps c for its base. It also looks at a few others, so that links go as fast as they come, and the lock is
// never held for long: every task that asks for Done takes it.
func (ls *Links) add(baseDone <-chan struct{}, c *channel) {
	var dropped [1 + looksPerAdd]keptLink
	ls.mu.Lock()
	if ls.closed {
		dropped[0] = keptLink{baseDone, c}
	} else {
		dropped[0] = ls.replaceLocked(baseDone, c)
		for i := range looksPerAdd {
			dropped[1+i] = ls.reviewLocked()
		}
	}
	ls.mu.Unlock()
	for _, l := range dropped {
		if l.channel != nil {
			l.channel.abandon(l.baseDone)
		}
	}
}

// replaceLocked makes c the link of its base, and returns the one before, if there was any.
func (ls *Links) replaceLocked(baseDone <-chan struct{}, c *channel) keptLink {
	if ls.byBase == nil {
		ls.byBase = make(map[<-chan struct{}]*channel)
		ls.timer = time.AfterFunc(linkLife, func() { ls.release(false) })
	}
	old := ls.byBase[baseDone]
	ls.byBase[baseDone] = c
	if old == nil {
		ls.bases = append(ls.bases, baseDone)
	}
	return keptLink{baseDone, old}
}

// reviewLocked looks at the next link in turn. It removes and returns that if its base has ended, or if there are
// too many.
func (ls *Links) reviewLocked() (dropped keptLink) {
	last := len(ls.bases) - 1
	if last <= 0 {
		return dropped
	}
	if ls.next >= last {
		ls.next = 0
	}
	baseDone := ls.bases[ls.next]
	if last >= maxLinks || IsClosed(baseDone) {
		dropped = keptLink{baseDone, ls.byBase[baseDone]}
		delete(ls.byBase, baseDone)
		ls.bases[ls.next], ls.bases[last] = ls.bases[last], nil
		ls.bases = ls.bases[:last]
	}
	ls.next++
	return dropped
}

// abandon sees to it that nothing is left of c when nobody needs it. A weak link does that itself.
func (c *channel) abandon(baseDone <-chan struct{}) {
	switch address := addressOf(baseDone); {
	case c.link != nil:
	case IsClosed(baseDone):
		c.signal.Forget(&c.listener)
	default:
		burdened.Store(address, nil)
		runtime.AddCleanup(pointerTo(baseDone), func(c *channel) {
			burdened.Delete(address)
			c.signal.Forget(&c.listener)
		}, c)
	}
}

// Close gives up every link, and has ls keep no more.
func (ls *Links) Close() { ls.release(true) }

func (ls *Links) release(closed bool) {
	ls.mu.Lock()
	byBase := ls.byBase
	if ls.timer != nil {
		ls.timer.Stop()
	}
	ls.closed = ls.closed || closed
	ls.byBase, ls.bases, ls.timer = nil, nil, nil
	ls.mu.Unlock()
	for baseDone, c := range byBase {
		c.abandon(baseDone)
	}
}
