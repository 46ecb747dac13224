package task

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A subject is the context of a job, with the two ways to end it.
type subject struct {
	context.Context
	cancel, stop func()
}

// eachLink calls test in a bubble, for each way that a source can follow its base.
func eachLink(t *testing.T, test func(*testing.T, subject)) {
	for _, link := range []string{"own signal", "standard child", "weak link"} {
		t.Run(link, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				base, cancel := context.WithCancelCause(context.Background())
				defer cancel(nil)
				base, cancelTimer := context.WithTimeout(base, time.Hour)
				defer cancelTimer()

				var stop Signal
				signal, links := &stop, new(Links)
				defer links.Close()
				switch link {
				case "own signal":
					signal, links = &Signal{Parent: &stop}, nil
				case "weak link":
					links.Close()
				}
				var scope Scope
				scope.source.Init(BaseOf(base), signal, links)
				j := new(Job)
				j.init(base, nil, &scope, nil)
				test(t, subject{j, func() { cancel(errCancelled) }, func() { stop.Stop(errStopped) }})
			})
		})
	}
}

// eachEnding is eachLink for each way to end a context, too.
func eachEnding(t *testing.T, test func(t *testing.T, ctx context.Context, end func(), cause error)) {
	t.Run("cancel", func(t *testing.T) {
		eachLink(t, func(t *testing.T, s subject) { test(t, s.Context, s.cancel, errCancelled) })
	})
	t.Run("stop", func(t *testing.T) {
		eachLink(t, func(t *testing.T, s subject) { test(t, s.Context, s.stop, errStopped) })
	})
	t.Run("deadline", func(t *testing.T) {
		eachLink(t, func(t *testing.T, s subject) {
			test(t, s.Context, expire, context.DeadlineExceeded)
		})
	})
}

func wantEnded(ctx context.Context, t *testing.T, cause error) {
	t.Helper()
	want := context.Canceled
	if errors.Is(cause, context.DeadlineExceeded) {
		want = cause
	}
	if err := ctx.Err(); !errors.Is(err, want) {
		t.Errorf("Err is %v, want %v", err, want)
	}
	if !IsClosed(ctx.Done()) {
		t.Error("Done is open")
	}
	if got := context.Cause(ctx); !errors.Is(got, cause) {
		t.Errorf("the cause is %v, want %v", got, cause)
	}
}

func TestContextThatNobodyWatchedEnds(t *testing.T) {
	eachEnding(t, func(t *testing.T, ctx context.Context, end func(), cause error) {
		if ctx.Err() != nil || context.Cause(ctx) != nil {
			t.Fatal("it has ended too soon")
		}
		end()
		wantEnded(ctx, t, cause)
	})
}

func TestDoneClosesWithNobodyAskingForErr(t *testing.T) {
	eachEnding(t, func(t *testing.T, ctx context.Context, end func(), cause error) {
		done := ctx.Done()
		if IsClosed(done) || ctx.Done() != done {
			t.Fatal("want one open channel")
		}
		end()
		<-done
		wantEnded(ctx, t, cause)
	})
}

func TestDoneDoesNotLagBehindErr(t *testing.T) {
	eachEnding(t, func(t *testing.T, ctx context.Context, end func(), cause error) {
		ctx.Done()
		end()
		wantEnded(ctx, t, cause)
	})
}

func TestDerivedContextsEndWithTheCause(t *testing.T) {
	eachEnding(t, func(t *testing.T, ctx context.Context, end func(), cause error) {
		sibling, cancelSibling := context.WithCancel(ctx)
		early, cancelEarly := context.WithCancel(ctx)
		defer cancelEarly()
		cancelSibling()
		if ctx.Err() != nil || early.Err() != nil {
			t.Fatal("a derived context has ended others")
		}
		end()
		synctest.Wait()
		late, cancelLate := context.WithCancel(ctx)
		defer cancelLate()
		wantEnded(early, t, cause)
		wantEnded(late, t, cause)
		wantEnded(sibling, t, context.Canceled)
	})
}

func TestAfterFuncRunsOnceUnlessItIsStopped(t *testing.T) {
	eachEnding(t, func(t *testing.T, ctx context.Context, end func(), _ error) {
		var calls atomic.Int32
		after := ctx.(*Job).AfterFunc
		stopEarly := after(func() { calls.Add(1) })
		stop := after(func() { t.Error("a function ran after it was stopped") })
		if !stop() || stop() {
			t.Error("want only the first stop to succeed")
		}
		end()
		synctest.Wait()
		stopLate := after(func() { calls.Add(1) })
		synctest.Wait()
		if calls.Load() != 2 || stopEarly() || stopLate() {
			t.Errorf("two functions ran %d times, or could be stopped afterwards", calls.Load())
		}
	})
}

func TestFirstEndingWins(t *testing.T) {
	for name, c := range map[string]struct {
		steps func(subject)
		cause error
	}{
		"cancel, unwatched": {func(s subject) { inTurn(s.cancel, s.stop) }, errCancelled},
		"cancel, watched":   {func(s subject) { inTurn(s.watch, s.cancel, s.stop) }, errCancelled},
		"stop, watched":     {func(s subject) { inTurn(s.watch, s.stop, s.cancel) }, errStopped},
		"stop, seen":        {func(s subject) { inTurn(s.stop, s.look, s.cancel) }, errStopped},
		"stop, by the time": {func(s subject) { inTurn(s.stop, expire) }, errStopped},
		"deadline":          {func(s subject) { inTurn(expire, s.stop) }, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			eachLink(t, func(t *testing.T, s subject) {
				c.steps(s)
				wantEnded(s, t, c.cause)
			})
		})
	}
}

func (s subject) watch() { s.Done() }
func (s subject) look()  { _ = s.Err() }

func expire() { time.Sleep(2 * time.Hour) }

func inTurn(steps ...func()) {
	for _, step := range steps {
		step()
	}
}

// A spy is a user's context that counts the calls of Err and Done.
type spy struct {
	context.Context
	calls int
}

func (s *spy) Err() error {
	s.calls++
	return s.Context.Err()
}

func (s *spy) Done() <-chan struct{} {
	s.calls++
	return s.Context.Done()
}

func TestOverRunsNoCodeOfAUsers(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	base := &spy{Context: ctx}
	s := newSource(base, new(Signal), nil)
	base.calls = 0
	before := s.Over()
	cancel()
	if after := s.Over(); before || !after || base.calls != 0 {
		t.Errorf("Over went from %v to %v, with %d calls of the base", before, after, base.calls)
	}
}

// A stream that sees its pool stop cancels itself, perhaps before the stop has reached its tasks.
func TestCancelKeepsACauseThatIsStillOnItsWay(t *testing.T) {
	var stop Signal
	var s Source
	s.Init(BaseOf(context.Background()), &Signal{Parent: &stop}, nil)
	stop.Listen(new(Listener), Func(func(context.Context) { s.Cancel(nil) }))
	inherited := s.open().std

	want := errors.New("stopped")
	stop.Cancel(want)
	if got := context.Cause(inherited); !errors.Is(got, want) {
		t.Errorf("the cause is %v, want %v", got, want)
	}
}
