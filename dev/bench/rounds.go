package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"
)

// A series is the measurements of one configuration, one for each round.
type series struct {
	entrant
	row     row // the first that has this configuration
	tasks   int
	samples []sample
}

// A heat is the series of the rows that have one shape. They are measured back to back.
type heat struct {
	shape  string
	series []*series
}

// enter returns the series of e's configuration, which it adds if it is new.
func (h *heat) enter(r row, e entrant) *series {
	i := slices.IndexFunc(h.series, func(s *series) bool { return s.configuration() == e.configuration() })
	if i < 0 {
		i, h.series = len(h.series), append(h.series, &series{entrant: e, row: r})
	}
	return h.series[i]
}

// A schedule is what there is to measure for some rows.
type schedule []*heat

func (s *schedule) enter(r row, e entrant) *series {
	shape := cmp.Or(r.shape, r.name)
	i := slices.IndexFunc(*s, func(h *heat) bool { return h.shape == shape })
	if i < 0 {
		i, *s = len(*s), append(*s, &heat{shape: shape})
	}
	return (*s)[i].enter(r, e)
}

// pass calls do once for each series, in a new order that keeps each heat together.
func (s schedule) pass(do func(*series) error) error {
	for _, i := range rand.Perm(len(s)) {
		for _, j := range rand.Perm(len(s[i].series)) {
			one := s[i].series[j]
			if err := do(one); err != nil {
				return fmt.Errorf("%s: %s: %w", one.row.name, one.name, err)
			}
		}
	}
	return nil
}

// run measures every series once in each round. A machine's speed drifts from minute to
// minute, so a row whose rounds ran back to back would show its minute and not its cost.
func (s schedule) run(o options, progress io.Writer) error {
	start := time.Now()
	err := s.pass(func(one *series) (err error) {
		one.tasks, err = taskCount(one.entrant, one.row, o)
		return err
	})
	for round := 1; round <= o.rounds && err == nil; round++ {
		fmt.Fprintf(progress, "[%4.0fs] round %d of %d\n", time.Since(start).Seconds(), round, o.rounds)
		err = s.pass(func(one *series) error {
			got, err := measure(one.entrant, one.row.kind, one.tasks)
			one.samples = append(one.samples, got)
			return err
		})
	}
	return err
}

// measureRows returns a result for each of the chosen rows.
//
// The service rows go first. The runtime never frees a goroutine's record, and the many
// that a flood leaves behind change what a garbage collection costs.
func measureRows(o options, progress io.Writer) ([]result, error) {
	schedules := map[suite]*schedule{suiteService: {}, suiteGrowth: {}, suiteFlood: {}}
	entered := make([][]*series, len(o.rows))
	for i, r := range o.rows {
		for _, e := range o.entrants(r) {
			entered[i] = append(entered[i], schedules[r.kind.suite()].enter(r, e))
		}
	}

	for _, name := range []suite{suiteService, suiteGrowth, suiteFlood} {
		if todo := *schedules[name]; len(todo) > 0 {
			fmt.Fprintf(progress, "The %s rows\n", name)
			if err := todo.run(o, progress); err != nil {
				return nil, err
			}
		}
	}

	results := make([]result, len(o.rows))
	for i, r := range o.rows {
		results[i].row = r
		for j, e := range o.entrants(r) {
			s := entered[i][j]
			results[i].scores = append(results[i].scores, summarize(e.contender, s.tasks, s.samples))
		}
	}
	return results, nil
}
