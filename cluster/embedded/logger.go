package embedded

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// A logger passes on what an operator needs of the server's log. It is also the
// only way to learn why a server did not start, or that a write has failed.
type logger struct {
	to    *slog.Logger
	fatal atomic.Pointer[error] // the first

	writeErrors chan string // holds the first
}

func (*logger) Tracef(string, ...any)  {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Noticef(string, ...any) {}

func (l *logger) Warnf(format string, args ...any) {
	l.to.Warn("workpool: embedded server", "message", fmt.Sprintf(format, args...))
}

func (l *logger) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.to.Error("workpool: embedded server", "message", message)
	if strings.Contains(message, "ritical write error") || strings.Contains(message, "will be DISABLED") {
		select {
		case l.writeErrors <- message:
		default:
		}
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.fatal.CompareAndSwap(nil, &err)
	l.Errorf(format, args...)
}
