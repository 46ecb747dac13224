package park

import (
	"runtime"
	"sync"
	"testing"
)

func TestMutexExcludes(t *testing.T) {
	const goroutines, turns = 8, 5000
	var (
		m     Mutex
		taken int
		all   sync.WaitGroup
	)
	for range goroutines {
		all.Go(func() {
			for i := range turns {
				m.LockOften()
				before := taken
				if i%100 == 0 {
					runtime.Gosched() // so that others use up their pauses, and sleep
				}
				taken = before + 1
				m.Unlock()
			}
		})
	}
	all.Wait()
	if taken != goroutines*turns {
		t.Errorf("%d turns were counted, want %d", taken, goroutines*turns)
	}
}

func TestPauseFollowsTheUseThatIsMadeOfIt(t *testing.T) {
	var m Mutex
	collide := func(turns int) {
		for range 20 {
			m.turns = turns
			m.standBack()
			m.Unlock()
		}
	}
	collide(1000)
	if got := m.pause.Load(); got != maxPause {
		t.Errorf("behind a busy holder the pause is %d, want %d", got, maxPause)
	}
	collide(0)
	if got := m.pause.Load(); got > minPause {
		t.Errorf("after chance collisions the pause is %d, want at most %d", got, minPause)
	}
}
