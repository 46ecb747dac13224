package main

// A bug is a plausible slip in the pool's concurrent code.
type bug struct{ name, file, right, wrong string }

const (
	inEngine = "internal/engine/"
	inFlow   = "internal/flow/"
	inQueue  = "internal/queue/"
	inQuota  = "internal/quota/"
)

var bugs = []bug{
	{
		"no second look at the queue after storing needsWake", inEngine + "engine.go",
		"e.syncCounts() // a push just before the store did not see it", "",
	},
	{
		"no second look at the room after shutting the gate", inEngine + "engine.go",
		"e.syncCounts() // a pop just before the gate shut has freed room", "",
	},
	{"a waiting submitter leaves the gate open", inEngine + "owner.go", "if n.submitterAsleep() || ", "if "},
	{"a lower limit leaves the gate open", inEngine + "node.go", "n.quota.FreePermits() < 0 || ", ""},
	{"a pause leaves the gate open", inEngine + "node.go", " || n.paused() || n.strict", " || n.strict"},
	{"a batch wakes no worker", inEngine + "submit.go", "e.pushed()\n\t\t\tn += pushed", "n += pushed"},
	{
		"the queue is opened for one push too many", inEngine + "submit.go",
		"max(n.quota.Admits()-1, 0)", "max(n.quota.Admits(), 0)",
	},
	{"closing leaves the queue open", inEngine + "closing.go", "e.seal()\n\tif e.barFromInbox", "if e.barFromInbox"},
	{"newcomers take the room that waiters are owed", inQuota + "quota.go", "q.FreeRoom() - int(q.owed)", "q.FreeRoom()"},
	{"a hand-off takes more tasks than there is room for", inEngine + "room.go", " || r.quota.FreeRoom() <= 0", ""},
	{"a hand-off takes tasks for a closed pool", inEngine + "room.go", " || w.target.closed() ||", " ||"},
	{"a hand-off takes the task of a submitter that gave up", inEngine + "room.go", " || cancel.IsClosed(w.withdrawn)", ""},
	{
		"a submitter reports an error for a task that was handed off", inEngine + "room.go",
		"e.lock(); w.handedOff {\n",
		"e.lock(); w.handedOff && cancel.IsClosed(r.done) {\nreturn errGaveUp\n} else if w.handedOff {\n",
	},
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
	{"a job is pushed after its batch's sweep", inEngine + "batch.go", "b.spans, b.swept = nil, true", "b.spans = b.spans[len(b.spans):]"},
	{"a job is erased while workers pop", inEngine + "erase.go", "e.queue.SetGate(true)\n", ""},
	{
		"a future reads its audience before it publishes", inFlow + "future.go",
		"\tf.ended.Store(true)\n", "\tdefer f.ended.Store(true)\n",
	},
	{
		"a result is visible before its room is free", inEngine + "run.go",
		"if next, ok = w.pop(); !ok {", "s.Wake(j.work.Finish(Outcome{}))\nif next, ok = w.pop(); !ok {",
	},
	{
		"a batch's waiter counts before it says so", inEngine + "batch.go",
		"b.target.Store(b.added)\n\treturn", "defer b.target.Store(b.added)\n\treturn",
	},
	{"a worker forgets the jobs that it has not counted", inEngine + "worker.go", "w.job.scope.batch.finished.Add(w.uncounted)", ""},
	{"a waiting task goes on without its permit", inEngine + "lend.go", "case en.rare.waits > 1:", "case en.rare.waits > 0:"},

	// Prompt starts.
	{"queued jobs are not told that the promise is broken", inEngine + "prompt.go", "e.noteDelay(s.job)", ""},
	{
		"the queue is looked through before the promise is withdrawn", inEngine + "prompt.go",
		"e.promise.Store(unpromised)", "defer e.promise.Store(unpromised)",
	},
	{"a job that waits for a retry is not watched", inEngine + "entry.go", "if s.engine.noteDelay(en.job); ", "if "},

	// Permits.
	{"spare permits stay on offer under the lock", inQuota + "spares.go", "s.word.Swap(0)", "s.word.Load()"},
	{"spare permits are offered past waiting tasks", inEngine + "permit.go", "e.root.quota.Queued()+", ""},
	{"spare permits are offered while someone waits for them to end", inEngine + "permit.go", " || at.watchers > 0", ""},
	{"a caller gives up a permit that it has been granted", inEngine + "permit.go", "!w.met && !w.signalled", "!w.signalled"},

	// The inbox, keys and seats.
	{"a push into a key's inbox wakes no worker", inEngine + "keys.go", "keeps its turn\n\t\te.pushed()", "keeps its turn"},
	{"the inbox is opened for one push too many", inEngine + "inbox.go", "current.allow(room)", "current.allow(room + 1)"},
	{"a closed child keeps the inbox", inEngine + "closing.go", "if e.barFromInbox(top); top.key", "if top.key"},
	{"a key is forgotten while it is pinned", inEngine + "node.go", " || n.refs > 0", ""},
	{"a seat is lent twice", inEngine + "strict.go", "s.borrower == nil && ", ""},
	{"a seat is lent to work that its task only submitted", inEngine + "strict.go", "e.above(en, n, false) {\n\t\tif s", "e.above(en, n, true) {\n\t\tif s"},
	{"a review that has changed something is the last", inEngine + "review.go", " && s.blocked.Len() == before", ""},
	{"a seat is lent while another could come free", inEngine + "deadlock.go", "spare: -n.quota.Limit()", "spare: -1"},

	// The queue's owner.
	{
		"a new owner gets the old queue", inEngine + "owner.go",
		"new(queue.Queue[slot[T]])\n\te.queue.Init(e.tail)",
		"e.queue\nif e.queue == nil {\ne.queue = new(queue.Queue[slot[T]])\ne.queue.Init(e.tail)\n}",
	},
	{"a worker pops past its owner's entries", inEngine + "owner.go", " && r.quota.Queued()+r.quota.Lent() == e.queued()", ""},
}
