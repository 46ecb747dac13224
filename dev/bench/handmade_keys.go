package main

import "sync"

// laneBuffer is how many tasks may wait under one key. With 1,000 keys, 2 and 128 are slower.
const laneBuffer = 16

// lanes gives each busy key a goroutine and a channel, and takes them away when the
// key has no more tasks. It limits neither the keys that run at once nor the tasks
// that wait in all, since a semaphore for either would only slow it.
type lanes struct {
	mu   sync.Mutex
	busy map[string]*lane
	free []*lane // so that a key that becomes busy need not allocate a channel

	goroutines sync.WaitGroup
}

// A lane is the queue of one busy key.
type lane struct {
	tasks chan func()

	// pending counts a task from before it is sent, so that the goroutine does not
	// leave while one is on its way. It is guarded by lanes.mu.
	pending int
}

func openGoPerKey(s setup, keys int) (pool, error) {
	tasks, names := s.closures(), keyNames(s, keys)
	ls := &lanes{busy: make(map[string]*lane, keys)}
	return pool{
		submit: func(id int) error {
			ls.submit(names[id], tasks[id])
			return nil
		},
		close: infallible(ls.goroutines.Wait),
	}, nil
}

// submit sends outside the lock, so that a full lane holds up no other key.
func (ls *lanes) submit(key string, task func()) {
	ls.mu.Lock()
	l, wasBusy := ls.busy[key]
	if !wasBusy {
		l = ls.idleLaneLocked()
		ls.busy[key] = l
	}
	l.pending++
	ls.mu.Unlock()

	if !wasBusy {
		ls.goroutines.Add(1)
		go ls.drain(key, l)
	}
	l.tasks <- task
}

func (ls *lanes) idleLaneLocked() *lane {
	if len(ls.free) == 0 {
		return &lane{tasks: make(chan func(), laneBuffer)}
	}
	l := ls.free[len(ls.free)-1]
	ls.free = ls.free[:len(ls.free)-1]
	return l
}

// drain runs a key's tasks until it has none. It takes the lock once for all the tasks
// that it knows to be pending, not once for each.
func (ls *lanes) drain(key string, l *lane) {
	defer ls.goroutines.Done()
	for n := 1; n > 0; n = ls.countOff(key, l, n) {
		for range n {
			task := <-l.tasks
			task()
		}
	}
}

// countOff returns how many tasks are pending now that done more have run. If none is,
// it frees the lane.
func (ls *lanes) countOff(key string, l *lane, done int) int {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.pending -= done
	if l.pending == 0 {
		delete(ls.busy, key)
		ls.free = append(ls.free, l)
	}
	return l.pending
}
