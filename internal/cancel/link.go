package cancel

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// maxLinks bounds the contexts whose links are kept for another call.
const maxLinks = 2048

// A link closes a channel when a base context ends or a signal fires. It must do so for as long
// as anyone holds the channel, and only the garbage collector knows how long that is.
//
// A new link holds its channel. Most go when their base ends, a moment later, and one on a
// long-lived base serves every call that comes with it. A link that loses its place in [Links]
// holds its channel weakly, and leaves the base and the signal once that has been collected.
type link struct {
	links    *Links
	baseDone <-chan struct{}
	signal   *Signal
	listener Listener
	fired    Signal // for derived contexts

	mu      sync.Mutex
	strong  chan struct{}
	weak    weak.Pointer[byte]
	unwatch func() bool
}

// Links holds the latest link of each base context that is in use, between calls of
// Hold and Release.
type Links struct {
	mu      sync.Mutex
	holding bool
	byBase  map[<-chan struct{}]*channel
}

// channel returns a channel that is closed when s ends.
func (ls *Links) channel(s *Source) *channel {
	if c := ls.find(s); c != nil {
		return c
	}
	l := &link{links: ls, baseDone: s.baseDone, signal: s.signal, strong: make(chan struct{})}
	c := &channel{done: l.strong, link: l}
	if displaced := ls.add(c); displaced != nil {
		defer displaced.link.weaken()
	}
	if s.baseDone != nil {
		unwatch := context.AfterFunc(Bare(s.base), l.end)
		l.mu.Lock()
		l.unwatch = unwatch
		l.mu.Unlock()
	}
	if s.signal.Listen(&l.listener, l) != nil || IsClosed(s.baseDone) {
		l.end()
	}
	return c
}

func (ls *Links) find(s *Source) *channel {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if c := ls.byBase[s.baseDone]; c != nil && c.link.signal == s.signal {
		return c
	}
	return nil
}

// add keeps c, and returns the channel that it displaces, if any. That is c itself if its
// base never ends, or ls is not holding.
func (ls *Links) add(c *channel) (displaced *channel) {
	key := c.link.baseDone
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if key == nil || !ls.holding {
		return c
	}
	if ls.byBase == nil {
		ls.byBase = make(map[<-chan struct{}]*channel)
	}
	if displaced = ls.byBase[key]; displaced == nil && len(ls.byBase) >= maxLinks {
		for _, displaced = range ls.byBase {
			delete(ls.byBase, displaced.link.baseDone)
			break
		}
	}
	ls.byBase[key] = c
	return displaced
}

func (ls *Links) remove(l *link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if c := ls.byBase[l.baseDone]; c != nil && c.link == l {
		delete(ls.byBase, l.baseDone)
	}
}

// Hold lets ls keep links. Its caller promises a Release.
func (ls *Links) Hold() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.holding = true
}

// Release gives up every link, so that no base context keeps one longer than it is needed. It
// calls no method of any context.
func (ls *Links) Release() {
	ls.mu.Lock()
	held := ls.byBase
	ls.holding, ls.byBase = false, nil
	ls.mu.Unlock()
	for _, c := range held {
		c.link.weaken()
	}
}

// weaken leaves the channel to those who hold it. Packages weak and runtime want a pointer,
// which a channel is in all but type: hence unsafe. Watching the context instead would not do,
// since a goroutine that is blocked in <-ctx.Done() holds the channel alone.
func (l *link) weaken() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strong != nil {
		p := (*byte)(reflect.ValueOf(l.strong).UnsafePointer())
		l.strong, l.weak = nil, weak.Make(p)
		runtime.AddCleanup(p, (*link).leave, l)
	}
}

// close closes the channel, unless that has been done or it has been collected.
func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.weak.Value(); p != nil {
		l.strong = *(*chan struct{})(unsafe.Pointer(&p))
	}
	if l.strong != nil {
		close(l.strong)
	}
	l.strong, l.weak = nil, weak.Pointer[byte]{}
}

// leave takes l off its base and its signal.
func (l *link) leave() {
	l.signal.Forget(&l.listener)
	l.mu.Lock()
	unwatch := l.unwatch
	l.unwatch = nil
	l.mu.Unlock()
	if unwatch != nil {
		unwatch()
	}
}

func (l *link) end() {
	l.close()
	l.links.remove(l)
	l.leave()
	l.fired.Cancel(nil)
}

func (l *link) Fire(context.Context) { l.end() }
