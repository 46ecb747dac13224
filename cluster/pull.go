package cluster

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// A pull request is short-lived, because one is lost without a word when a
	// server dies, and is only known to be so once it should have expired.
	pullExpiry = time.Second

	// Requests that overlap form a series, which takes no more once it is this old.
	// Each series thus ends, and what a lost request owed is written off.
	seriesOpen    = time.Second
	seriesOverdue = seriesOpen + pullExpiry + 500*time.Millisecond

	// When the servers limit a request's size, this many may be waiting.
	maxPulls = 4

	// pullBytes bounds what one request brings. A server sends it all at once, and
	// cuts off a client that is 64 MiB behind. The bound is a prime near 4 MiB,
	// because a request that tasks fill to the byte ends without a word.
	pullBytes = 1<<22 - 3
)

// A puller asks the servers for tasks. It asks again before all have come, so
// that the servers are not idle for a round trip, but only for as many again, so
// that it never has more than a few requests waiting.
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

	refusal string // the text of one that it could not adapt to

	series int
	reply  string // of the latest series
	began  time.Time
	owed   int // tasks that it may still bring

	// An acknowledgement that no request has followed yet. The next request is
	// sent as a repeat of it, and so queues behind this worker's acknowledgements.
	// A server that is slow to record them thus slows the worker, which would
	// otherwise run ever further ahead, with all that to be run again in a crash.
	//
	// Another account may import acknowledgements as a service with one answer.
	behind  string
	foreign bool
}

func newPuller(s *store) puller {
	return puller{
		conn:  s.conn,
		next:  s.apiPrefix + "CONSUMER.MSG.NEXT." + tasksPart.stream(s.name) + "." + consumerName,
		inbox: s.conn.NewInbox() + ".",
		batch: maxReach, bytes: pullBytes, expiry: pullExpiry,
		foreign: !strings.HasPrefix(s.apiPrefix, "$JS."),
	}
}

// request asks for n tasks more, if it may. It does not while the connection is
// down, when requests would pile up in its buffer.
func (p *puller) request(n int) {
	if p.owed > 0 && (n < p.owed || p.owed >= maxPulls*p.batch || time.Since(p.began) > seriesOpen) || !p.conn.IsConnected() {
		return
	}
	if p.owed == 0 {
		p.series++
		p.reply, p.began = p.inbox+strconv.Itoa(p.series), time.Now()
	}
	subject, prefix := p.next, ""
	if p.behind != "" && !p.foreign {
		subject, prefix, p.behind = p.behind, ackAndPull, ""
	}
	n, bytes := min(n, p.batch), p.bytes
	if p.oversized {
		n, bytes, p.oversized = 1, 0, false
	}
	body := fmt.Appendf(nil, `%s{"batch":%d,"max_bytes":%d,"expires":%d}`, prefix, n, bytes, p.expiry)
	if p.conn.PublishRequest(subject, p.reply, body) == nil {
		p.owed += n
	}
}

// received notes that a task has come.
func (p *puller) received() { p.owed, p.refusal = max(p.owed-1, 0), "" }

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
		if p.owed = 0; !adapted && (code == "400" || code == "409") {
			p.refusal = text
		}
		return adapted
	}
	p.owed, p.refusal = max(p.owed-unfilled, 0), ""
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
		p.owed = 0
	}
}
