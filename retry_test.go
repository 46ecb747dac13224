package workpool_test

import (
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/workpool/workpool"
)

func TestMarkedErrorsKeepTheirCause(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	for _, err := range []error{workpool.Permanent(cause), workpool.Throttled(cause, time.Second)} {
		var found *fs.PathError
		if !errors.Is(err, fs.ErrNotExist) || !errors.As(err, &found) || err.Error() != cause.Error() {
			t.Errorf("%#v hides its cause", err)
		}
	}
	if workpool.Permanent(nil) != nil || workpool.Throttled(nil, time.Second) != nil {
		t.Error("marking nil gave an error")
	}
}
