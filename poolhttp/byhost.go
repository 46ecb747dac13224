package poolhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/list"
)

// An idle pool is kept for what its tuner has learned.
const (
	longestIdle   = 5 * time.Minute
	mostIdleHosts = 1024
)

// ByHost is [Transport] with a pool for each host, so that one that is slow or throttling holds up no
// other. It panics if newPool is nil.
//
// NewPool is called for a host's first request, and may be called for several hosts at once. The host is
// the URL's, in lower case, and has a port unless that is its scheme's default. An error fails that
// request, and the next calls newPool again. Return children of one pool to bound all hosts together, and
// keep their limits well below that pool's, since a slow host fills its own.
//
// The pools belong to the RoundTripper, so newPool must return a new one each time. A pool is closed when
// it has been idle for five minutes, when 1,024 others have become idle since, or by
// [http.Client.CloseIdleConnections]. So memory does not grow with the number of hosts visited.
func ByHost(base http.RoundTripper, newPool func(host string) (*workpool.Pool, error)) http.RoundTripper {
	if newPool == nil {
		panic("workpool/poolhttp: newPool is nil")
	}
	b := &byHost{newPool: newPool, hosts: make(map[string]*host), owners: make(map[*workpool.Pool]int)}
	b.transport = newTransport(base, b.permit)
	return b
}

type byHost struct {
	*transport
	newPool func(string) (*workpool.Pool, error)

	mu     sync.Mutex
	hosts  map[string]*host
	owners map[*workpool.Pool]int // so that a pool which hosts share all the same is not closed under one of them
	idle   list.List[host]        // the longest idle first
	timer  *time.Timer            // for the first of those, or nil
}

// A host is in use while it has requests. Otherwise it is idle, or if it has no pool, forgotten.
type host struct {
	name      string
	requests  int
	pool      *workpool.Pool // nil until it has been made
	making    chan struct{}  // while that is under way
	idleSince time.Time
	inIdle    list.Node[host]
}

func (b *byHost) permit(req *http.Request) (permit, error) {
	if req.URL == nil {
		return permit{}, errors.New("workpool/poolhttp: request has no URL")
	}
	h, granted := b.enter(hostOf(req.URL)), false
	defer func() {
		if !granted {
			b.leave(h)
		}
	}()
	pool, err := b.poolOf(req.Context(), h)
	if err != nil {
		return permit{}, err
	}
	p, err := acquire(inside.Open(pool), req)
	granted = err == nil
	done := p.done
	p.done = func(outcome error) {
		done(outcome)
		b.leave(h)
	}
	return p, err
}

func hostOf(u *url.URL) string {
	name := strings.ToLower(u.Host)
	if port := u.Port(); port == "" || port == "80" && u.Scheme == "http" || port == "443" && u.Scheme == "https" {
		return strings.TrimSuffix(name, ":"+port)
	}
	return name
}

func (b *byHost) enter(name string) *host {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.hosts[name]
	if h == nil {
		h = &host{name: strings.Clone(name)} // which may be part of a whole page
		b.hosts[h.name] = h
	} else if h.requests == 0 {
		b.idle.Remove(&h.inIdle)
	}
	h.requests++
	return h
}

func (b *byHost) leave(h *host) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h.requests--
	switch {
	case h.requests > 0:
	case h.pool == nil:
		delete(b.hosts, h.name)
	default:
		h.idleSince = time.Now()
		b.idle.PushBack(&h.inIdle, h)
		b.trimLocked(mostIdleHosts)
	}
}

// poolOf returns the pool of h. One request makes it, and the others wait.
func (b *byHost) poolOf(ctx context.Context, h *host) (*workpool.Pool, error) {
	for {
		b.mu.Lock()
		pool, making := h.pool, h.making
		if pool == nil && making == nil {
			h.making = make(chan struct{})
		}
		b.mu.Unlock()
		if pool != nil {
			return pool, nil
		}
		if making == nil {
			return b.makePool(h)
		}
		select {
		case <-making:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (b *byHost) makePool(h *host) (pool *workpool.Pool, err error) {
	defer func() { // after a panic too
		b.mu.Lock()
		defer b.mu.Unlock()
		close(h.making)
		h.pool, h.making = pool, nil
		if pool != nil {
			b.owners[pool]++
		}
	}()
	made, err := b.newPool(h.name)
	switch {
	case err != nil:
	case made == nil:
		err = errors.New("newPool returned nil")
	case made.Closed():
		err = fmt.Errorf("newPool must return a new pool each time: %w", workpool.ErrClosed)
	default:
		inside.Open(made).Engine.Alias(h.name)
		return made, nil
	}
	return nil, fmt.Errorf("workpool/poolhttp: no pool for %q: %w", h.name, err)
}

// trimLocked forgets the hosts that have long been idle, and others until at most keep are idle. It leaves a timer
// only if some are.
func (b *byHost) trimLocked(keep int) {
	for b.idle.Len() > keep || b.idle.Len() > 0 && time.Since(b.idle.Front().idleSince) >= longestIdle {
		b.forgetLocked(b.idle.Front())
	}
	switch {
	case b.idle.Len() > 0 && b.timer == nil:
		b.timer = time.AfterFunc(longestIdle-time.Since(b.idle.Front().idleSince), func() { b.trim(mostIdleHosts) })
	case b.idle.Len() == 0:
		b.stopTimerLocked()
	}
}

func (b *byHost) trim(keep int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopTimerLocked()
	b.trimLocked(keep)
}

func (b *byHost) stopTimerLocked() {
	if b.timer != nil {
		b.timer.Stop()
		b.timer = nil
	}
}

func (b *byHost) forgetLocked(h *host) {
	b.idle.Remove(&h.inIdle)
	delete(b.hosts, h.name)
	b.owners[h.pool]--
	if b.owners[h.pool] > 0 {
		return
	}
	delete(b.owners, h.pool)
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = h.pool.Shutdown(ended) // it does not wait for tasks that the program may have put there
}

// CloseIdleConnections closes the idle pools too.
func (b *byHost) CloseIdleConnections() {
	b.trim(0)
	b.transport.CloseIdleConnections()
}
