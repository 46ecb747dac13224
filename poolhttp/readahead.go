package poolhttp

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
)

const (
	mostReadAhead  = 64 << 20 // by all requests together
	mostAheadHTTP1 = 1 << 20  // by each, since it gains only the sight of its client leaving

	// Chunks double, so a client must send about as much memory as it takes.
	firstChunk   = 512
	largestChunk = 32 << 10
)

// readAheadBytes is the size of all chunks. It belongs to the process, since a Handler may be made for each request.
var readAheadBytes atomic.Int64

func worthReadingAhead(r *http.Request) bool {
	switch {
	case r.Body == nil, r.Body == http.NoBody, r.ContentLength == 0:
		return false
	case r.ProtoMajor > 1:
		return true
	case r.ContentLength < 0 && !mayOverlap(r): // its client may send no more until it hears from next
		return false
	}
	// To read would ask the client for a body that next may not want.
	return r.Header.Get("Expect") == "" && r.ContentLength <= mostAheadHTTP1
}

// mayOverlap reports whether a read of the body of r may be under way while a response is made. Over HTTP/1 only
// the server's own body is known to allow that: [http.MaxBytesReader] sets a header of the response as it reads.
func mayOverlap(r *http.Request) bool {
	if outer, ok := r.Body.(*readAhead); ok {
		return outer.overlaps
	}
	return r.ProtoMajor > 1 || reflect.TypeOf(r.Body).String() == "*http.body"
}

// A readAhead is the body of a request that waits. A goroutine reads it into chunks until stop is called.
//
// A read cannot be interrupted without breaking the body, and next should not wait for one, since the client may be
// waiting for next. So where that is safe, the last may still be under way when next starts. It ends with the request.
type readAhead struct {
	body     io.ReadCloser
	overlaps bool

	// The last read of body fills in arriving, at any time. So next has trailer, which its own last read fills in.
	arriving, trailer http.Header

	mu      sync.Mutex
	changed sync.Cond
	chunks  []chunk
	err     error // that follows the chunks
	filling bool  // the goroutine has not ended
	stopped bool
	closed  bool
}

// A chunk holds data[read:].
type chunk struct {
	data []byte
	read int
}

// startReadAhead returns the body of r. It calls giveUp if r cannot go on waiting, but never after stop.
func startReadAhead(r *http.Request, giveUp func()) *readAhead {
	a := &readAhead{body: r.Body, overlaps: mayOverlap(r), arriving: r.Trailer, trailer: r.Trailer.Clone(), filling: true}
	a.changed.L = &a.mu
	if r.ProtoMajor > 1 {
		go a.fill(mostReadAhead, func() {
			a.discardLocked() // at once, or others would be refused for want of this memory
			giveUp()
		})
	} else {
		go a.fill(mostAheadHTTP1, func() {})
	}
	return a
}

// fill reads about most bytes, and calls outOfMemory under the lock if it may not have another chunk.
func (a *readAhead) fill(most int, outOfMemory func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.changed.Broadcast()
	for total := 0; !a.stopped && a.err == nil && total <= most; {
		if !a.makeSpaceLocked(min(firstChunk+total, largestChunk)) {
			outOfMemory()
			break
		}
		last := a.chunks[len(a.chunks)-1].data
		a.mu.Unlock()
		n, err := a.readBody(last[len(last):cap(last)])
		a.mu.Lock()
		if !a.closed {
			a.chunks[len(a.chunks)-1].data = last[:len(last)+n]
			a.err = err
		}
		total += n
	}
	a.filling = false
}

// makeSpaceLocked adds a chunk of that size unless the last has space, and reports whether there now is some.
func (a *readAhead) makeSpaceLocked(size int) bool {
	if n := len(a.chunks); n > 0 && len(a.chunks[n-1].data) < cap(a.chunks[n-1].data) {
		return true
	}
	if readAheadBytes.Add(int64(size)) > mostReadAhead {
		readAheadBytes.Add(-int64(size))
		return false
	}
	a.chunks = append(a.chunks, chunk{data: make([]byte, 0, size)})
	return true
}

// readBody turns a panic in the body, which may be middleware's, into an error. No server would catch it here.
func (a *readAhead) readBody(p []byte) (n int, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("workpool/poolhttp: panic in reading the request's body: %v", value)
		}
	}()
	return a.body.Read(p)
}

// stop ends the reading ahead. It returns once a response may be made, or ctx has ended.
func (a *readAhead) stop(ctx context.Context) {
	if !a.overlaps {
		defer context.AfterFunc(ctx, a.discard)()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	for !a.overlaps && a.filling && !a.closed {
		a.changed.Wait()
	}
}

// abandon is for a request that is refused. It returns once a response may be made.
func (a *readAhead) abandon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.discardLocked()
	for !a.overlaps && a.filling {
		a.changed.Wait()
	}
}

// Read follows stop.
func (a *readAhead) Read(p []byte) (int, error) {
	n, err := a.readChunks(p)
	if n == 0 && err == nil && len(p) > 0 {
		n, err = a.body.Read(p)
	}
	if err == io.EOF && a.arriving != nil { //nolint:errorlint // a Reader never wraps it
		maps.Copy(a.trailer, a.arriving)
		a.arriving = nil
	}
	return n, err
}

// readChunks returns 0 and nil once the rest is to come from the body.
func (a *readAhead) readChunks(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for !a.closed {
		switch {
		case len(a.chunks) > 0 && a.chunks[0].read < len(a.chunks[0].data):
			first := &a.chunks[0]
			n := copy(p, first.data[first.read:])
			first.read += n
			return n, nil
		case a.filling && len(a.chunks) <= 1:
			a.changed.Wait()
		case len(a.chunks) > 0:
			a.dropFirstLocked()
		default:
			return 0, a.err
		}
	}
	return 0, http.ErrBodyReadAfterClose
}

func (a *readAhead) dropFirstLocked() {
	readAheadBytes.Add(-int64(cap(a.chunks[0].data)))
	a.chunks[0] = chunk{}
	a.chunks = a.chunks[1:]
}

func (a *readAhead) Close() error {
	a.discard()
	return a.body.Close()
}

// discard frees what has not been read. A nil readAhead has nothing.
func (a *readAhead) discard() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.discardLocked()
}

func (a *readAhead) discardLocked() {
	a.stopped, a.closed = true, true
	for len(a.chunks) > 0 {
		a.dropFirstLocked()
	}
	a.changed.Broadcast()
}
