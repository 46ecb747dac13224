//go:build explore

package explore_test

import (
	"sync"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster/dev/verify/stepper"
)

// trickle runs so many tasks, one at a time. A worker that has parked once may then nap.
func (w *world) trickle(tasks int) {
	for range tasks {
		done := make(chan struct{})
		w.check(w.submit(func() { close(done) }))
		<-done
		if w.choose(4) > 0 {
			stepper.Settle()
		}
	}
}

// napAndMeeting needs both workers for one push.
func napAndMeeting(w *world) {
	w.open(2, 16)
	w.trickle(2 + w.choose(6))
	var both, ended sync.WaitGroup
	both.Add(2)
	ended.Add(2)
	meet := func() {
		both.Done()
		both.Wait()
		ended.Done()
	}
	_, err := w.pool.SubmitAll(bg, []func(){meet, meet})
	w.check(err)
	ended.Wait()
}

func napAndWaiters(w *world) {
	w.open(1+w.choose(3), 16)
	w.trickle(2 + w.choose(4))
	w.together(func() { w.trickle(2) }, func() { w.trickle(2) }, func() {
		w.soon(func() { w.check(w.pool.Wait(bg)) })
	}, func() {
		w.soon(func() { w.check(workpool.Do(bg, w.pool, w.job)) })
	})
}

func napAndClosing(w *world) {
	w.open(2, 4)
	w.trickle(3)
	w.check(w.submit(nil))
	w.soon(func() { w.check(w.pool.Shutdown(bg)) })
}

// napAndRest has the pool's last worker retire on time, though nothing else takes the lock.
func napAndRest(w *world) {
	w.open(2, 16)
	w.trickle(1 + w.choose(4))
	stepper.Settle()
	stepper.Elapse(idleTimeout)
	stepper.Settle()
	s := w.pool.Stats()
	w.expect(s.Workers == 0, "after the idle timeout: %v", s)
}

// napAndWait has a Wait meet the pop that ends a nap, and the nap that follows.
func napAndWait(w *world) {
	w.open(2, 16)
	w.trickle(2)
	for range 4 {
		w.trickle(1)
		w.check(w.submit(nil))
		w.dawdle(8)
		w.check(w.pool.Wait(bg))
	}
}

// napAndRoom wants all the room, though the end of the last task has yet to be counted.
func napAndRoom(w *world) {
	w.open(2, w.queue)
	w.trickle(2 + w.choose(4))
	stepper.Settle()
	fillRoom(w)
}
