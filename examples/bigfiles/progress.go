package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/workpool/workpool"
)

// A progress writes a line for each of the pool's reports.
type progress struct {
	files int
	done  atomic.Int64

	mu  sync.Mutex
	out io.Writer
}

func (p *progress) show(r workpool.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintf(p.out, "%d of %d files; %d of %d MB in memory; %d tasks running, %d queued\n",
		p.done.Load(), p.files, r.Stats.Cost/megabyte, r.Stats.Budget/megabyte, r.Stats.Running, r.Stats.Queued)
}

func (p *progress) warn(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.out, "bigfiles:", err)
}
