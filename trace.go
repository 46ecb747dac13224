package workpool

import (
	"context"
	"log/slog"
	"runtime/pprof"
)

// checkDebug asks the logger whether it wants debug logs. Asking for each task would
// cost more than the task, so it is asked when the pool is made and a worker starts.
func (e *engine[T]) checkDebug() {
	r := &e.root.pool.reporter
	guard(func() {
		e.debug.Store(r.baseLogger().Enabled(context.Background(), slog.LevelDebug))
	}, func(*PanicError) {})
}

// logDebug writes a line about w for the pool p.
func (w *worker[T]) logDebug(p *poolState[T], msg string, attrs ...slog.Attr) {
	if !w.engine.debug.Load() {
		return
	}
	attrs = append(attrs, slog.Int("worker", w.id))
	if pe := isolate(func() { p.log().LogAttrs(context.Background(), slog.LevelDebug, msg, attrs...) }); pe != nil {
		p.report(pe)
	}
}

// noteStart and noteEnd time and log the task in hand, if it has a stamp.
func (w *worker[T]) noteStart() {
	s := &w.stamp
	if s.weight == 0 {
		return
	}
	if w.engine.debug.Load() {
		w.logDebug(w.lane.pool, "workpool: task started",
			slog.Uint64("task", s.serial), slog.Duration("waited", w.engine.now()-s.accepted))
	}
	s.started = w.engine.now()
}

func (w *worker[T]) noteEnd() {
	s := &w.stamp
	if s.weight == 0 {
		return
	}
	if s.ended = w.engine.now(); w.engine.debug.Load() {
		attrs := []slog.Attr{slog.Uint64("task", s.serial), slog.Duration("ran", s.ended-s.started)}
		if err := w.outcome.err; err != nil {
			attrs = append(attrs, slog.Any("error", err))
		}
		w.logDebug(w.lane.pool, "workpool: task ended", attrs...)
	}
}

// profileLabels returns a context with the pprof labels of a pool's workers. Even an
// empty set is applied, or they would keep those of whoever happened to start them.
func profileLabels(name string) context.Context {
	if name == "" {
		return context.Background()
	}
	return pprof.WithLabels(context.Background(), pprof.Labels("workpool", name))
}

// workFor labels the worker's goroutine as working for p.
func (w *worker[T]) workFor(p *poolState[T]) {
	if w.labels != p.labels {
		w.labels = p.labels
		pprof.SetGoroutineLabels(p.labels)
	}
}
