package observe

import (
	"bytes"
	"fmt"
	"runtime"
	"time"

	"github.com/workpool/workpool/internal/engine"
)

// A SlowWatch is an [engine.SlowWatch] that adds the stack to each task.
type SlowWatch struct {
	Age  time.Duration
	Log  *Log
	Tell func(task engine.Slow, stack []byte)
}

// After implements [engine.SlowWatch].
func (w *SlowWatch) After() time.Duration { return w.Age }

// Goroutine implements [engine.SlowWatch].
func (w *SlowWatch) Goroutine() uint64 {
	var header [64]byte
	return goroutineOf(header[:runtime.Stack(header[:], false)])
}

// goroutineOf returns the number at the head of a stack, or 0.
func goroutineOf(stack []byte) (id uint64) {
	_, _ = fmt.Fscanf(bytes.NewReader(stack), "goroutine %d", &id)
	return id
}

// Report implements [engine.SlowWatch]. The runtime gives another goroutine's stack only among all
// of them, which stops the world, so that is done once for all tasks.
func (w *SlowWatch) Report(tasks []engine.Slow) {
	stacks := make(map[uint64][]byte)
	for _, task := range tasks {
		if task.Goroutine != 0 {
			stacks[task.Goroutine] = nil
		}
	}
	if len(stacks) > 0 {
		for stack := range bytes.SplitSeq(allStacks(), []byte("\n\n")) {
			id := goroutineOf(stack)
			if _, wanted := stacks[id]; wanted {
				stacks[id] = bytes.Clone(stack)
			}
		}
	}
	for _, task := range tasks {
		if fault := w.Log.Catch.Isolate(func() { w.Tell(task, stacks[task.Goroutine]) }); fault != nil {
			w.Log.Report(fault)
		}
	}
}

func allStacks() []byte {
	for size := 1024 * runtime.NumGoroutine(); ; size *= 2 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size {
			return buffer[:n]
		}
	}
}
