package observe

import (
	"bytes"
	"fmt"
	"iter"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// AddStacks gives each holder its stack, unless it has ended meanwhile. The runtime gives another goroutine's stack
// only among all of them, which stops the world, so that is done once.
func AddStacks(holders []*Holder) {
	var stacks map[string][]byte
	for _, h := range holders {
		if h.Callers != nil {
			h.Stack = h.Callers.trace()
			continue
		}
		if stacks == nil {
			stacks = stacksByRun()
		}
		if h.goesOn() {
			h.Stack = bytes.Clone(stacks[fmt.Sprintf("%p", h.run)])
		}
	}
}

// stacksByRun returns the stacks that are in [Run.Call], by the address of the Run.
func stacksByRun() map[string][]byte {
	stacks := make(map[string][]byte)
	for stack := range bytes.SplitSeq(allStacks(), []byte("\n\n")) {
		for _, frame := range bytes.Split(stack, []byte("/observe.(*Run).Call("))[1:] {
			if end := bytes.IndexAny(frame, ",?)"); end >= 0 {
				stacks[string(frame[:end])] = stack
			}
		}
	}
	return stacks
}

func allStacks() []byte {
	for size := 2048 * runtime.NumGoroutine(); ; size *= 2 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size {
			return buffer[:n]
		}
	}
}

// Callers are where a permit was taken, or a pause begun.
type Callers [32]uintptr

// NewCallers returns those of its caller.
func NewCallers() *Callers {
	c := new(Callers)
	runtime.Callers(2, c[:])
	return c
}

func (c *Callers) frames() iter.Seq[runtime.Frame] {
	return func(yield func(runtime.Frame) bool) {
		pcs := c[:]
		if end := slices.Index(pcs, 0); end >= 0 {
			pcs = pcs[:end]
		}
		frames := runtime.CallersFrames(pcs)
		for more := true; more; {
			var f runtime.Frame
			f, more = frames.Next()
			if !yield(f) {
				return
			}
		}
	}
}

// trace returns c in the form of a stack, without the pool's own frames.
func (c *Callers) trace() []byte {
	trace := []byte("permit taken at:\n")
	for f := range c.frames() {
		if !strings.HasPrefix(f.Function, Internal) {
			trace = fmt.Appendf(trace, "%s(...)\n\t%s:%d\n", f.Function, f.File, f.Line)
		}
	}
	return trace
}

// Internal begins the name of each function that is the pool's own affair.
const Internal = module + "/internal/"

const module = "github.com/workpool/workpool"

// plumbing is what stands between a user's code and its permit.
var plumbing = []string{
	module + ".", Internal, module + "/poolhttp.", module + "/poolgrpc.",
	"net/http.", "runtime.", "google.golang.org/grpc.",
}

// A Source is a function, and a line in it.
type Source struct {
	Func, File string
	Line       int
}

// Site returns the nearest of c that is the user's.
func (c *Callers) Site() Source {
	for f := range c.frames() {
		if !slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }) {
			return Source{f.Function, f.File, f.Line}
		}
	}
	return Source{}
}

// SourceOf returns where the function f begins. For a Worker it names the type. F may be nil.
func SourceOf(f any) Source {
	v := reflect.ValueOf(f)
	switch {
	case f == nil:
		return Source{}
	case v.Kind() != reflect.Func:
		return Source{Func: v.Type().String()}
	case v.IsNil():
		return Source{}
	}
	fn := runtime.FuncForPC(v.Pointer())
	name, isMethod := strings.CutSuffix(fn.Name(), "-fm")
	if isMethod { // whose wrapper has no source
		return Source{Func: name}
	}
	file, line := fn.FileLine(v.Pointer())
	return Source{name, file, line}
}
