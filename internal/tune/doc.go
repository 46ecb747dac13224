// Package tune finds the fewest workers that give a pool its full throughput.
//
// A [Tuner] turns a sequence of [Sample] values into a sequence of [Decision]
// values. It has no clock, goroutine, lock or random source, so the same
// samples always give the same decisions, and it reads only counters that a
// pool keeps anyway, so it costs a task nothing.
//
// # The method
//
// Throughput, plotted against the number of running tasks, rises in proportion
// and then bends at a knee, sharply or gently, to go flat or to fall. The tuner
// wants to sit just past the knee. It can see one point of the curve at a time,
// through the noise of counting: a thousand completions give a rate to 3%, and
// the whole question is about differences of 5%. Completions are what is
// scarce, so the design is about wasting none.
//
// The tuner therefore keeps a belief (belief.go): a probability for each pair
// of a shape of curve and a place for its knee. It holds the limit at the
// belief's median, and leaves it for short probes above and below (probe.go).
// Each reading (meter.go) is compared with the few before it, and each
// hypothesis gains or loses by how well it predicted their ratio. Only ratios
// of nearby readings are used, so a backend that becomes slower throughout
// changes nothing. After each reading a little probability leaks back to all
// the other hypotheses, which is how a knee that moves is found again.
//
// The spread of the belief sets the pace. While it is wide, probes are long
// strides, readings are short, and the limit doubles or halves. As it narrows,
// probes shrink and readings lengthen, and a probe that cost throughput is paid
// for with a rest at the held limit. Only for the first seconds, the survey,
// are probes bold however sure the belief. Readings are sized in completions
// and in turnovers of the running tasks, so the method is the same for tasks of
// any length.
//
// Two conditions leave nothing to measure, and have rules of their own. Without
// a backlog, throughput is the arrival rate whatever the limit, so the limit
// stays, unless work waits on it and the belief has no objection to more. And
// when nothing succeeds (stall.go), the limit doubles if tasks are stuck, since
// they may be waiting for queued ones, and halves if they are failing. A
// fixed number of callers (loop.go) has no backlog under a high limit, but does
// have a curve, and is measured as if it had both.
//
// # Designs rejected
//
// Comparing latency with a baseline, as TCP Vegas and the gradient limiters do.
// It is quick, but needs the latency of an unloaded backend, which a pool with
// a standing backlog never sees. A baseline that is kept mistakes a backend
// that has slowed for one that is overloaded; one that is refreshed creeps up
// with the queue that it should prevent.
//
// Stepping up or down by whichever did better last time. Past a sharp knee the
// curve is flat, every comparison is a coin toss, and the limit wanders off.
//
// Moving a centre by the slope between two points around it. That converges,
// but its gain must be either high enough to follow a change or low enough to
// sit still, and on a gentle curve two close points differ by less than the
// noise. A belief carries its own error bar, and lets the wide probes of the
// first seconds go on counting.
//
// Fitting one formula, such as the universal scalability law. No smooth formula
// has the corner of a connection pool, which is the commonest case. The shapes
// here need only be right near the knee, as that is where the readings are.
//
// # Limits
//
// A tuner serves its own pool. Pools that share a saturated backend each gain
// by taking a larger share of its queue, and no reading tells that from a
// backend with more to give, so they may climb toward their ceilings together.
// A task that is slow looks like one that is stuck until it ends, so a new pool
// of very long tasks overshoots once. And failures count only as missing
// successes: a backend that rejects its excess will be offered some excess.
package tune
