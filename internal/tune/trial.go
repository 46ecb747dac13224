package tune

import "time"

const (
	// A pace fails its trial once it has fallen to mildFall of where it was, or to floodFall if it began with a flood.
	mildFall  = 0.8
	floodFall = 0.3

	// No more than mostUsual of the attempts are taken to fail whatever the load, or no flood could show.
	mostUsual = 0.95
)

// A trial tells whether a pace does any good. Errors need not be the pool's doing: the input may be bad, or one
// host of many may refuse all calls. Then they go on however far the pace falls, and the brake should let go.
//
// They also go on while other pools take over a quota. Letting go tells the two apart: only a quota answers
// it with a flood. So a wrong verdict costs a few refusals, and a trial need not be sure.
type trial struct {
	fall  float64
	from  float64 // the highest pace since errors were last few
	since traffic // lately
	cured bool    // whether the pace has ever all but ended plain errors, which shows them to be refusals
}

// futile takes a window of the errors of o and the pace that follows it, and reports whether the pace has failed.
// A low pace falls slowly, so it also fails after some seconds of many errors.
func (t *trial) futile(seen traffic, pace float64, o *onset) bool {
	margin := o.margin()
	t.since.fade(0.9)
	t.since.add(seen)
	if t.since.refused < max(margin*(t.since.attempts()-2*fewAttempts), 1) {
		t.from, t.since = 0, traffic{}
	}
	t.cured = t.cured || o.plain && seen.accepted >= fewRefusals && seen.share() < floodShare/2
	if seen.refused == 0 || t.cured {
		return false
	}
	t.from = max(t.from, pace)
	if t.since.refused < fewRefusals || !o.plain && t.since.elapsed < 3500*time.Millisecond {
		return false // the last of a quota is refused by degrees
	}
	return pace < t.fall*t.from || t.since.elapsed > 4*time.Second && t.since.share() > margin+floodShare
}
