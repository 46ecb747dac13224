package workpool

import (
	"errors"
	"log/slog"
)

// A reporter sends errors that have no waiter where the user asked.
type reporter struct {
	name    string
	logger  *slog.Logger // nil follows slog.Default
	handler func(error)
}

// report returns whatever the handler does. Call it without the lock.
func (r *reporter) report(err error) {
	if r.handler == nil {
		r.logError(err)
	} else if pe := isolate(func() { r.handler(err) }); pe != nil {
		r.logError(err)
		r.logError(pe)
	}
}

func (r *reporter) logError(err error) {
	// If the logger panics too, nobody is left to tell.
	_ = isolate(func() {
		attrs := []any{"error", err}
		if pe := (*PanicError)(nil); errors.As(err, &pe) {
			attrs = append(attrs, "stack", string(pe.Stack))
		}
		r.log().Error("workpool: unhandled error", attrs...)
	})
}

func (r *reporter) baseLogger() *slog.Logger {
	if r.logger == nil {
		return slog.Default()
	}
	return r.logger
}

func (r *reporter) log() *slog.Logger {
	if r.name == "" {
		return r.baseLogger()
	}
	return r.baseLogger().With("pool", r.name)
}
