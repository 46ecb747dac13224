package rate

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

type limiterFunc func(context.Context) error

func (f limiterFunc) Wait(ctx context.Context) error { return f(ctx) }

// Allow is not to be trusted.
func (limiterFunc) Allow() bool { return true }

func grant(context.Context) error { return nil }

func block(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func catch(value any, _ []byte) error { return fmt.Errorf("%v", value) }

func unexpected(t *testing.T) func(error) {
	return func(err error) { t.Errorf("reported: %v", err) }
}

func ask(throttle *Throttle, now time.Duration, report func(error)) {
	a := throttle.Begin(report)
	a.Wait(catch)
	a.End(now)
}

func at(now time.Duration) func() time.Duration { return func() time.Duration { return now } }

func TestEachStartUsesOneToken(t *testing.T) {
	throttle := New(limiterFunc(grant))
	ask(throttle, 0, unexpected(t))
	if throttle.LacksToken() {
		t.Error("a grant has left no token")
	}
	throttle.Use(at(0))
	if !throttle.LacksToken() {
		t.Error("a start has left its token")
	}
}

func TestTokensAreNotSavedUpWhileNothingIsQueued(t *testing.T) {
	throttle := New(limiterFunc(grant))
	throttle.AddToken()
	throttle.Asking(0, 0)
	if !throttle.LacksToken() {
		t.Error("a token is kept")
	}
}

func TestMoreAskAtOnceOnlyWhileTokensComeQuickly(t *testing.T) {
	for apart, want := range map[time.Duration]int{0: maxAsks, time.Second: 1} {
		throttle := New(limiterFunc(grant))
		for i := range 4 * maxAsks {
			ask(throttle, time.Duration(i+1)*apart, unexpected(t))
			throttle.Use(at(0))
		}
		asks := 0
		for ; !throttle.Asking(1000, 1000); asks++ {
			throttle.Begin(unexpected(t))
		}
		if asks != want {
			t.Errorf("with grants %v apart, %d ask at once, want %d", apart, asks, want)
		}
	}
}

func TestAnAskEndsQuietlyWhenTheQueueEmpties(t *testing.T) {
	throttle := New(limiterFunc(block))
	a := throttle.Begin(unexpected(t))
	throttle.Asking(0, 0)
	a.Wait(catch)
	a.End(0)
	if !throttle.LacksToken() {
		t.Error("a cancelled ask has left a token")
	}
}

func TestAFailingLimiterIsReportedAndAskedEverMoreSlowly(t *testing.T) {
	for name, limiter := range map[string]limiterFunc{
		"an error": func(context.Context) error { return errors.New("broken") },
		"a panic":  func(context.Context) error { panic("broken") },
	} {
		synctest.Test(t, func(t *testing.T) {
			throttle, reports := New(limiter), 0
			var last time.Duration
			for range 3 {
				start := time.Now()
				ask(throttle, 0, func(error) { reports++ })
				if time.Since(start) <= last {
					t.Errorf("%s: a delay of %v after one of %v", name, time.Since(start), last)
				}
				last = time.Since(start)
			}
			if reports != 3 || !throttle.LacksToken() {
				t.Errorf("%s: %d reports, lacks a token = %t", name, reports, throttle.LacksToken())
			}
		})
	}
}

func TestTryTakesOnlyATokenThatIsAtHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if !New(limiterFunc(grant)).Try(catch, unexpected(t)) {
			t.Error("a token at hand is refused")
		}
		if New(limiterFunc(block)).Try(catch, unexpected(t)) {
			t.Error("a limiter that blocks has given a token")
		}
	})
}

func TestTheAllowOfAnUnknownLimiterIsNotTrusted(t *testing.T) {
	if throttle := New(limiterFunc(grant)); throttle.Allower() != nil || throttle.LetsPop() {
		t.Error("a task may start with no call of Wait")
	}
}

func TestAPaceSpacesStartsAndSavesUpNoBurst(t *testing.T) {
	var throttle Throttle
	throttle.SetPace(10)
	throttle.Use(at(time.Hour))
	throttle.Use(at(time.Hour))
	want := time.Hour - paceSlack + 200*time.Millisecond
	if due, ok := throttle.Paced(); due != want || !ok {
		t.Errorf("the next start is due at %v, %t, want %v", due, ok, want)
	}
	if !throttle.SetPace(0) || !throttle.Idle() {
		t.Error("the pace is not lifted")
	}
}
