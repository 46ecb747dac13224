package task

import (
	"context"
	"errors"
	"testing"
)

// A stream that sees its pool stop cancels itself, perhaps before the stop has reached its tasks.
func TestCancelKeepsACauseThatIsStillOnItsWay(t *testing.T) {
	var stop Signal
	var s Source
	s.Init(BaseOf(context.Background()), &Signal{Parent: &stop}, nil)
	stop.Listen(new(Listener), Func(func(context.Context) { s.Cancel(nil) }))
	inherited, _ := s.Inherit()

	want := errors.New("stopped")
	stop.Cancel(want)
	if got := context.Cause(inherited.Context); !errors.Is(got, want) {
		t.Errorf("the cause is %v, want %v", got, want)
	}
}
