// Package observe watches pools: it logs, times, samples, finds slow tasks, reports and drives the tuner.
// The engine calls it, and it never takes the engine's lock.
package observe

import (
	"context"
	"log/slog"

	"github.com/workpool/workpool/internal/fault"
)

// A Log sends errors that have no waiter where the user asked. Its methods return whatever the
// user's handler or logger does.
type Log struct {
	Name    string
	Logger  *slog.Logger // nil follows slog.Default
	Handler func(error)  // nil logs them
	Catch   fault.Catcher
	Stack   func(error) []byte // of a panic, or nil for another error
}

// Report passes on an error.
func (l *Log) Report(err error) {
	if l.Handler == nil {
		l.logError(err)
	} else if fault := l.Catch.Isolate(func() { l.Handler(err) }); fault != nil {
		l.logError(err)
		l.logError(fault)
	}
}

func (l *Log) logError(err error) {
	// If the logger panics too, nobody is left to tell.
	_ = l.Catch.Isolate(func() {
		attrs := []any{"error", err}
		if stack := l.Stack(err); stack != nil {
			attrs = append(attrs, "stack", string(stack))
		}
		l.Named().Error("workpool: unhandled error", attrs...)
	})
}

// WantsDebug reports whether the logger takes debug logs.
func (l *Log) WantsDebug() (wants bool) {
	l.Catch.Guard(func() { wants = l.Base().Enabled(context.Background(), slog.LevelDebug) }, func(error) {})
	return wants
}

// Debug writes a debug log.
func (l *Log) Debug(msg string, attrs ...slog.Attr) {
	if fault := l.Catch.Isolate(func() { l.Named().LogAttrs(context.Background(), slog.LevelDebug, msg, attrs...) }); fault != nil {
		l.Report(fault)
	}
}

// Base returns the logger.
func (l *Log) Base() *slog.Logger {
	if l.Logger == nil {
		return slog.Default()
	}
	return l.Logger
}

// Named returns the logger, with the pool's name if it has one.
func (l *Log) Named() *slog.Logger {
	if l.Name == "" {
		return l.Base()
	}
	return l.Base().With("pool", l.Name)
}
