package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// linger is how long a keeper stays after the last call, so that the next need not read the stream.
	linger = time.Second

	// newsBuffer is how many messages may wait while a keeper writes. If more come, it reads the stream.
	newsBuffer = 4096
)

// A keeper stores a line's record, and follows those of the other processes; see line.go.
type keeper struct {
	*line
	subject string // of its record, which is new for each keeper
	process string

	news chan *nats.Msg
	sub  *nats.Subscription
	view *view // nil if it must be read

	seq     uint64    // of the stored record
	renewed time.Time // when that was sent
	lapse   *time.Timer
	failing time.Time // since when its requests have failed, if they do
}

func (l *line) keep() {
	host, _ := os.Hostname() // or else it is shown by its process id alone
	k := &keeper{
		line: l, subject: limitPart.entry(l.store.name, nuid.Next()), process: fmt.Sprint(host, "/", os.Getpid()),
		news: make(chan *nats.Msg, newsBuffer), lapse: time.AfterFunc(l.store.leaseTime(), l.checkLease),
	}
	defer k.leave()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for failures, used := 0, time.Now(); ; {
		next, err := k.step()
		if err == nil {
			failures, k.failing = 0, time.Time{}
		} else {
			k.fail(err)
			time.Sleep(polling.pause(failures))
			failures++
		}
		switch {
		case !k.idle():
			used = time.Now()
		case time.Since(used) >= linger && k.dismiss():
			return
		case err == nil:
			next = used.Add(linger)
		}
		timer.Reset(time.Until(next))
		select {
		case <-timer.C:
		case <-k.wake:
		case msg := <-k.news:
			k.hear(msg)
		}
	}
}

// step brings the view and the record up to date, serves the waiters that it can, and returns
// when it is next due.
func (k *keeper) step() (next time.Time, err error) {
	if err := k.catchUp(); err != nil {
		return next, err
	}
	due := k.due(k.serve(k.view, k.subject))
	d := k.draft(!time.Now().Before(due))
	if d == nil {
		return due, nil
	}
	if err := k.write(d); err != nil {
		return next, err
	}
	if err := k.catchUp(); err != nil {
		return next, err
	}
	return k.due(k.serve(k.view, k.subject)), nil
}

// due returns when to write though nothing has changed: to renew the lease, or to learn from
// the message's time that another's has run out.
func (k *keeper) due(waiting bool) time.Time {
	renewal := k.renewed.Add(k.store.leaseTime() / 4)
	if expiry := k.view.nextExpiry(k.subject); waiting && expiry.Before(renewal) {
		return expiry
	}
	return renewal
}

func (k *keeper) hear(news *nats.Msg) {
	if msg, err := storedOf(news); k.view != nil && (err != nil || !k.view.advance(msg)) {
		k.view = nil
	}
}

// catchUp takes in the news, and reads the stream if it has missed any. The news of a record
// comes before its acknowledgement.
func (k *keeper) catchUp() (err error) {
	if k.sub == nil {
		if k.sub, err = k.store.conn.ChanSubscribe(newsSubject(k.store.name), k.news); err != nil {
			return err
		}
	}
	for range len(k.news) {
		k.hear(<-k.news)
	}
	if k.view != nil && k.view.seq >= k.seq {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	if k.view, err = k.store.readView(ctx); err != nil {
		return err
	}
	k.seq = k.view.records[k.subject].seq
	for subject, r := range k.view.records {
		if subject != k.subject && k.view.now.Sub(r.written) > 2*k.view.lease {
			_ = k.store.remove(ctx, limitPart, r.seq) // or else the next reader will
		}
	}
	return nil
}

// write expects the record that it replaces, so that an earlier write which was thought lost
// cannot undo a later one.
func (k *keeper) write(d *draft) error {
	timeout := time.Second // servers with no leader drop requests, so the first wait is short
	if !k.failing.IsZero() {
		timeout = min(timeout+time.Since(k.failing), requestTimeout)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	d.Process = k.process
	data, _ := json.Marshal(d.record) // numbers and strings cannot fail
	ack, err := k.store.js.Publish(ctx, k.subject, data, jetstream.WithExpectLastSequencePerSubject(k.seq), jetstream.WithRetryAttempts(0))
	if err != nil {
		k.settle(d, 0)
		return err
	}
	k.seq, k.renewed = ack.Sequence, d.sent
	k.lapse.Reset(time.Until(k.settle(d, ack.Sequence)))
	for subject, r := range k.view.records {
		if subject != k.subject && k.view.now.Sub(r.written) > 2*k.view.lease {
			delete(k.view.records, subject)
		}
	}
	return nil
}

// fail refuses the waiters, unless err may pass.
func (k *keeper) fail(err error) {
	k.view = nil
	if k.failing.IsZero() {
		k.failing = time.Now()
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		if time.Since(k.failing) > requestTimeout { // a starting server may not have loaded it
			k.refuse(errDeleted)
		}
	case !transient(err) && !isConflict(err):
		k.refuse(err)
	case time.Since(k.failing) > outageLimit:
		// Not wrapped: a time-out would pass for the caller's own deadline.
		k.refuse(fmt.Errorf("no answer from the servers in %v: %s", outageLimit, err.Error()))
	}
}

// leave deletes the record, so that an idle limit stores only its settings.
func (k *keeper) leave() {
	k.lapse.Stop()
	if k.sub != nil {
		_ = k.sub.Unsubscribe() // it fails only if the connection has closed
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if k.seq != 0 {
		_ = k.store.remove(ctx, limitPart, k.seq) // or else a reader will
	}
}
