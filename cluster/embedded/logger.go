package embedded

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// A logger passes on what an operator needs of the server's log. It is also the
// only way to learn why a server did not start.
type logger struct {
	to    *slog.Logger
	fatal atomic.Pointer[error] // the first
}

func (*logger) Tracef(string, ...any)  {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Noticef(string, ...any) {}

func (l *logger) Warnf(format string, args ...any) {
	l.to.Warn("workpool: embedded server", "message", fmt.Sprintf(format, args...))
}

func (l *logger) Errorf(format string, args ...any) {
	l.to.Error("workpool: embedded server", "message", fmt.Sprintf(format, args...))
}

func (l *logger) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.fatal.CompareAndSwap(nil, &err)
	l.Errorf(format, args...)
}
