package cluster

import "sync"

// A latch is a flag that stays set, and can be waited for.
type latch struct {
	done chan struct{}
	set  func()
}

func newLatch() latch {
	done := make(chan struct{})
	return latch{done, sync.OnceFunc(func() { close(done) })}
}

func (l latch) isSet() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}
