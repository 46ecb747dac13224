package main

// A bug is a plausible slip in the pool's concurrent code.
type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{
		"no second look at the queue after storing hungry", "engine.go",
		"e.catchUp() // a push just before the store did not see it", "",
	},
	{
		"no second look at the room after shutting the gate", "engine.go",
		"e.catchUp() // a pop just before the gate shut has freed room", "",
	},
	{
		"a waiting submitter leaves the gate open", "engine.go",
		"SetGate(r.submitterAsleep() || ", "SetGate(",
	},
	{"a lower limit leaves the gate open", "engine.go", "r.running > r.limit || ", ""},
	{"a pause leaves the gate open", "engine.go", " || r.paused() ||", " ||"},
	{"a batch wakes no worker", "submit.go", "e.pushed()\n\t\t\tn += pushed", "n += pushed"},
	{"the queue is opened for one push too many", "submit.go", "max(l.spare()-1, 0)", "max(l.spare(), 0)"},
	{"closing leaves the queue open", "closing.go", "e.seal()\n\ttop.phase = p", "top.phase = p"},
	{"newcomers take the room that waiters are owed", "room.go", "l.free() - l.submitters.Len()", "l.free()"},
	{"a worker collects more tasks than there is room for", "line.go", " || r.free() <= 0", ""},
	{"a worker collects tasks for a closed pool", "line.go", " || r.phase != open", ""},
	{"a worker collects the task of a submitter that gave up", "line.go", " || isClosed(w.offer.withdrawn)", ""},
	{
		"a submitter reports an error for a collected task", "line.go",
		"if w.offer.state == collected {", "if w.offer.state == collected && r.err() == nil {",
	},
	{
		"a cell is published before it is written", "internal/queue/queue.go",
		"c.value = v\n\tc.ready.Store((s.base.Load()+i)<<posShift | 1)",
		"c.ready.Store((s.base.Load()+i)<<posShift | 1)\n\tc.value = v",
	},
	{
		"a segment is reused while a reader is in it", "internal/queue/segment.go",
		"uint64(s.freed.Load()) == s.size()", "uint64(s.freed.Load()) <= s.size()",
	},
	{"a reader follows a segment that has been reused", "internal/queue/reader.go", " || s != r.q.first.Load()", ""},
	{"Stop does not wait for a push under way", "internal/queue/queue.go", "runtime.Gosched()", "runtime.Gosched()\nreturn"},
	{
		"a job pushed just after its scope's sweep stays", "job.go",
		"if c.scope.ended() { // the sweep may have come before the push", "if false {",
	},
	{
		"a future reads its waiters before it publishes", "future.go",
		"f.ended.Store(true)\n\treturn f.awaited.Load()", "defer f.ended.Store(true)\n\treturn f.awaited.Load()",
	},
	{
		"a result is visible before its room is free", "worker.go",
		"if s, ok = w.reader.Pop(); ok {", "w.call = nil\ne.concludeQuickly(c)\nif s, ok = w.reader.Pop(); false {",
	},
	{"a task joins a group's round that has just ended", "group.go", "g.current.Load() == b {", "true {"},
	{"a waiting task goes on without its place", "nest.go", "if en.waits > 1 {", "if en.waits > 0 {"},
}
