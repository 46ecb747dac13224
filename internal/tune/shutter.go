package tune

// minPace is one start in five seconds, which is how a backend is seen to recover.
const minPace = 0.2

// A shutter all but stops starts while the backend refuses every call: it is restarting, or the quota
// of a long period is used up. That is a reason to ask seldom, but says nothing of the pace that will do
// afterwards, so the first call that is accepted ends it.
type shutter struct {
	spell  traffic // from the first of a run of refusals
	urgent bool    // whether callers have deadlines
}

// observe takes the traffic of a Sample. A call counts as accepted once it has lasted for a Sample.
func (sh *shutter) observe(t traffic) {
	if sh.spell.accepted > 0 && sh.spell.accepted+min(t.accepted, 0) > 0 {
		sh.spell = traffic{}
	}
	if sh.spell.refused+t.refused > 0 {
		sh.spell.add(t)
		sh.spell.accepted = max(sh.spell.accepted, 0)
	}
}

func (sh *shutter) shut() bool { return sh.spell.refused >= fewRefusals && sh.spell.accepted <= 1 }

// pace returns the most starts a second while it is shut. The time between them grows with the spell.
// Callers with deadlines are lost meanwhile, so for them it stays short.
func (sh *shutter) pace() float64 {
	if sh.urgent {
		return max(2.5/sh.spell.elapsed.Seconds(), 10*minPace)
	}
	return max(2.5/sh.spell.elapsed.Seconds(), minPace)
}
