package pooldebug

import (
	"cmp"
	"time"

	"github.com/workpool/workpool/internal/observe"
)

// A point describes one second. The JSON has none for a second in which the pool was idle.
type point struct {
	Time    int64 `json:"time"`             // in Unix seconds
	Limit   int   `json:"limit"`            // the most that was seen
	Running int   `json:"running,omitzero"` // likewise
	Queued  int   `json:"queued,omitzero"`  // likewise, with those that wait for room

	Succeeded uint64 `json:"succeeded,omitzero"`
	Failed    uint64 `json:"failed,omitzero"`
	Shed      uint64 `json:"shed,omitzero"`

	Wait    seconds `json:"wait_seconds,omitzero"`
	Run     seconds `json:"run_seconds,omitzero"`
	Longest seconds `json:"longest_run_seconds,omitzero"`
}

func mean(m observe.Mean) seconds { return secondsOf(m.Sum / time.Duration(max(m.Count, 1))) }

func (p *pool) fillHistory() {
	p.History = []point{}
	for _, at := range p.look.History.Points {
		if p.look.Now-at.Second <= observe.HistorySpan+time.Second {
			p.History = append(p.History, point{
				Time: p.look.Epoch.Add(at.Second).Unix(), Limit: at.Limit, Running: at.Running, Queued: at.Queued,
				Succeeded: at.Succeeded, Failed: at.Failed, Shed: at.Shed,
				Wait: mean(at.Wait), Run: mean(at.Run), Longest: secondsOf(at.Longest),
			})
		}
	}
}

// sum returns one point for the seconds that start in [from, to). Its limit is 0 if the pool was idle throughout.
func (p *pool) sum(from, to time.Duration) (sum observe.Point) {
	for i := range p.look.History.Points {
		at := &p.look.History.Points[i]
		if at.Second < from || at.Second >= to {
			continue
		}
		sum.Limit, sum.Running, sum.Queued = max(sum.Limit, at.Limit), max(sum.Running, at.Running), max(sum.Queued, at.Queued)
		sum.Succeeded += at.Succeeded
		sum.Failed += at.Failed
		sum.Shed += at.Shed
		sum.Wait.Sum += at.Wait.Sum
		sum.Wait.Count += at.Wait.Count
		sum.Run.Sum += at.Run.Sum
		sum.Run.Count += at.Run.Count
		sum.Held, sum.Reason = sum.Held+at.Held, cmp.Or(at.Reason, sum.Reason)
		sum.Longest = max(sum.Longest, at.Longest)
	}
	return sum
}
