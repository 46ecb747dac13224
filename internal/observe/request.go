package observe

import (
	"sync/atomic"

	"github.com/workpool/workpool/internal/task"
)

// A Request is what a task or a permit of package poolhttp or poolgrpc is for. Its methods take a nil one, which is
// that of a pool that is not watched.
type Request struct {
	Text  string
	Note  *task.Note // that the task which sent it waits for its response, or nil
	stage atomic.Int32
}

// A Stage is what a client's request waits for. The zero Stage is none.
type Stage int32

// The stages.
const (
	AwaitsResponse Stage = 1 + iota
	AwaitsReader
	AwaitsBody
	AwaitsStream
)

var stages = [...]string{
	AwaitsResponse: "the server's response",
	AwaitsReader:   "the response body to be read or closed",
	AwaitsBody:     "the server to send more of the body",
	AwaitsStream:   "the stream to be read to its end or cancelled",
}

// Enter moves r on to a stage.
func (r *Request) Enter(s Stage) {
	if r != nil {
		r.stage.Store(int32(s))
	}
}

// Answered says that whoever sent r is no longer waiting for it.
func (r *Request) Answered() {
	if r != nil {
		r.Note.End()
	}
}
