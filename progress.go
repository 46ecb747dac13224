package workpool

import (
	"fmt"
	"time"
)

const minReportInterval = 20 * time.Millisecond

// A Report is a pool's progress; see [WithReport].
type Report struct {
	Stats Stats
	Rate  float64 // tasks completed per second since the last report
}

// WithReport calls fn at an interval of at least 20 ms while the pool has tasks, and
// once more after the last has ended. If fn is nil, reports go to the pool's logger at
// info level. Calls do not overlap, and [Of.Shutdown] waits for the last, so fn must
// not wait for it.
func WithReport(interval time.Duration, fn func(Report)) Option {
	return Option{"WithReport", forRoot, func(c *config) error {
		if interval < minReportInterval {
			return fmt.Errorf("workpool: report interval is %v, want at least %v", interval, minReportInterval)
		}
		c.reportEvery, c.onReport = interval, fn
		return nil
	}}
}

// progress is the sampler behind WithReport.
type progress[T any] struct {
	engine   *engine[T]
	interval time.Duration
	fn       func(Report)

	last  Stats
	since time.Duration
}

func (p *progress[T]) resume() time.Duration {
	p.since = p.engine.now()
	return p.interval
}

func (p *progress[T]) sample() func() {
	e := p.engine
	r, now := Report{Stats: e.stats(e.root)}, e.now()
	if now > p.since {
		r.Rate = float64(r.Stats.Completed-p.last.Completed) / (now - p.since).Seconds()
	}
	p.last, p.since = r.Stats, now
	if p.fn != nil {
		return func() { p.fn(r) }
	}
	return func() {
		e.root.pool.log().Info("workpool: progress", "limit", r.Stats.Limit, "running", r.Stats.Running,
			"queued", r.Stats.Queued, "done", r.Stats.Completed, "rate", r.Rate)
	}
}

func (p *progress[T]) next() (time.Duration, bool) {
	r := p.engine.root
	news := r.completed != p.last.Completed || r.dropped != p.last.Dropped
	return p.since + p.interval - p.engine.now(), r.held() > 0 || news
}
