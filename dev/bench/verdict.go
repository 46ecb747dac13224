package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A rival picks contenders; a target is held against the fastest of them.
type rival struct {
	name  string
	picks func(contender) bool
}

var (
	theSubject  = withRole("workpool", roleSubject)
	theChannel  = withRole("channel", roleChannel)
	theGo       = withRole("go", roleGo)
	theSubmit   = withRole("Submit", roleSubmit)
	bestLibrary = withRole("library", roleLibrary)
	bestBounded = rival{"best bounded", func(c contender) bool {
		return c.role != roleSubject && c.role != roleEarlier && c.bound != boundsNothing
	}}
)

func withRole(name string, r role) rival {
	return rival{name, func(c contender) bool { return c.role == r }}
}

func named(want contender) rival {
	return rival{want.name, func(c contender) bool { return c == want }}
}

// An outcome is ordered so that the verdict on several targets is the highest.
type outcome int

const (
	noTarget outcome = iota
	met
	unjudged // something that the target needs was left out of the run
	missed
)

func (o outcome) String() string {
	return [...]string{noTarget: "no target", met: "met", unjudged: "not judged", missed: "MISSED"}[o]
}

func metIf(ok bool) outcome {
	if ok {
		return met
	}
	return missed
}

// A target is something that workpool is to achieve on a row.
type target struct {
	want  string
	rival string // the rival's name, if the target has one
	judge func(res result, ours score) (got string, o outcome)
}

// against builds a target that compares workpool with a rival. Beating some of
// the libraries is not beating the best, so if the flags left out any that the
// rival picks, the target can be missed but not met.
func against(r rival, want string, holds func(ours, theirs score) bool) target {
	return target{want: want, rival: r.name, judge: func(res result, ours score) (string, outcome) {
		theirs, ok := res.fastest(r)
		if !ok {
			return absent, unjudged
		}
		got := fmt.Sprintf("%s %s", ratio(theirs.time/ours.time), theirs.name)
		if !holds(ours, theirs) {
			return got, missed
		}
		for _, e := range res.entrants {
			ran := slices.ContainsFunc(res.scores, func(s score) bool { return s.contender == e.contender })
			if r.picks(e.contender) && !ran {
				return got, unjudged
			}
		}
		return got, met
	}}
}

func faster(r rival, factor float64) target {
	return against(r, fmt.Sprintf("%g× %s", factor, r.name), func(ours, theirs score) bool {
		return theirs.time >= factor*ours.time
	})
}

const levelFactor = 1.1

// level holds if workpool is ahead, or behind by at most 10%.
func level(r rival) target {
	t := takesAtMost(levelFactor, r)
	t.want = "level with " + r.name
	return t
}

// takesAtMost holds workpool to a multiple of a rival's time.
func takesAtMost(factor float64, r rival) target {
	return against(r, fmt.Sprintf("at most %g× the time of %s", factor, r.name), func(ours, theirs score) bool {
		return ours.time <= factor*theirs.time
	})
}

// tailAtMost holds the 99th percentile of workpool's delays to a multiple of a rival's.
func tailAtMost(factor float64, r rival) target {
	return target{want: fmt.Sprintf("p99 at most %g× that of %s", factor, r.name), judge: func(res result, ours score) (string, outcome) {
		theirs, ok := res.fastest(r)
		if !ok {
			return absent, unjudged
		}
		return ratio(ours.p99 / theirs.p99), metIf(ours.p99 <= factor*theirs.p99)
	}}
}

// asRate makes t show the tasks a second of workpool and of its rival.
func asRate(t target, r rival) target {
	judge := t.judge
	t.judge = func(res result, ours score) (string, outcome) {
		got, o := judge(res, ours)
		if theirs, ok := res.fastest(r); ok {
			got += fmt.Sprintf(": %s against %s a second", number(1e9/ours.time), number(1e9/theirs.time))
		}
		return got, o
	}
	return t
}

func ahead(r rival) target {
	return against(r, "ahead of "+r.name, func(ours, theirs score) bool { return ours.time < theirs.time })
}

// costsAtMost holds a variant of workpool to a multiple of the plain pool's time.
func costsAtMost(variant contender, factor float64) target {
	return against(named(variant), fmt.Sprintf("%s at most %g× the time", variant.name, factor), func(plain, theirs score) bool {
		return theirs.time <= factor*plain.time
	})
}

