package cluster

import "context"

// dock admits one suspect at a time. It is the process's rather than a worker's,
// as a crash is: the good tasks of other queues become suspects along with the one
// that causes it, and must not be convicted with it.
var dock = make(chan struct{}, 1)

// isolate makes the caller's task the only one that this worker runs. It gives back
// the tasks that wait, and waits for those that run. It returns nil if another
// task has asked first, or ctx ends; and otherwise the function that undoes it.
func (in *intake) isolate(ctx context.Context) (undo func()) {
	alone := in.seclude()
	if alone == nil {
		return nil
	}
	select {
	case <-alone:
		select {
		case dock <- struct{}{}:
			return func() { <-dock; in.rejoin() }
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	in.rejoin()
	return nil
}

func (in *intake) seclude() (alone <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.isolated || in.closed {
		return nil
	}
	in.isolated, in.alone = true, make(chan struct{})
	alone = in.alone
	in.releaseWaiting(len(in.waiting))
	in.signalAlone()
	return alone
}

func (in *intake) signalAlone() {
	if in.alone != nil && in.running == 1 {
		close(in.alone)
		in.alone = nil
	}
}

func (in *intake) rejoin() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.isolated, in.alone = false, nil
}
