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
// again after a back-off. By default the attempts last about three days; see
// [WithAttempts]. A shutdown uses up none, and nor does a backend's throttling. Nor does
// a crash, at first. A task that was running in repeated crashes is then tried apart from
// other such suspects, and only a crash during its trial uses up an attempt.
//
// # Limits and order
//
// A [Limit] bounds calls across processes, and [WithLimit] puts a queue's tasks under
// one. [WithKey] runs the tasks of each key one at a time, and in order.
//
// # Managing a queue
//
// [Queue.Enqueue] gives a task a start time or headers, and returns the handle that
// [Queue.Cancel] and [Queue.RunNow] take. [Queue.Tasks] and [Queue.Status] show what
// runs and waits, and [Queue.Pause] and [Queue.Update] act on every worker.
//
// # Errors
//
// Errors name their queue, and so wrap this package's variables and
// [workpool.ErrFull]. Test for those with [errors.Is].
package cluster
