//go:build explore

package explore_test

import (
	"github.com/workpool/workpool"
	"github.com/workpool/workpool/verify/stepper"
)

// flood is enough tasks in a row to earn a key the queue, even if the first go through the inbox.
const flood = 8

// twoKeys checks that the tasks of each key run one at a time, and in order. Only one goroutine
// at a time may send to a key.
type twoKeys struct {
	*world
	keyed       *workpool.Keyed[int, func()]
	sent, ended [2]int
}

func (w *world) twoKeys() *twoKeys {
	w.open(2, 4*flood)
	keyed, err := workpool.NewKeyed[int](w.pool)
	w.check(err)
	return &twoKeys{world: w, keyed: keyed}
}

func (k *twoKeys) send(key, n int, body func()) {
	for range n {
		turn := k.sent[key]
		k.sent[key]++
		k.check(k.offer(func() {
			k.expect(k.ended[key] == turn, "task %d of key %d started when %d had ended", turn, key, k.ended[key])
			if stepper.Point(nil); body != nil {
				body()
			}
			k.ended[key]++
		}, func(task func()) error { return k.keyed.Submit(bg, key, task) }))
	}
}

// block returns once key runs a task that lasts until release.
func (k *twoKeys) block(key int) (release func()) {
	started, released := make(chan struct{}), make(chan struct{})
	k.send(key, 1, func() { close(started); <-released })
	<-started
	return func() { close(released) }
}

// newOwner has the queue pass to another key while a worker runs a task that it took from it.
// Then both keys contend for it.
func newOwner(w *world) {
	k := w.twoKeys()
	k.send(0, flood, nil)
	releaseOld := k.block(0)
	k.send(1, flood, nil)
	releaseNew := k.block(1)
	k.send(1, 2, nil)
	w.together(releaseOld, releaseNew, func() { k.send(0, flood, nil) })
}

// brokenStreak leaves some of the owner's tasks outside the queue, between those that are in it.
func brokenStreak(w *world) {
	k := w.twoKeys()
	release := k.block(0)
	k.send(0, flood, nil)
	k.send(1, 1, nil)
	k.send(0, flood, nil)
	release()
}
