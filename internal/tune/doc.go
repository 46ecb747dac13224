// Package tune finds the fewest workers that give a pool its full throughput, and
// the pace that its backend will accept.
//
// A [Tuner] turns a sequence of [Sample] values into a sequence of [Decision]
// values. It has no goroutine, lock or random source, and is told the time, so the
// same samples always give the same decisions. It reads only counters that a pool
// keeps anyway, and takes times from them by Little's law, so it costs a task nothing.
//
// # The method
//
// Throughput, plotted against the number of running tasks, rises in proportion
// and then bends at a knee, sharply or gently, to go flat or to fall. The tuner
// wants to sit at the knee, and can find it only by moving the limit and watching.
//
// A pool that moves alone is misled if it shares its backend. It always gains by
// taking more of the backend's queue, so a fleet of such pools climbs without end.
// If all pools move at the same moments, each sees the curve of the whole fleet.
// So every limit follows one square wave (wave.go), which the wall clock gives to
// all pools for nothing. The limit in its troughs is the level, and the tuner's job
// is to put that just short of the knee. Small pools swing wider than large ones,
// which pulls a fleet's shares together.
//
// The tuner takes a reading (meter.go) on each side of each edge. Readings are
// noisy: a thousand completions give a rate to 3%, and the whole question is about
// differences of 5%. So it keeps a belief (belief.go): a probability for each pair
// of a shape of curve (shapes.go) and a place for its knee. Each reading is compared
// with the few before it (compare.go), and each hypothesis gains or loses by how well
// it predicted the outcome. Only nearby readings are compared, so a backend that
// becomes slower throughout changes nothing. A little probability keeps leaking back
// to all hypotheses, which is how a knee that moves is found again.
//
// Some of the shapes say that the pool is one of a fleet. Under those, the backend
// answers the wave, and hardly notices the pool's other moves. That is how a pool that
// joins a busy backend knows to stop growing, though each doubling still pays.
//
// The search (search.go) holds the level at the belief's median. It probes a gentle curve for the
// first seconds, and makes a trough deeper when the level may be far too high. It grows slowly
// while tasks take much longer than they once did (inflation.go).
//
// Without a backlog (demand.go), throughput is the arrival rate whatever the limit, so the limit
// stays, unless work waits on it and the belief has no objection to more. A fixed number of
// callers (loop.go) counts as a backlog.
//
// # Around the wave
//
// The wave takes dozens of run times, and needs successes. Four rules cover the rest (rules.go):
//
//   - The ramp (ramp.go) starts a pool. It doubles the limit in each lap (lap.go), which is one
//     turnover of the places, until tasks take longer. It starts again when a pool that kept up with its
//     callers begins to lose them, though the load has not risen.
//   - The guard (guard.go) halves the limit while many attempts time out in the backend, and doubles it if
//     their time was spent in the queue. [Decision.TooLate] sheds the calls for which that can be foreseen.
//   - The stall (stall.go) raises the limit slowly while no task ends, and lowers it while all fail.
//   - The brake (brake.go) holds starts back while the backend refuses calls.
//
// # Designs rejected
//
// Comparing latency with a baseline for good, as TCP Vegas and the gradient limiters do.
// It is quick, but needs the latency of an unloaded backend, which a pool that joins
// a busy one never sees. A baseline that is kept mistakes a backend that has slowed
// for one that is overloaded; one that is refreshed creeps up with the queue that it
// should prevent.
//
// Moving the level by the slope across each edge. That converges, but its gain must be
// either high enough to follow a change or low enough to sit still, and on a gentle curve
// two close points differ by less than the noise. A belief carries its own error bar, and
// lets the wide probes of the first seconds go on counting.
//
// A period in proportion to the run time. Pools with different tasks would keep different
// waves, and each group would take the others for a backend with more to give.
//
// Fitting one formula, such as the universal scalability law. No smooth formula
// has the corner of a connection pool, which is the commonest case. The shapes
// here need only be right near the knee, as that is where the readings are.
//
// # Limits
//
// Pools whose clocks differ by much more than a tenth of a second keep different waves, and
// overload their backend. A neighbour of fixed size does not keep the wave either. To a tuner it is
// a curve that goes on rising gently, so the total comes to about five times the neighbour's size
// if that is more than the knee. Replicas that outnumber the knee see few tasks end, each of them
// slowed by the others. If those are slow, they run three or four each where one would be best.
package tune
