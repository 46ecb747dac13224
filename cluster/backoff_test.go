package cluster

import (
	"errors"
	"testing"
	"time"
)

func TestDefaultAttemptsLastAboutThreeDays(t *testing.T) {
	c, _ := newConfig(nil)
	var h history
	var total time.Duration
	for !h.Final {
		total += h.failed(outcome{err: errors.New("down")}, &c, time.Now())
	}
	if total < 66*time.Hour || total > 80*time.Hour {
		t.Errorf("%d attempts last %v", h.Failures, total)
	}
}

func TestTaskThatKillsWorkersIsGivenUpLongBeforeItsAttemptsEnd(t *testing.T) {
	var h history
	for !h.Final && h.Crashes < defaultAttempts {
		h.crashed()
	}
	if h.Crashes != suspectCrashes+maxBlame {
		t.Errorf("it was given up after %d crashes", h.Crashes)
	}
}

func TestThrottledTasksDoNotComeBackTogether(t *testing.T) {
	b, pauses := backoff{time.Second, time.Hour}, make(map[time.Duration]bool)
	for range 10 {
		pauses[b.atLeast(time.Minute)] = true
	}
	if len(pauses) < 2 {
		t.Errorf("the pauses are %v", pauses)
	}
}
