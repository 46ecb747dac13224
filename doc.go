// Package workpool runs tasks on a bounded number of goroutines.
//
// A pool has a limit, the most tasks that run at a time, and a queue. There is one
// kind of pool, [Of], and three ways to make it: [New] for functions, [NewFunc] for
// values and a handler, and [NewWorkers] for workers that keep state.
//
//	pool, err := workpool.New(8)
//	if err != nil {
//		return err
//	}
//	defer pool.Close()
//	err = pool.Submit(ctx, func() { ... })
//
// # Results
//
// To get an answer or an error back, use [Do], [Go] and [Future], a [Group], or the
// streams [Map], [MapUnordered], [Then] and [ThenUnordered], with [MapSlice] and
// [ForEach]. They need a pool made by [New], or a child of one. Their functions get
// a context, and a panic comes back as a [*PanicError].
//
// [Of.Acquire] takes a permit, under which the caller does the work itself.
// [Batch] gathers a stream into slices, and [WithRetry] runs failed work again.
//
// # Scheduling
//
// [Of.Child] shares a pool's workers under a limit and a priority of its own.
// [Keyed] runs the tasks of each key in order. [WithRateLimit] paces starts,
// [WithFairShare] shares time among tenants, and [WithMaxWait] sheds overload.
//
// # Sizing and watching
//
// [WithAutoTune] finds the limit by itself. [Of.Stats], [WithTiming], [WithReport]
// and [WithSlowTask] show what a pool is doing. Package poolhttp puts an HTTP
// server or client under a pool, and package sweep measures how many workers a
// function wants.
//
// # The contract
//
//   - Once. An accepted task runs exactly once, or comes back from [Of.Stop]. A
//     refused one never runs.
//   - Limit. A task starts only when fewer than limit are running.
//   - Room. A pool holds its limit plus its queue size of unfinished tasks. A task's
//     room is free before its result is visible.
//   - Order. Tasks leave the queue in the order accepted, apart from priorities,
//     fair shares, tasks held back by a child's limit or their key, and nested work.
//   - Progress. A queued task starts when there is a place, and a waiting submitter
//     goes on when there is room, even if no other task ever ends. None starves.
//   - Isolation. A panic or [runtime.Goexit] costs the pool no capacity, and is
//     reported with its stack.
//   - Nothing left. A pool has no goroutine or timer before its first task, once its
//     idle workers have retired, or after it has closed.
//   - Memory model. A submit happens before its task. A task's end happens before
//     any wait for it returns.
//   - Every waiter returns. Work whose context ends before it starts never starts,
//     and its waiter is released at once. The error reported is the first real one,
//     and not the cancellations that it set off.
//   - Contexts. The pool ends the context of a future or of Do only when the
//     submitter's ends, or on Stop. What it keeps on a long-lived context does not
//     grow with the calls or the pools that have used it.
//   - Flat cost. An operation costs the same, or grows by a logarithm, however many
//     tasks, waiters, children, keys, priorities or contexts there are.
//
// Pools work inside a [testing/synctest] bubble.
//
// # Nesting
//
// A function that the pool gave a context may submit to that pool and wait for the
// result, at any depth, with a limit of 1 and no queue too. It must pass that
// context, or one derived from it.
//
// Such nested work needs no room. It goes before outside work, deepest first, and
// runs during a pause and a Shutdown. While any goroutine waits through a task's
// context, the task lends its place under the limit; it has the place back before
// the last of them goes on. Once the task has ended, its context is an ordinary one.
//
// By default any task may use a place that is lent, so the limit does not bound what
// waiting tasks hold. With [WithStrictLimit] it does.
//
// Plain func() tasks, a [Worker], the holder of a permit and a receive from
// [Future.Done] have no such protection: if they wait for their own pool, they can deadlock it.
package workpool
