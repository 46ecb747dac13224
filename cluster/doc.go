// Package cluster is a durable task queue that many processes work on, each
// with a [workpool.Pool] of its own. NATS JetStream stores and replicates the
// tasks.
//
//	q, err := cluster.Open[Email](ctx, conn, "emails")
//	err = q.Submit(ctx, email)      // returns once it is stored
//	err = q.Work(ctx, pool, send)   // until ctx ends
//
// The connection is the caller's, with its credentials and TLS. Package
// [github.com/workpool/workpool/cluster/embedded] gives one to a server
// inside the process, which needs only a directory.
//
// # At least once
//
// A stored task stays stored until a handler has returned nil for it, or it has
// become a [DeadLetter]. It may run more than once, and in two processes at a
// time if one of them loses touch with the servers. Write handlers that can be
// repeated.
//
// # Attempts
//
// An error or a panic uses up one of a task's attempts, and the task is tried
// again after a back-off. By default it is a dead letter within 15 seconds; see
// [WithAttempts]. A shutdown uses up none. Nor does a crash, at first. A task that
// was running in repeated crashes is then run alone, to find out whether it is the
// cause, and only a crash while it runs alone uses up an attempt.
//
// # Managing a queue
//
// [Queue.Enqueue] gives a task a start time or headers, and returns the handle that
// [Queue.Cancel] takes. [Queue.Tasks] and [Queue.Status] show what is waiting, and
// [Queue.Pause] and [Queue.Update] act on every worker.
//
// # Errors
//
// Errors name their queue, and so wrap this package's variables and
// [workpool.ErrFull]. Test for those with [errors.Is].
package cluster
