package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/workpool/workpool/cluster"
)

// parseSchedule reads five fields, or a name such as @daily, in UTC unless it starts with
// CRON_TZ=. It refuses @every, which counts from each replica's own start.
func parseSchedule(spec string) (cron.Schedule, error) {
	if !strings.HasPrefix(spec, "CRON_TZ=") {
		spec = "CRON_TZ=UTC " + spec
	}
	if !strings.Contains(spec, " ") { // on which the library would panic
		return nil, fmt.Errorf("the schedule %q has only a time zone", spec)
	}
	schedule, err := cron.ParseStandard(spec)
	if _, relative := schedule.(cron.ConstantDelaySchedule); relative {
		return nil, errors.New("replicas cannot agree on @every; give the times, as in */5 * * * *")
	}
	return schedule, err
}

// keepSchedule is how several replicas keep one schedule, with no leader. Each submits a
// heartbeat at every tick until ctx ends. Its id is the tick's time, so only one is stored, as
// long as their clocks are within two minutes. A tick at which no replica runs is skipped.
func keepSchedule(ctx context.Context, q *cluster.Queue[hook], schedule cron.Schedule) {
	for tick := schedule.Next(time.Now()); !tick.IsZero(); tick = schedule.Next(later(tick, time.Now())) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(tick)):
		}
		at := tick.UTC().Format(time.RFC3339)
		beat := hook{Topic: "heartbeat", Body: fmt.Appendf(nil, `{"at":%q}`, at)}
		if _, _, err := q.Enqueue(ctx, beat, cluster.WithTaskID("heartbeat-"+at), jsonContent); err != nil && ctx.Err() == nil {
			slog.Warn("a heartbeat may be missing", "at", at, "error", err)
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
