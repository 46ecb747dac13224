package queue

// Pauses are in turns of an empty loop. The longest is a few microseconds, which is less
// than it takes to wake a thread.
const (
	minPause = 64
	maxPause = 8192

	calmPops     = 16 // pops without a lost race that end the back-off
	turnsPerPush = 8  // a push takes longer than this
)

// A backOff keeps a reader from fighting over cache lines. Its pauses double each time, so
// a chance meeting costs nanoseconds, and only a flood of tiny values earns the longest. It
// never waits for a value to arrive.
type backOff struct {
	lostAt    uint32 // the reader's count of pops, when one last lost a race
	racePause int

	ranDry    bool // a Pop has found no value, and KeepDistance has not been called since
	tailPause int
}

// standBack is for readers that keep colliding. They are so quick that one alone is faster,
// since the head then stays in its cache. So the loser stands back. Pops counts its turns.
func (b *backOff) standBack(pops uint32) {
	if pops-b.lostAt > calmPops {
		b.racePause = 0
	}
	b.lostAt, b.racePause = pops, pauseLonger(b.racePause, maxPause)
}

// KeepDistance follows a Take that succeeded, once the lock is free. If a Pop found nothing
// just before, the reader is on a producer's heels, and the two take each cache line from
// one another several times. So it lets the producer get ahead, by less than room values.
func (b *backOff) KeepDistance(room int) {
	if b.ranDry {
		b.ranDry = false
		b.tailPause = pauseLonger(b.tailPause, min(max(room, 0), maxPause/turnsPerPush)*turnsPerPush)
	}
}

// pauseLonger pauses for about twice the last time, and returns for how long.
func pauseLonger(last, most int) int {
	turns := min(2*last+minPause, most)
	for range turns { // the compiler keeps an empty loop
	}
	return turns
}
