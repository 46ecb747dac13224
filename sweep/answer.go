package sweep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/workpool/workpool/internal/words"
)

// An Answer is the conclusion of a sweep.
type Answer struct {
	Kind    Kind `json:"kind"`
	Workers int  `json:"workers,omitempty"` // the knee, if Kind is Knee

	// The knee is very likely from Low to High. They are set if Kind is Knee, and if it is Noise
	// after two rounds or more.
	Low  int `json:"low,omitempty"`
	High int `json:"high,omitempty"`

	// Quota is the target's rate limit in tasks a second, or 0 if the holds found none.
	Quota float64 `json:"quota,omitempty"`

	// Cap is the most tasks that the target takes at once before it throttles the rest, or 0 if the
	// holds found no such limit.
	Cap int `json:"cap,omitempty"`

	Sentence string `json:"sentence"` // for people; its wording may change
}

// A Kind says whether an answer names one size, or else why it does not.
type Kind string

// The kinds of answer.
const (
	Knee         Kind = "knee"        // the answer is Workers
	Noise        Kind = "noise"       // the figures cannot tell the sizes from Low to High apart
	OutOfRange   Kind = "range"       // the knee is not among the sizes tried
	MostlyFailed Kind = "errors"      // half of the tasks failed, or more
	OverGoal     Kind = "goal"        // no size met the latency goal
	Unsustained  Kind = "unsustained" // no size held under sustained load
	Incomplete   Kind = "incomplete"  // the sweep was cut short
)

// conclude finds the answer that the rounds give, and holds it.
func (s *sweeper) conclude(ctx context.Context) (Answer, error) {
	r := &s.result
	g := &holder{sweeper: s, sizes: r.candidates()}
	var answer Answer
	answer, g.estimate = r.fromRounds(s.ceiling())
	throttled := len(g.sizes) == 0 && r.Sizes[0].Throttled > 0
	if throttled { // a hold may yet name the quota
		g.size = r.Sizes[0]
	}
	if s.holdTime != 0 && (answer.Low > 0 || throttled) {
		if err := g.run(ctx); err != nil {
			return Answer{}, err
		}
		answer = g.revise(answer)
	}
	if n := g.cap(); n > 0 && answer.Low > 0 {
		answer.Cap = n
		answer.Sentence += fmt.Sprintf("; the target has a cap of %s at a time, and refuses the rest", words.Count(n, "task"))
	}
	if answer.Low > 0 {
		answer.Sentence = strings.Join(append([]string{answer.Sentence}, s.caveats(g.estimate)...), "; ") + "."
	}
	return answer, nil
}

// fromRounds returns the answer before any hold. If it has bounds, its sentence has no full stop yet.
func (r *Result) fromRounds(ceiling int) (Answer, estimate) {
	sizes := r.candidates()
	switch {
	case len(sizes) == 0 && !slices.ContainsFunc(r.Sizes, func(s Size) bool { return s.Succeeded > 0 }):
		return noAnswer(MostlyFailed, "no task succeeded at any size"), estimate{}
	case len(sizes) == 0:
		return mostlyFailed(r.Sizes[0]), estimate{}
	case fewestWithin(sizes, Tolerance).FailedShare() >= 0.5:
		return mostlyFailed(fewestWithin(sizes, Tolerance)), estimate{}
	case !slices.ContainsFunc(sizes, func(s Size) bool { return !s.missesGoal() }):
		least := slices.Min(each(sizes, func(s Size) float64 { return s.P99 + s.WaitP99 }))
		return noAnswer(OverGoal, "no size had a p99 under %s; the least was %s", latency(r.Plan.P99Goal), latency(least)), estimate{}
	case len(r.Sizes) == 1:
		return noAnswer(OutOfRange, "one size has nothing to be compared with; give several"), estimate{}
	case r.Plan.Rounds < 2:
		return noAnswer(Noise, "one round cannot tell a difference from noise; run more rounds"), estimate{}
	}

	e := r.estimate(sizes, ceiling)
	switch {
	case e.keepsUp: // more workers would find nothing to do
	case r.Plan.Tasks > 0 && e.size.Workers >= r.Plan.Tasks:
		return noAnswer(OutOfRange, "a round of %s is too small to show what more workers would do; give it more tasks", words.Count(r.Plan.Tasks, "task")), e
	case e.size.Workers == last(r.Sizes).Workers && !r.levelledOff():
		return noAnswer(OutOfRange, "throughput was still rising at %s, the most tried; allow more workers", label(e.size.Workers)), e
	}
	return r.answer(e), e
}

// answer puts an estimate into words. The sentence has no full stop yet, so that clauses can be added.
func (r *Result) answer(e estimate) Answer {
	if e.precise() {
		return Answer{Kind: Knee, Workers: e.size.Workers, Low: e.low, High: e.high, Sentence: r.recommend(e)}
	}
	return Answer{Kind: Noise, Low: e.low, High: e.high, Sentence: fmt.Sprintf(
		"Use %d to %d workers: rounds that vary by %s cannot tell them apart, and the likeliest is %d, with %s tasks/s",
		e.low, e.high, words.Percent(e.noise), e.size.Workers, words.Number(e.size.Throughput))}
}

func (r *Result) recommend(e estimate) string {
	use := "Use " + label(e.size.Workers)
	if e.keepsUp {
		return fmt.Sprintf("%s: the fewest that keep up with %s arrivals a second%s", use, words.Number(r.Plan.Rate), r.underGoal())
	}
	use += ": " + words.Number(e.size.Throughput) + " tasks/s"
	best := fastest(slices.DeleteFunc(r.candidates(), Size.missesGoal))
	if best.Workers == e.size.Workers {
		return use + ", the best measured" + r.underGoal()
	}
	return fmt.Sprintf("%s, %s of the best%s (%s at %d)",
		use, words.Percent(e.size.Throughput/best.Throughput), r.underGoal(), words.Number(best.Throughput), best.Workers)
}

