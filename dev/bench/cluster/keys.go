package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"text/tabwriter"

	"github.com/workpool/workpool/cluster"
)

const benchKeys = 1000

// A keying is a way to give tasks keys. The tasks of failing keys come on top of the others.
type keying struct {
	name           string
	keyed, failing bool
	healthyOnly    bool // it has just the keys that would not fail
}

// keys drains empty tasks with no keys, under 1,000, and with one of those in ten failing for good.
func keys(ctx context.Context, table *tabwriter.Writer) error {
	keyings := []keying{
		{name: "no keys"}, {name: "1,000 keys", keyed: true},
		{name: "900 keys", keyed: true, healthyOnly: true}, {name: "900 keys, beside 100 that fail", keyed: true, failing: true},
	}
	fmt.Fprintln(table, "servers\ttasks\tdrained/s (range)\tshare of the row above")
	return eachSite(func(s *site, tasks int) error {
		all, err := interleave(keyings, func(k keying) (float64, error) { return s.drainKeyed(ctx, k, tasks) })
		for i, got := range all {
			share := ""
			if i%2 == 1 {
				share = fmt.Sprintf("%.0f%%", 100*got.median()/all[i-1].median())
			}
			fmt.Fprintf(table, "%s\t%s\t%v\t%s\n", s.name, keyings[i].name, got, share)
		}
		return err
	})
}

func (s *site) drainKeyed(ctx context.Context, k keying, n int) (perSecond float64, err error) {
	opts := []cluster.Option{cluster.WithLogger(slog.New(slog.DiscardHandler))}
	if k.keyed {
		opts = append(opts, cluster.WithKey(func(t task) string { return strconv.Itoa(t.N % benchKeys) }))
	}
	q, err := cluster.Open[task](ctx, s.conn, "keys", opts...)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, q.Delete(ctx)) }()
	unhealthy := func(t task) bool { return t.N%10 == 0 }
	tasks, healthy := makeTasks(n), n
	if k.healthyOnly || k.failing {
		healthy = n * 9 / 10
	}
	if k.healthyOnly {
		tasks = slices.DeleteFunc(tasks, unhealthy)
	}
	if _, err := q.SubmitAll(ctx, tasks); err != nil {
		return 0, err
	}

	working, stop := context.WithCancel(ctx)
	defer stop()
	var runs atomic.Int64
	// Until Work returns, which is when the servers have recorded the end of every task.
	return rate(healthy, func() error {
		return work(working, q, throughputLimit, func(_ context.Context, t task) error {
			if k.failing && unhealthy(t) {
				return errors.New("it fails for good")
			}
			if runs.Add(1) == int64(healthy) {
				stop()
			}
			return nil
		})
	})
}
