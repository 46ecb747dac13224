// Package otel exports the [workpool.Stats] of pools as OpenTelemetry metrics.
//
// Each series has the attribute "workpool.name". Pools are read when metrics are
// collected, so their tasks pay nothing. The metrics are listed in the repository's
// docs/metrics.md. Histograms of queue wait and run time need a [Producer].
//
// Traces need nothing from this package. The context of a function run by
// [workpool.Do], a [workpool.Group] or the like has the submitter's span.
package otel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/workpool/workpool"
)

const scope = "github.com/workpool/workpool/metrics/otel"

// An Observer reports a set of pools to a meter provider. Make one per provider,
// with [NewObserver], and add pools with [Register]. It is safe for concurrent use,
// and lasts as long as the provider.
type Observer struct {
	instruments *instruments

	mu    sync.Mutex
	pools map[string]*source

	// removed are the pools that were in the last collection and have gone since. A reader with delta
	// temporality subtracts that collection from the next, so one that takes such a name counts on from there.
	removed map[string]*source
}

// NewObserver returns an Observer with no pools. A nil provider means the global one.
func NewObserver(provider metric.MeterProvider) (*Observer, error) {
	if provider == nil {
		provider = global.GetMeterProvider()
	}
	meter := provider.Meter(scope)
	b := &builder{meter: meter}
	o := &Observer{instruments: newInstruments(b), pools: make(map[string]*source), removed: make(map[string]*source)}
	if b.err != nil {
		return nil, fmt.Errorf("workpool/otel: %w", b.err)
	}
	if _, err := meter.RegisterCallback(o.observe, b.made...); err != nil {
		return nil, fmt.Errorf("workpool/otel: %w", err)
	}
	return o, nil
}

// Register reports pool through observer until remove is called. Closing the pool
// does not remove it, so that its last counts can be collected. Remove is never nil,
// and may be called more than once.
//
// The pool needs a name, from [workpool.WithName], that no other in observer has.
// Bytes in it that are not UTF-8 become U+FFFD. If it takes the name of a pool that has
// been removed since the last collection, the counters go on from that one's.
//
// A child pool's tasks count in its parent's series too.
func Register[T any](observer *Observer, pool *workpool.Of[T]) (remove func(), err error) {
	remove = func() {}
	switch {
	case observer == nil || observer.instruments == nil:
		return remove, errors.New("workpool/otel: observer is not from NewObserver")
	case pool == nil:
		return remove, errors.New("workpool/otel: pool is nil")
	case pool.Name() == "":
		return remove, errors.New("workpool/otel: pool has no name; give it one with WithName")
	}

	name := strings.ToValidUTF8(pool.Name(), "\uFFFD") // OTLP refuses anything else
	observer.mu.Lock()
	defer observer.mu.Unlock()
	if _, taken := observer.pools[name]; taken {
		return remove, fmt.Errorf("workpool/otel: there is already a pool named %q (a child pool has its parent's name unless given one)", name)
	}
	s := &source{stats: pool.Stats, histograms: pool.Histograms, since: time.Now(), pool: pool}
	if old := observer.removed[name]; old != nil {
		s.replace(old)
		delete(observer.removed, name)
	}
	observer.pools[name] = s
	// A second delete would remove whichever pool had taken the name since.
	return sync.OnceFunc(func() {
		observer.mu.Lock()
		defer observer.mu.Unlock()
		delete(observer.pools, name)
		if s.reported {
			observer.removed[name] = s
		}
	}), nil
}

func (o *Observer) registered() map[string]*source {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.pools)
}

func (o *Observer) observe(_ context.Context, to metric.Observer) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.removed)
	for name, pool := range o.pools {
		o.instruments.observe(to, name, pool.collect())
	}
	return nil
}
