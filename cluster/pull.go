package cluster

import (
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A pull request is short-lived, because one is lost without a word when a
	// server dies, and is only known to be so once it should have expired.
	pullExpiry = time.Second
	pullGrace  = time.Second
)

// A puller asks the servers for tasks, one request at a time.
//
// It speaks the protocol itself. In nats.go, Consume keeps a buffer of a fixed
// size, and a Fetch that is cancelled drops the tasks on their way to it, which
// then wait out their lease.
type puller struct {
	conn  *nats.Conn
	next  string // where requests go
	inbox string // and the prefix of where their answers come

	requests int
	reply    string // of the latest request
	owed     int    // tasks that it may still bring
	deadline time.Time

	// An acknowledgement that no request has followed yet. The next request is
	// sent as a repeat of it, and so queues behind this worker's acknowledgements.
	// A server that is slow to record them thus slows the worker, which would
	// otherwise run ever further ahead, with all that to be run again in a crash.
	behind string
}

func newPuller(s *store) puller {
	return puller{
		conn:  s.conn,
		next:  jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + tasksPart.stream(s.name) + "." + consumerName,
		inbox: s.conn.NewInbox() + ".",
	}
}

// request asks for n tasks. It does nothing while the connection is down, when
// requests would pile up in its buffer.
func (p *puller) request(now time.Time, n int) {
	if !p.conn.IsConnected() {
		return
	}
	subject, prefix := p.next, ""
	if p.behind != "" {
		subject, prefix, p.behind = p.behind, sayNext, ""
	}
	p.requests++
	p.reply = p.inbox + strconv.Itoa(p.requests)
	body := fmt.Appendf(nil, `%s{"batch":%d,"expires":%d}`, prefix, n, pullExpiry)
	if p.conn.PublishRequest(subject, p.reply, body) == nil {
		p.owed, p.deadline = n, now.Add(pullExpiry+pullGrace)
	}
}

// received notes that a task has come.
func (p *puller) received() { p.owed = max(p.owed-1, 0) }

// ended notes a status message, and reports whether it ended the latest request.
func (p *puller) ended(status *nats.Msg) bool {
	if status.Subject != p.reply {
		return false
	}
	p.owed = 0
	return true
}

// expire gives up on a request that is overdue.
func (p *puller) expire(now time.Time) {
	if now.After(p.deadline) {
		p.owed = 0
	}
}