// nearIdeal is for rows whose sleeps fix the least time possible. It holds for
// the row's own task count only.
func nearIdeal(ideal time.Duration, tolerance float64) target {
	want := fmt.Sprintf("within %g%% of %v", 100*tolerance, ideal)
	return target{want: want, judge: func(res result, ours score) (string, outcome) {
		total := ours.time * float64(ours.tasks)
		if ours.tasks != res.tasks {
			return duration(total), unjudged
		}
		got := fmt.Sprintf("%s, workers %.1f%% busy", duration(total), 100*float64(ideal)/total)
		return got, metIf(total <= float64(ideal)*(1+tolerance))
	}}
}

// allocSlack allows for what a pool allocates once, for its workers and queue.
const allocSlack = 0.01

func allocsAtMost(n float64) target {
	return target{want: fmt.Sprintf("at most %g allocs/task", n), judge: func(_ result, ours score) (string, outcome) {
		return fmt.Sprintf("%.3f", ours.allocs), metIf(ours.allocs < n+allocSlack)
	}}
}

// idleSlack is the share of a core allowed for the harness's own sleep and wake.
const idleSlack = 0.005

var usesNoCPU = target{want: fmt.Sprintf("under %g%% of a core", 100*idleSlack), judge: func(_ result, ours score) (string, outcome) {
	return percent(ours.cpu / ours.time), metIf(ours.cpu < idleSlack*ours.time)
}}

// keepsHeapFlat can be met at the row's own count of calls only.
var keepsHeapFlat = target{want: "heap grows by at most " + kibibytes(heapSlack), judge: func(res result, ours score) (string, outcome) {
	got := fmt.Sprintf("%s in %s calls", kibibytes(uint64(ours.kept)), count(ours.tasks))
	if ours.kept <= heapSlack && ours.tasks != res.tasks {
		return got, unjudged
	}
	return got, metIf(ours.kept <= heapSlack)
}}

// A finding is a target, judged.
type finding struct {
	topic, want, got string
	outcome          outcome
}

func (res result) findings() []finding {
	ours, ok := res.fastest(theSubject)
	found := make([]finding, len(res.targets))
	for i, t := range res.targets {
		found[i] = finding{res.name, t.want, absent, unjudged}
		if ok {
			found[i].got, found[i].outcome = t.judge(res, ours)
		}
	}
	return found
}

// verdict sums up a row, and names the targets that were missed.
func (res result) verdict() (outcome, string) {
	var worst outcome
	var misses []string
	for _, f := range res.findings() {
		worst = max(worst, f.outcome)
		if f.outcome == missed {
			misses = append(misses, f.want)
		}
	}
	if worst == missed {
		return worst, fmt.Sprintf("%v %s", worst, strings.Join(misses, ", "))
	}
	return worst, worst.String()
}

// flatness judges how the cost of an empty task grows with the limit.
func flatness(results []result) []finding {
	const low, high, most = 10, 1000, 1.2
	ours := map[string]float64{}
	for _, res := range results {
		if s, ok := res.fastest(theSubject); ok {
			ours[res.name] = s.time
		}
	}
	var found []finding
	for _, submitters := range submitterCounts {
		narrow, wide := ours[floodName("empty", submitters, low)], ours[floodName("empty", submitters, high)]
		if narrow > 0 && wide > 0 {
			found = append(found, finding{
				topic:   fmt.Sprintf("flat, submitters=%d", submitters),
				want:    fmt.Sprintf("limit %d at most %g× limit %d", high, most, low),
				got:     ratio(wide / narrow),
				outcome: metIf(wide <= most*narrow),
			})
		}
	}
	return found
}

// allocations judges workpool by the row on which it allocated most.
func allocations(results []result) []finding {
	var worst score
	var where string
	for _, res := range results {
		if s, ok := res.fastest(theSubject); ok && res.allocFree && (where == "" || s.allocs > worst.allocs) {
			worst, where = s, res.name
		}
	}
	if where == "" {
		return nil
	}
	return []finding{{
		topic:   "no allocation per task",
		want:    fmt.Sprintf("under %g allocs/task", allocSlack),
		got:     fmt.Sprintf("%.4f at worst (%s)", worst.allocs, where),
		outcome: metIf(worst.allocs < allocSlack),
	}}
}
