package main

import "sync"

// A contender is one of the implementations being compared.
type contender struct {
	name  string
	role  role
	bound bound
}

// A role says which targets a contender is the yardstick for.
type role int

const (
	roleOther   role = iota // shown, and counted among the bounded contenders
	roleSubject             // workpool itself
	roleChannel             // the pool on one buffered channel
	roleLibrary             // a published pool
	roleGo                  // a goroutine per task
	roleSubmit              // workpool's Submit, where SubmitAll is the subject
	roleEarlier             // workpool at an earlier commit
)

// A bound says what a contender keeps from growing under overload.
type bound int

const (
	boundsAll     bound = iota // running and waiting tasks
	boundsRunning              // running tasks, behind a queue that grows freely
	boundsNothing
)

var (
	subject       = contender{"workpool", roleSubject, boundsAll}
	subjectSubmit = contender{"workpool-submit", roleSubmit, boundsAll}
	subjectTuned  = contender{"workpool-tuned", roleOther, boundsAll}
	subjectTimed  = contender{"workpool-timed", roleOther, boundsAll}
	subjectLarge  = contender{"workpool-10n", roleOther, boundsAll} // at ten times a growth row's size
	earlier       = contender{"earlier", roleEarlier, boundsAll}
	plainGo       = contender{"go", roleGo, boundsNothing}
	oneChannel    = contender{"channel", roleChannel, boundsAll}
	manyChannels  = contender{"channel-per-worker", roleOther, boundsAll}
	sharded       = contender{"sharded", roleOther, boundsAll}
	antsLib       = contender{"ants", roleLibrary, boundsAll}
	antsMultiLib  = contender{"ants-multi", roleLibrary, boundsAll}
	pondLib       = contender{"pond", roleLibrary, boundsAll}
	gammazeroLib  = contender{"gammazero", roleLibrary, boundsRunning}
	concLib       = contender{"conc", roleLibrary, boundsAll}
	errgroupLib   = contender{"errgroup", roleLibrary, boundsAll}
	gopoolLib     = contender{"gopool", roleLibrary, boundsRunning}
	rillLib       = contender{"rill", roleLibrary, boundsAll}

	// On the stream rows only: see widened.
	concWide = contender{"conc-wide", roleLibrary, boundsAll}
	rillWide = contender{"rill-wide", roleLibrary, boundsAll}

	// On the service rows only.
	semaphoreChan  = contender{"semaphore", roleOther, boundsRunning}
	weightedLib    = contender{"weighted", roleLibrary, boundsRunning}
	semaphoreGo    = contender{"semaphore-go", roleOther, boundsRunning}
	hashedChannels = contender{"hashed-channels", roleOther, boundsAll}
	goPerKey       = contender{"go-per-key", roleOther, boundsNothing}
	subjectAlone   = contender{"workpool-alone", roleOther, boundsAll} // Do, where the subject nests it or has a cost
	errgroupFree   = contender{"errgroup", roleLibrary, boundsNothing}
)

// label returns the name with the mark that the legend explains.
func (c contender) label() string {
	return c.name + [...]string{boundsAll: "", boundsRunning: " †", boundsNothing: " ‡"}[c.bound]
}

// A setup is what every contender on a row is given.
type setup struct {
	limit int
	queue int          // ignored by contenders that have no such setting
	ids   int          // tasks carry ids from 0 to ids-1
	run   func(id int) // the task
}

// closures builds a func() for every id, so that no contender is charged for
// allocating one while the clock runs.
func (s setup) closures() []func() {
	return perID(s, func(run func(int), id int) func() {
		return func() { run(id) }
	})
}

// errorClosures is closures for contenders whose tasks return an error.
func (s setup) errorClosures() []func() error {
	return perID(s, func(run func(int), id int) func() error {
		return func() error {
			run(id)
			return nil
		}
	})
}

// perID is closures for contenders whose tasks have another signature.
func perID[F any](s setup, build func(run func(int), id int) F) []F {
	tasks := make([]F, s.ids)
	for id := range tasks {
		tasks[id] = build(s.run, id)
	}
	return tasks
}

// A pool is an open contender. Every one is called through these same func
// values, so all pay for the indirection alike.
type pool struct {
	submit    func(id int) error
	submitAll func(from, to int) error // if set, used in place of submit
	wait      func() error             // only for waitsWhileOpen
	close     func() error
}

// waiting ranks the ways in which a contender can wait for its own tasks.
type waiting int

const (
	waitsNever     waiting = iota
	waitsByClosing         // close runs the accepted tasks and waits for them
	waitsWhileOpen         // wait does too, and more tasks may follow
)

// A driver opens one contender's pool.
type driver struct {
	contender
	waits waiting
	open  func(setup) (pool, error)
}

// An openPool is a pool that can wait in the way that a workload needs.
type openPool struct {
	pool
	expect func(n int) // announces n tasks, before they are submitted
}

// start opens the pool. If it cannot wait as needed, its tasks count
// themselves off a WaitGroup, as its users' tasks must; no other pool's do.
func (d driver) start(s setup, need waiting) (openPool, error) {
	if d.waits >= need {
		p, err := d.open(s)
		return openPool{p, func(int) {}}, err
	}

	var pending sync.WaitGroup
	run := s.run
	s.run = func(id int) {
		run(id)
		pending.Done()
	}
	p, err := d.open(s)
	closePool := p.close
	p.wait = func() error {
		pending.Wait()
		return nil
	}
	p.close = func() error {
		pending.Wait()
		return closePool()
	}
	return openPool{p, pending.Add}, err
}

// A mapper is a contender's ordered, concurrent map over the ids of n tasks.
type mapper struct {
	contender
	open func(m mapping) (trial, error)
}

// A mapping is what every mapper on a row is given.
type mapping struct {
	limit int
	queue int // streams: how many items may wait for a worker
	n     int
	fn    func(id int) int
	emit  func(result int) // streams: takes each result, in order
	items []int            // slices: the input
	keep  func(out []int)  // slices: takes the output
}

// infallible adapts a wait or a close that reports no error.
func infallible(f func()) func() error {
	return func() error {
		f()
		return nil
	}
}

func nothing() error { return nil }
