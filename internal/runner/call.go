package runner

import (
	"context"
	"runtime/pprof"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/task"
)

// An Attempt is the time for which a call or a permit has its places, on its caller's goroutine.
type Attempt struct {
	Sample observe.Sample
	run    *observe.Run // if it is watched
}

// Begin notes the start of a in p. The log may be nil.
func (a *Attempt) Begin(p *Pool, log *observe.Log) {
	if a.Sample.Taken() {
		p.Sampling.Start(&a.Sample, log)
	}
}

// Watch notes that a is for work.
func (a *Attempt) Watch(p *Pool, work *observe.Work) {
	work.Subject = &p.Subject
	a.run = p.Subject.Watcher.Begin(work)
}

// End notes the end of a, with err.
func (a *Attempt) End(p *Pool, err error, log *observe.Log) {
	if a.run != nil {
		p.Subject.Watcher.End(a.run)
		a.run = nil
	}
	if a.Sample.Taken() {
		p.Sampling.End(&a.Sample, err, log)
	}
}

// A Server makes a call one of its requests. Its client and the server itself each have a part that the pool would
// take: such a call is never retried, it is refused when there is no room, and a panic goes on up the stack.
type Server struct {
	Waits   func()           // is called if the request cannot start at once
	Outcome func() error     // says how its function has ended, even by a panic
	Request *observe.Request // or nil
}

// Call runs the function of j once, and leaves the goroutine's labels as [pprof.Do] would for ctx. After a
// Goexit, which nobody is left to hear of, it tells the error handler, and calls exit in place of returning. The
// server may be nil.
func (a *Attempt) Call(ctx context.Context, p *Pool, j *task.Job, server *Server, exit func(task.Failure)) (f task.Failure) {
	returned := false
	defer func() {
		pprof.SetGoroutineLabels(ctx)
		if returned {
			return
		}
		if server != nil {
			f = task.Judge(j, server.Outcome(), nil, 1)
			a.End(p, f.Err, p.Log)
			exit(f)
			return
		}
		value := recover()
		f = task.Failure{Outcome: task.Panicked(p.Catch.Recovered(value))}
		a.End(p, f.Err, p.Log)
		if value == nil {
			p.Report(f.Err)
			exit(f)
		}
	}()
	labels := j.Labels()
	a.Begin(p, p.Log)
	pprof.SetGoroutineLabels(labels.Context)
	var err error
	if p.Watched.Load() {
		err = a.runWatched(p, j, labels, server)
	} else {
		_, err = j.Run()
	}
	if server != nil {
		f = task.Judge(j, server.Outcome(), nil, 1)
	} else if err != nil {
		f = j.Judge(err)
	}
	a.End(p, f.Err, p.Log)
	returned = true
	return f
}

func (a *Attempt) runWatched(p *Pool, j *task.Job, labels *task.Labels, server *Server) (err error) {
	call := j.Work().(*task.Call)
	var work observe.Work // a literal would be built apart, and copied
	work.Node, work.Cost, work.Attempt, work.Job, work.Labels = j.Scope().Home().Node, call.Cost, j.Attempt(), j, labels
	if server == nil {
		work.Func = call.Func()
	} else {
		work.Request = server.Request
	}
	a.Watch(p, &work)
	a.run.Call(func() { _, err = j.Run() })
	return err
}
