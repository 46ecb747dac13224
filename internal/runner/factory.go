package runner

import (
	"time"

	"github.com/workpool/workpool/internal/retry"
)

// A FactoryLog is how the calls of a user's factory have gone. The engine's lock guards it.
type FactoryLog struct {
	Broken    error   // the failure that has ended the draining
	CloseErrs []error // for Shutdown

	alive   int                   // Handlers made and not yet closed
	backOff map[int]time.Duration // of the ids whose last call failed
}

// Made notes a Handler for id.
func (f *FactoryLog) Made(id int) {
	f.alive++
	f.Broken = nil
	delete(f.backOff, id)
}

// Gone notes the end of a Handler.
func (f *FactoryLog) Gone() { f.alive-- }

// Failed notes that the factory has failed for id, and returns how long that is to rest. If the pool is draining
// and no Handler is left to do that, the factory is broken, and nobody is to rest.
func (f *FactoryLog) Failed(id int, err error, draining bool) time.Duration {
	if draining && f.alive == 0 {
		f.Broken = err
		return 0
	}
	if f.backOff == nil {
		f.backOff = make(map[int]time.Duration)
	}
	f.backOff[id] = retry.NextBackOff(f.backOff[id])
	return f.backOff[id]
}
