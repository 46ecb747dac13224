package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// A pull request is short-lived. When a server dies its requests are lost
	// silently, and a worker can tell only once they should have expired.
	pullExpiry = time.Second

	// Requests that overlap form a series, with one count of outstanding tasks. No
	// request joins a series that is older than seriesOpen. Every series therefore
	// ends, and the count is reset even if a request was lost.
	seriesOpen    = time.Second
	seriesOverdue = seriesOpen + pullExpiry + 500*time.Millisecond

	// When the servers limit a request's size, this many may be waiting.
	maxPulls = 4

	// pullBytes bounds what one request brings. A server sends it all at once, and
	// cuts off a client that is 64 MiB behind. The bound is a prime near 4 MiB,
	// because a server sends no status for a request that is filled to the byte.
	pullBytes = 1<<22 - 3
)

// A puller asks the servers for tasks. It asks again before all have come, so
// that the servers are not idle for a round trip. Each request is for at least as
// many tasks as are outstanding, which keeps the number of waiting requests small.
//
// It speaks the protocol itself. In nats.go, Consume keeps a buffer of a fixed
// size, and a Fetch that is cancelled drops the tasks on their way to it, which
// then wait out their lease.
type puller struct {
	conn  *nats.Conn
	next  string // where requests go
	inbox string // and the prefix of where their answers come

	// What one request may ask for. The servers' refusals lower them.
	batch, bytes int
	expiry       time.Duration
	oversized    bool // the next task alone is more than bytes

	refusal string // the text of the last refusal that it could not adapt to

	series      int
	reply       string // of the latest series
	began       time.Time
	outstanding int // tasks that it may still bring

	// lastAck is the subject of an ack that no request has followed yet. The next
	// request repeats that ack, and so queues behind all of this worker's. A server
	// that is slow to record acks then slows the worker. Otherwise unrecorded acks
	// would pile up, and their tasks would all run again after a crash.
	//
	// This is not done if the queue is foreign, in another account. Acks may be
	// imported from there as a service with one answer, and a request needs many.
	lastAck string
	foreign bool
}

func newPuller(s *store, source part) puller {
	return puller{
		conn:  s.conn,
		next:  s.apiPrefix + "CONSUMER.MSG.NEXT." + source.stream(s.name) + "." + consumerName,
		inbox: s.conn.NewInbox() + ".",
		batch: maxWindow, bytes: pullBytes, expiry: pullExpiry,
		foreign: !strings.HasPrefix(s.apiPrefix, "$JS."),
	}
}

// request asks for n tasks more, if it may. It does not while the connection is
// down, when requests would pile up in its buffer.
func (p *puller) request(n int) {
	if p.outstanding > 0 && (n < p.outstanding || p.outstanding >= maxPulls*p.batch || time.Since(p.began) > seriesOpen) || !p.conn.IsConnected() {
		return
	}
	if p.outstanding == 0 {
		p.series++
		p.reply, p.began = p.inbox+strconv.Itoa(p.series), time.Now()
	}
	subject, prefix := p.next, ""
	if p.lastAck != "" && !p.foreign {
		subject, prefix, p.lastAck = p.lastAck, ackAndPull, ""
	}
	n, bytes := min(n, p.batch), p.bytes
	if p.oversized {
		n, bytes, p.oversized = 1, 0, false
	}
	body := fmt.Appendf(nil, `%s{"batch":%d,"max_bytes":%d,"expires":%d}`, prefix, n, bytes, p.expiry)
	if p.conn.PublishRequest(subject, p.reply, body) == nil {
		p.outstanding += n
	}
}

// received notes that a task has come.
func (p *puller) received() { p.outstanding, p.refusal = max(p.outstanding-1, 0), "" }

// ended notes that a request has ended, and reports whether it did so in good order:
// out of time (408), at its bound in tasks or bytes (409), or on a limit that the
// next will keep.
func (p *puller) ended(status *nats.Msg) (orderly bool) {
	text := status.Header.Get("Description")
	adapted := p.adapt(text)
	if status.Subject != p.reply {
		return false
	}
	unfilled, err := strconv.Atoi(status.Header.Get("Nats-Pending-Messages"))
	if code := status.Header.Get("Status"); err != nil || code != "408" && code != "409" {
		if p.outstanding = 0; !adapted && (code == "400" || code == "409") {
			p.refusal = text
		}
		return adapted
	}
	p.outstanding, p.refusal = max(p.outstanding-unfilled, 0), ""
	if text == "Message Size Exceeds MaxBytes" && status.Header.Get("Nats-Pending-Bytes") == strconv.Itoa(p.bytes) {
		p.oversized = true
	}
	return true
}

// adapt reports whether a refusal names a limit of the consumer's that is new, and
// keeps within it from now on. The limits can change at any time.
func (p *puller) adapt(refusal string) bool {
	limit, value, _ := strings.Cut(refusal, " of ")
	switch limit {
	case "Exceeded MaxRequestBatch":
		n, _ := strconv.Atoi(value)
		return lower(&p.batch, n)
	case "Exceeded MaxRequestMaxBytes":
		n, _ := strconv.Atoi(value)
		return lower(&p.bytes, n)
	case "Exceeded MaxRequestExpires":
		d, _ := time.ParseDuration(value)
		return lower(&p.expiry, d)
	}
	return false
}

func lower[N int | time.Duration](limit *N, to N) bool {
	if to <= 0 || to >= *limit {
		return false
	}
	*limit = to
	return true
}

// expire gives up on a series that is overdue.
func (p *puller) expire(now time.Time) {
	if now.Sub(p.began) > seriesOverdue {
		p.outstanding = 0
	}
}
