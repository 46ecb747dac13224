package observe

import "time"

// looksPerSlow is how often a Watcher looks in the time that counts as slow.
const looksPerSlow = 10

// A SlowWatch says what is slow for a pool, and whom to tell.
type SlowWatch struct {
	Age  time.Duration
	Log  *Log
	Tell func(*Holder)
}

// Spacing returns the longest time between two looks.
func (w *SlowWatch) Spacing() time.Duration { return w.Age / looksPerSlow }

func (w *SlowWatch) report(holders []*Holder) {
	AddStacks(holders)
	for _, h := range holders {
		if fault := w.Log.Catch.Isolate(func() { w.Tell(h) }); fault != nil {
			w.Log.Report(fault)
		}
	}
}
