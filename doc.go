// Package workpool runs a bounded number of tasks at a time.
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
// [Do] runs its function on the caller's goroutine. [Of.Acquire] takes a bare permit.
// [Batch] gathers a stream into slices, and [WithRetry] runs failed work again.
//
// # Scheduling
//
// [Of.Child] shares a pool's workers under a limit and a priority of its own.
// [Keyed] runs the tasks of each key in order. [WithRateLimit] paces starts,
// [WithFairShare] shares time among tenants, and [WithMaxWait] sheds overload.
// [Of.Costing] gives tasks a size, which [WithBudget] and [WithCostRate] bound.
//
// # Sizing and watching
//
// [WithAutoTune] finds the limit by itself. [Of.Stats], [WithTiming], [WithReport]
// and [WithSlowTask] show what a pool is doing, and package pooldebug serves a live
// page of it. Package poolhttp puts an HTTP server or client under a pool, and
// package sweep measures how many workers a function wants.
//
// # The contract
//
//   - Once. An accepted task runs exactly once, or comes back from [Of.Stop]. A
//     refused one never runs.
//   - Limit. A task starts only when it has a place in its pool and in each above,
//     and holds those until it ends.
//   - Room. A pool holds its limit plus its queue size of unfinished tasks, and up
//     to its limit more that can start at once. A task's room is free before its
//     result is visible.
//   - Order. Tasks leave the queue in the order accepted, apart from priorities,
//     fair shares, tasks held back by a child's limit or their key, and work on a
//     lent place. A key's tasks start in that order, whoever submits them, waits
//     for them or retries them; only a subtask that borrows the key goes first.
//   - Progress. A queued task starts when there is a place, and a waiting submitter
//     goes on when there is room, even if no other task ever ends. None starves.
//   - Isolation. A panic or [runtime.Goexit] costs the pool no capacity, and is
//     reported with its stack: to the error handler, if nobody is waiting for it.
//   - Nothing left. A pool has no goroutine or timer before its first task, once its
//     idle workers have retired, or after it has closed.
//   - Memory model. A submit happens before its task. A task's end happens before
//     any wait for it returns.
//   - Every waiter returns. Work whose context ends before it starts never starts,
//     and its waiter is released at once. The error reported is the first real one,
//     and not the cancellations that it set off.
//   - Contexts. The pool ends the context of a future, of Do or of an item only when
//     the submitter's ends, on Stop, or when its stream is left early or its slice
//     fails. What it keeps on a long-lived context does not grow with the calls or
//     the pools that have used it.
//   - Cost. The costs of started tasks never add up to more than a budget. A task
//     takes its cost and its places together, and a large one does not starve.
//   - Flat cost. An operation costs the same, or grows by a logarithm, however many
//     tasks, waiters, children, keys, priorities or contexts there are.
//
// Pools work inside a [testing/synctest] bubble.
//
// # Nesting
//
// While a task waits through the context that the pool gave it, the work that it
// is waiting for may use its places, one task at a time. Nothing else may. So a task
// can call its own pool at any depth, with a limit of 1 and no queue too, and the
// limit still bounds what tasks hold. It has its places back before it goes on.
//
// Work that comes with an unfinished task's context is a subtask. For a free place it
// queues like any other. It does not wait for room, and Shutdown accepts it until the
// pool has drained. But a task that has as many unfinished subtasks as the root pool
// has room waits for one of them. Once a task has ended, its context is an ordinary one.
//
// Tasks that wait for each other's places get [ErrDeadlock]. [Yield] is for a wait
// that the pool cannot see, such as a receive from a channel.
//
// Plain func() tasks, a [Worker] and the holder of a permit have no such context: if
// they wait for their own pool, they can deadlock it.
package workpool