func (r *Result) underGoal() string {
	if r.Plan.P99Goal == 0 {
		return ""
	}
	return " with p99 under " + latency(r.Plan.P99Goal)
}

// revise returns the answer in the light of the holds.
func (g *holder) revise(answer Answer) Answer {
	first := g.holds[0]
	good, bad := g.bracket()
	switch {
	case g.slowerAtAnySize() && 2*first.Sustained >= first.expected:
		answer.Sentence += fmt.Sprintf("; over %s the target slowed to %s tasks/s, and fewer workers are no cure",
			words.Seconds(first.Seconds), words.Number(first.Sustained))
		return answer
	case good == nil || g.slowerAtAnySize():
		return g.withdraw()
	}

	choice, quota := g.choice(), g.quota()
	if choice == first && quota == 0 && answer.Low > 0 {
		e := g.estimate
		if bad != nil {
			e.high = min(e.high, bad.Workers-1)
		}
		if !e.precise() && !e.keepsUp { // rounds vary where they draw on an allowance for bursts
			e.low = min(e.low, g.promising(first))
		}
		answer = g.result.answer(e)
		answer.Sentence += fmt.Sprintf("; that held for %s, at %s tasks/s", words.Seconds(g.result.Plan.HoldSeconds), words.Number(first.Throughput()))
		return answer
	}

	g.keepsUp = g.rate > 0 && !g.fellBehind(choice) && choice.Throughput() >= (1-2*Tolerance)*g.rate
	n := choice.Workers
	answer = Answer{Kind: Knee, Workers: n, Low: n, High: n, Quota: quota, Sentence: "Use " + label(n) + ":"}
	switch {
	case g.fallInDoubt():
		answer.Low, answer.High = min(n, g.low), g.high
	case !g.settled():
		answer.High = bad.Workers - 1
	}
	if answer.Low < answer.High {
		answer.Kind, answer.Workers = Noise, 0
		answer.Sentence = fmt.Sprintf("Use %d to %d workers: at %d,", answer.Low, answer.High, n)
	}
	answer.Sentence += fmt.Sprintf(" %s tasks/s held for %s%s", words.Number(choice.Throughput()), words.Seconds(g.result.Plan.HoldSeconds), g.result.underGoal())
	if quota > 0 {
		answer.Sentence += fmt.Sprintf(", within a quota of about %s tasks/s", words.Number(quota))
	}
	if first.Verdict != Held {
		answer.Sentence += fmt.Sprintf("; the rounds suggested %d, but %s", first.Workers, g.trouble(first))
	}
	if g.fallInDoubt() {
		answer.Sentence += fmt.Sprintf(", which may be noise, since rounds vary by %s", words.Percent(g.noise))
	}
	if size := g.result.size(n); len(size.WarmUps) == 0 {
		size.summarize([]Round{choice.Round})
		size.Latency = choice.Latency
	}
	return answer
}

func (g *holder) withdraw() Answer {
	if quota := g.quota(); quota > 0 {
		answer := noAnswer(Unsustained, "even one worker exceeds a quota of about %s tasks/s; limit the rate of tasks instead", words.Number(quota))
		answer.Quota = quota
		return answer
	}
	first, others := g.holds[0], ""
	if len(g.holds) > 1 {
		others = fmt.Sprintf(", and no size as far as %d did better", last(g.holds).Workers)
	}
	return noAnswer(Unsustained, "the rounds suggested %s, but %s%s", label(first.Workers), g.trouble(first), others)
}

// trouble says why a size did not hold.
func (g *holder) trouble(h *hold) string {
	const under = "under sustained load "
	switch h.Verdict {
	case Failed:
		return under + words.Percent(h.tail.FailedShare()) + " of their tasks failed"
	case Slowed:
		return fmt.Sprintf(under+"they fell from %s to %s tasks/s", words.Number(h.expected), words.Number(h.Sustained))
	case FellBehind:
		return under + "they fell behind the arrivals"
	}
	return under + words.Percent(float64(h.OverGoal)/float64(h.Succeeded)) + " of their tasks missed the goal"
}

// caveats are what a reader of any answer should also know.
func (s *sweeper) caveats(e estimate) (caveats []string) {
	r := &s.result
	if _, usual := healthy(r.Sizes); usual.FailedShare() > errorMargin/2 {
		caveats = append(caveats, words.Percent(usual.FailedShare())+" of tasks fail whatever the load")
	}
	if s.rate > 0 && !e.keepsUp {
		caveats = append(caveats, "no size kept up with "+words.Number(s.rate)+" arrivals a second")
	}
	if e.low > 1 && e.low == r.Sizes[0].Workers {
		caveats = append(caveats, "fewer were not tried, and may do as well")
	}
	if !e.precise() && e.high == last(r.Sizes).Workers && !r.levelledOff() {
		caveats = append(caveats, "more were not tried, and may do better")
	}
	if s.countsRows.Load() && !slices.ContainsFunc(r.Sizes, func(s Size) bool { return s.Rows > 0 }) {
		caveats = append(caveats, "no task read or wrote a row")
	}
	return caveats
}

func mostlyFailed(s Size) Answer {
	return noAnswer(MostlyFailed, "%s of the tasks failed at %s", words.Percent(s.FailedShare()), label(s.Workers))
}

func noAnswer(kind Kind, format string, args ...any) Answer {
	return Answer{Kind: kind, Sentence: "No answer: " + fmt.Sprintf(format, args...) + "."}
}

func label(workers int) string { return words.Count(workers, "worker") }

func latency(ms float64) string { return words.Seconds(ms / 1e3) }
