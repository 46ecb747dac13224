package admit

import "time"

// Fair shares.
//
// A tenant is a node that shares its parent's time evenly with the others. The one with the fewest tasks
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

type tenant struct {
	had      standing
	since    time.Duration // when that was brought up to date
	active   bool          // it has tasks or applicants
	newcomer bool          // it owed no time when it came
}

// standing returns what t has had. A node that is no tenant has had nothing.
func (t *tenant) standing() standing {
	if t == nil {
		return standing{}
	}
	return t.had
}

// Debts keep a key that has one long task at a time from starting afresh with each. They remember the time
// used by a few hundred idle keys, by their hashes.
type Debts [512]struct {
	hash uint64
	used time.Duration
}

// Keep remembers the time used by the tenant n, which has gone out of use.
func (d *Debts) Keep(n *Node, hash uint64) {
	used := n.tenant.had.used
	if slot := &d[hash%uint64(len(d))]; used > n.parent.ranks().clock && used > slot.used {
		slot.hash, slot.used = hash, used
	}
}

// Restore gives the new tenant n the time that it used in an earlier life, if that is known.
func (d *Debts) Restore(n *Node, hash uint64) {
	n.tenant.had.used = 0
	if slot := &d[hash%uint64(len(d))]; slot.hash == hash {
		n.tenant.had.used = slot.used
	}
}

// countShare brings the standing of the tenant n up to date.
func (n *Node) countShare() {
	t, r, now := n.tenant, n.parent.ranks(), n.tree.Now
	last, running := t.had, n.Running()
	active := n.counts.Unfinished()+n.counts.Waiting > 0
	if running != last.running {
		t.had.used += time.Duration(last.running) * (now - t.since)
		t.had.running, t.since = running, now
	}
	switch {
	case active && !t.active:
		t.newcomer = t.had.used <= r.clock
	case t.active && !active && t.newcomer:
		r.clock += max(t.had.used-r.clock, 0) / time.Duration(max(n.parent.below.Len(), 1))
	}
	t.active = active
	switch {
	case !n.offer.Linked():
		t.had.used = max(t.had.used, r.clock)
	case t.had != last:
		r.sift(n, n.rankIndex)
	}
	if running > last.running {
		r.clock = max(r.clock, r.leastUsed(t.had.used))
	}
}

// leastUsed returns the time used by the tenant whose turn is next, or most if that is less.
func (r *ranking) leastUsed(most time.Duration) time.Duration {
	if len(r.byRank) == 0 || r.byRank[0].tenant == nil {
		return most
	}
	return min(most, r.byRank[0].tenant.had.used)
}

// isQuietTenant reports whether n is under a tenant that has no task, while others have calls queued.
// Those calls would take the same memory out of the queue, so their room may be shared.
func (n *Node) isQuietTenant() bool {
	for n != nil && n.tenant == nil {
		n = n.parent
	}
	return n != nil && !n.tenant.active && n.parent.counts.Calls > 0
}
