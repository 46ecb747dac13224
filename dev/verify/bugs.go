package main

// A bug is a plausible slip in the pool's concurrent code.
type bug struct{ name, file, right, wrong string }

const (
	inAdmit  = "internal/admit/"
	inBypass = "internal/bypass/"
	inEngine = "internal/engine/"
	inFlow   = "internal/flow/"
	inGraph  = "internal/graph/"
	inQueue  = "internal/queue/"
	inRunner = "internal/runner/"
	inTask   = "internal/task/"
)

var bugs = []bug{
	// The queue, and waking workers.
	{
		"no second look at the queue after storing needsWake", inEngine + "engine.go",
		"e.queue.Sync() // a push just before the store did not see it", "",
	},
	{"a lower limit leaves the gate open", inAdmit + "tree.go", "root.used > root.limit || ", ""},
	{"a pause leaves the gate open", inAdmit + "tree.go", "root.paused || ", ""},
	{"SubmitAll wakes no worker", inEngine + "submit.go", "p.engine.pushed()\n\t\t\tn += pushed", "n += pushed"},
	{"closing leaves the queue open", inEngine + "closing.go", "e.queue.Seal()\n\ttop.phase = p", "top.phase = p"},
	{
		"a cell is published before it is written", inQueue + "queue.go",
		"c.value = v\n\tc.ready.Store((s.base.Load()+i)<<posShift | 1)",
		"c.ready.Store((s.base.Load()+i)<<posShift | 1)\n\tc.value = v",
	},
	{
		"a segment is reused while a reader is in it", inQueue + "segment.go",
		"uint64(s.freed.Load()) == s.size()", "uint64(s.freed.Load()) <= s.size()",
	},
	{"a reader follows a segment that has been reused", inQueue + "reader.go", " || s != r.q.first.Load()", ""},
	{"Stop does not wait for a push under way", inQueue + "queue.go", "runtime.Gosched()", "runtime.Gosched()\nreturn"},
	{"a job is withdrawn without the lock", inEngine + "queue.go", "e.lock()\n\tdefer e.unlock()\n\te.withdrawLocked(j, o)", "e.withdrawLocked(j, o)"},

	// Naps.
	{"a worker that has napped calls no other", inEngine + "nap.go", "popped && w.Reader.CanPop()", "false"},
	{"a nap is offered while someone waits for the pool", inEngine + "nap.go", " && r.Spare() >= 0", ""},
	{"a nap is offered with no idle timer", inEngine + "nap.go", " && e.idle != nil", ""},
	{"a nap is closed after the queue is read", inEngine + "engine.go", "\t\te.closeNapLocked()", "defer e.closeNapLocked()"},
	{"a worker that is roused from a nap is not found", inBypass + "nap.go", "&at.sleeper.asleep, &at.sleeper.roused", "&at.sleeper.asleep, &n.vacant"},
	{"a nap is closed during its pop", inBypass + "nap.go", "at == &n.popping || ", ""},
	{"a nap is offered in the last place", inEngine + "nap.go", " && e.needsWake.Load()", ""},

	// Room.
	{
		"no second look at the room after shutting the gate", inEngine + "queue.go",
		"e.queue.Freeze() // a pop just before the gate shut has freed room", "",
	},
	{"a waiting submitter leaves the gate open", inAdmit + "tree.go", " || root.owed > 0 && !root.Waking", ""},
	{"the queue is opened for one push too many", inBypass + "queue.go", "max(q.root.Admits()-1, 0)", "max(q.root.Admits(), 0)"},
	{"a woken submitter does not pass the room on", inEngine + "room.go", "n.Waking = false\n\te.admitLocked(n)", "n.Waking = false"},
	{"a hand-off takes the task of a submitter that gave up", inEngine + "room.go", "rec.until.Over() || ", ""},
	{"closing leaves submitters waiting", inEngine + "closing.go", "range top.Applicants()", "range top.Applicants()[:0]"},
	{"no task gets extra room at once", inAdmit + "room.go", "return n.StartsAtOnce() && n.Affords(cost) || n.isQuietTenant()", "return n.isQuietTenant()"},
	{"a task that cannot start gets extra room", inAdmit + "room.go", "return n.StartsAtOnce() && n.Affords(cost) || n.isQuietTenant()", "return true"},
	{"an applicant keeps the room that it has reserved", inAdmit + "room.go", "at.reserved--", ""},

	// Jobs.
	{
		"a future reads its audience before it publishes", inFlow + "future.go",
		"\tf.ended.Store(true)\n", "\tdefer f.ended.Store(true)\n",
	},
	{
		"a result is visible before its room is free", inRunner + "run.go",
		"next, ok = w.pop() // which frees the job's room", "j.Work().Finish(task.Outcome{})\nnext, ok = w.pop()",
	},
	{
		"a batch's waiter counts before it says so", inTask + "batch.go",
		"b.target.Store(b.added)\n\treturn", "defer b.target.Store(b.added)\n\treturn",
	},
	{"a key is forgotten while it is pinned", inAdmit + "node.go", "|int(n.pins)", ""},

	// Spare places.
	{"spare places stay on offer under the lock", inBypass + "spares.go", "s.word.Swap(0)", "s.word.Load()"},
	{"spare places are offered past queued tasks", inAdmit + "plain.go", "c.Queued+c.Waiting > 0 || n.tree.Contested()", "c.Waiting > 0"},
	{"spare places are offered while someone waits for them", inAdmit + "plain.go", " || n.observers > 0", ""},
	{"a closed pool offers spare places", inEngine + "engine.go", " && !n.closed()", ""},
	{"a call that has a record ends as a spare", inEngine + "call.go", "&& r.Job.TryEnd()", "&& (r.Job.TryEnd() || true)"},
	{"a caller gives up a call that has started", inEngine + "request.go", "if !w.Signalled {", "if true {"},

	// Lending.
	{"a task goes on beside its borrower", inAdmit + "wait.go", "h.above != nil && (last || ", "h.above != nil && (last && false || "},
	{"a place is lent twice", inAdmit + "lend.go", "case h.above != nil || s.borrower", "case s.borrower"},
	{"a wait claims no place for its work", inAdmit + "wait.go", "tree.claimTarget(target)\n", ""},
	{"a place that comes back is not lent again", inAdmit + "place.go", "h.task.releaseWaits()\n\t\th.task.noteLender()", "h.task.releaseWaits()"},
	{"a place that comes back ends no wait", inAdmit + "place.go", "h.task.releaseWaits()\n\t\th.task.noteLender()", "h.task.noteLender()"},
	{"a task waits for its borrower beside a free place", inAdmit + "wait.go", "if t.overWaits.Len() > 0 {\n\t\tt.node.refresh()\n\t}", ""},
	{"a place is freed by its first holder to leave", inAdmit + "place.go", "if below == nil && above == nil {", "if below == nil {"},
	{
		"a future from the queue is not lent to", inEngine + "queue.go",
		"if e.queue.Erase(j) {\n\t\te.promoteLocked(j.Position, bypass.Slot[T]{Job: j})", "if e.queue.Erase(j) {\ne.promoteLocked(j.Position, bypass.Slot[T]{Job: j})\nreturn nil",
	},
	{"a worker pops past a task that wants a place back", inAdmit + "tree.go", "r.reclaiming.Len() > 0 || ", ""},
	{"a producer is not woken when a subtask ends", inAdmit + "task.go", "t.parent.WakeProducer()", ""},
	{"a producer has no bound", inEngine + "request.go", "fits = parent.MaySubmit() || ", "fits = true || "},
	{"a task that yields gives up its key", inAdmit + "place.go", "h.placed && !h.node.key && !h.shared()", "h.placed && !h.shared()"},
	{"a pause holds a task that returns from Yield", inAdmit + "claim.go", "n.paused && !p.returns()", "n.paused"},

	// Deadlocks.
	{"a wait of any age is a deadlock", inEngine + "deadlock.go", "Deadlocks(now - deadlockAfter)", "Deadlocks(now)"},
	{
		"a wait for an executing task is a deadlock", inGraph + "knots.go",
		"if !escapes {", "if !escapes || len(component) == 1 {",
	},
	{"young waits are not looked at again", inEngine + "deadlock.go", "case young > 0:", "case young < 0:"},
	{"the oldest call of a deadlock fails", inAdmit + "deadlock.go", "found.entry.Age.Before(t.entry.Age)", "t.entry.Age.Before(found.entry.Age)"},
	{"a deadlock is not reported", inEngine + "deadlock.go", "func() { reportFirst(report, err) }", "func() { _ = report }"},

	// Costs.
	{"the spare budget stays on offer under the lock", inBypass + "budget.go", "s.word.Swap(0)", "s.word.Load()"},
	{"a call that finds no spare place keeps its cost", inEngine + "request.go", "r.refundLocked()", ""},
	{"a call that gets a record is refunded twice", inEngine + "call.go", " && (r.Job == nil || r.Job.Record() == nil)", ""},
	{"a small cost passes one that does not fit", inAdmit + "cost.go", "e != nil && !e.Value.costless() || ", "e != nil && false || "},
	{"a refund wakes no subtask of a holder", inAdmit + "cost.go", "for cost < 0 && ", "for false && "},
	{"a batch keeps the budget that others need", inAdmit + "keeper.go", "k.owner.Wake()", ""},
	{"a result that the next stage refuses is lost", inFlow + "chain.go", "next.receive().settle()", "next.receive()"},

	// Cancellation.
	{"a job is pushed after its batch's sweep", inTask + "batch.go", "b.spans, b.swept = nil, true", "b.spans = b.spans[len(b.spans):]"},
	{
		"a job is accepted after its batch's sweep", inEngine + "request.go",
		"case r.Job != nil && r.Job.Scope().Over(): //", "case false: //",
	},
	{"a job is erased while workers pop", inBypass + "queue.go", "q.Freeze()\n\tswitch {", "switch {"},
	{"queued jobs are not told that the promise is broken", inBypass + "promise.go", "s.Batch().WatchSoon()", "_ = s"},
	{
		"the queue is looked through before the promise is withdrawn", inBypass + "promise.go",
		"q.promise.Store(unpromised)", "defer q.promise.Store(unpromised)",
	},
	{"a job that waits for a retry is not watched", inEngine + "record.go", "rec.Job.Batch().WatchSoon()", ""},
	{"Done lags behind Err", inTask + "source.go", "s.closeChannel(ended)\n\treturn ended.Err()", "return ended.Err()"},
	{"the second to ask for Done replaces the channel", inTask + "source.go", "s.channel.CompareAndSwap(nil, s.links.channel(s))", "s.channel.Store(s.links.channel(s))"},
	{"a function that comes after the end is not run", inTask + "source.go", "go f()", ""},
	{"a later cancellation replaces Stop as the cause", inTask + "source.go", "c != nil && c.firedFirst()", "c != nil && false"},
	{"a signal does not listen to its parent", inTask + "signal.go", "s.Parent != nil && s.listeners.Len() == 0 {\n\t\tended", "s.Parent != nil && s.listeners.Len() < 0 {\n\t\tended"},
}
