package offer

import "time"

// Fair shares.
//
// A tenant is a lane that shares its parent's time evenly with the others. The one with the fewest tasks
// running goes next, and of those the one that has used the least time. The first rule acts before any
// long task has ended; the second serves more tenants than there are places.
//
// Idleness earns no credit. The parent has a clock, which follows the time used by the tenant whose turn
// is next, and no tenant begins to wait with less. If ever new tenants come, that alone would
// keep the clock still, and one that had used any time would wait for ever. So a newcomer that leaves
// moves the clock on by its share of what it has used.

// A standing is what a tenant has had.
type standing struct {
	running int
	used    time.Duration // by all its tasks together
}

// A Tenant is the standing of a lane that has one.
type Tenant struct {
	had      standing
	since    time.Duration // when that was brought up to date
	active   bool          // it has tasks or applicants
	newcomer bool          // it owed no time when it came
}

// standing returns what t has had. A lane that is no tenant has had nothing.
func (t *Tenant) standing() standing {
	if t == nil {
		return standing{}
	}
	return t.had
}

// Active reports whether t has tasks or applicants.
func (t *Tenant) Active() bool { return t.active }

// Debts keep a key that has one long task at a time from starting afresh with each. They remember the time
// used by a few hundred idle keys, by their hashes.
type Debts [512]struct {
	hash uint64
	used time.Duration
}

// KeepDebt remembers the time used by the tenant l, which has gone out of use.
func (l *Lane[V]) KeepDebt(d *Debts, hash uint64) {
	used := l.Tenant.had.used
	if slot := &d[hash%uint64(len(d))]; used > l.Parent.ranks().clock && used > slot.used {
		slot.hash, slot.used = hash, used
	}
}

// RestoreDebt gives the new tenant l the time that it used in an earlier life, if that is known.
func (l *Lane[V]) RestoreDebt(d *Debts, hash uint64) {
	l.Tenant.had.used = 0
	if slot := &d[hash%uint64(len(d))]; slot.hash == hash {
		l.Tenant.had.used = slot.used
	}
}

// CountShare brings the standing of the tenant l up to now. It has so many tasks running, and is active if it has
// any at all. Its parent has so many children in use.
func (l *Lane[V]) CountShare(now time.Duration, running int, active bool, children int) {
	t, r := l.Tenant, l.Parent.ranks()
	last := t.had
	if running != last.running {
		t.had.used += time.Duration(last.running) * (now - t.since)
		t.had.running, t.since = running, now
	}
	switch {
	case active && !t.active:
		t.newcomer = t.had.used <= r.clock
	case t.active && !active && t.newcomer:
		r.clock += max(t.had.used-r.clock, 0) / time.Duration(max(children, 1))
	}
	t.active = active
	switch {
	case !l.Offer.Linked():
		t.had.used = max(t.had.used, r.clock)
	case t.had != last:
		r.sift(l, l.rankIndex)
	}
	if running > last.running {
		r.clock = max(r.clock, r.leastUsed(t.had.used))
	}
}

// leastUsed returns the time used by the tenant whose turn is next, or most if that is less.
func (r *ranking[V]) leastUsed(most time.Duration) time.Duration {
	if len(r.byRank) == 0 || r.byRank[0].Tenant == nil {
		return most
	}
	return min(most, r.byRank[0].Tenant.had.used)
}
