package tune

import "math"

// A trial tells whether a pace does any good. Errors need not be the pool's doing: the input may
// be bad, or one host of many may refuse all calls. Then a slower pace loses successes, and leaves
// the share of errors as it was. This is all that tells a refusal that comes as a plain error from
// any other.
type trial struct {
	// doubt is the share of plain errors that brought the brake on, unless it was overwhelming.
	doubt  float64
	recent traffic // under such a doubt; each window counts for less than the next

	window traffic // windows are joined until they have enough to judge by
	best   traffic // the one with the most successes, of those in a row with much the same share of errors
	count  int     // of those
}

// judge takes a window, and reports whether the errors go on whatever the pace, and at what share.
func (t *trial) judge(seen traffic) (background float64, futile bool) {
	if t.window.add(seen); t.window.attempts() < fewAttempts || t.doubt == 0 && t.window.refused < 2*fewRefusals {
		return 0, false
	}
	seen, t.window = t.window, traffic{}
	if t.doubt > 0 {
		// The pace has the burden of proof. The background never hides an overwhelming share.
		t.count++
		t.recent = traffic{accepted: 0.4*t.recent.accepted + seen.accepted, refused: 0.4*t.recent.refused + seen.refused}
		background = min(max(t.doubt, t.recent.share()), (overwhelming-plainOnset)/1.3)
		return background, t.count > 1 && t.recent.share() > max(plainOnset, 0.6*t.doubt)
	}

	switch share := seen.share(); {
	case share > 0.8:
		t.best = traffic{}
		return 0, false
	case t.best.refused == 0 || distance(share, t.best.share()) > 0.15+2/math.Sqrt(seen.refused) || seen.rate() > t.best.rate():
		t.best, t.count = seen, 1
		return 0, false
	default:
		t.count++
		return max(share, t.best.share()), t.count > 3 && seen.rate() < 0.6*t.best.rate()
	}
}
