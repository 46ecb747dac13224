// Package prom exports the [workpool.Stats] of pools to Prometheus.
//
// Each series has the label "pool", the pool's name. Pools are read when they are
// scraped, so their tasks pay nothing. The metrics are listed in the repository's
// docs/metrics.md.
package prom

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/workpool/workpool"
)

// Register exports pool through registerer, such as [prometheus.DefaultRegisterer],
// until remove is called. Closing the pool does not remove it, so that its last
// counts can be scraped. Remove is never nil, and may be called more than once.
//
// The pool needs a name, from [workpool.WithName], that no other in registerer has.
// If the name is taken, the error wraps a [prometheus.AlreadyRegisteredError]. Bytes
// in it that are not UTF-8 become U+FFFD.
//
// A child pool's tasks count in its parent's series too.
func Register[T any](registerer prometheus.Registerer, pool *workpool.Of[T]) (remove func(), err error) {
	remove = func() {}
	switch {
	case registerer == nil:
		return remove, errors.New("workpool/prom: registerer is nil")
	case pool == nil:
		return remove, errors.New("workpool/prom: pool is nil")
	case pool.Name() == "":
		return remove, errors.New("workpool/prom: pool has no name; give it one with WithName")
	}

	name := strings.ToValidUTF8(pool.Name(), "\uFFFD")
	c := newCollector(name, pool.Stats, pool.Histograms)
	switch err := registerer.Register(c); {
	case errors.As(err, new(prometheus.AlreadyRegisteredError)):
		return remove, fmt.Errorf("workpool/prom: there is already a pool named %q (a child pool has its parent's name unless given one): %w", name, err)
	case err != nil:
		return remove, fmt.Errorf("workpool/prom: pool %q: %w", name, err)
	}
	// A registry knows a collector by its labels, so a second Unregister would remove
	// whichever pool had taken the name since.
	return sync.OnceFunc(func() { registerer.Unregister(c) }), nil
}
