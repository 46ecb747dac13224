package main

import (
	"sync"
	"sync/atomic"
)

// What a Go programmer writes without a library. None of it recovers from a
// panic, and the channel pools start their workers before the clock does.

func openGo(s setup) (pool, error) {
	tasks := s.closures()
	return pool{
		submit: func(id int) error {
			go tasks[id]()
			return nil
		},
		close: nothing,
	}, nil
}

// openGoTyped allocates per task: a go statement with arguments always does.
func openGoTyped(s setup) (pool, error) {
	run := s.run
	return pool{
		submit: func(id int) error {
			go run(id)
			return nil
		},
		close: nothing,
	}, nil
}

func openChannel(s setup) (pool, error) { return openChannelWith(s, callEach) }

func openChannelWith(s setup, work func(<-chan func())) (pool, error) {
	tasks := s.closures()
	queues, stop := startWorkers(s, 1, work)
	queue := queues[0]
	return pool{
		submit: func(id int) error {
			queue <- tasks[id]
			return nil
		},
		close: stop,
	}, nil
}

func openChannelTyped(s setup) (pool, error) {
	queues, stop := startWorkers(s, 1, s.runEach)
	queue := queues[0]
	return pool{
		submit: func(id int) error {
			queue <- id
			return nil
		},
		close: stop,
	}, nil
}

func openChannelPerWorker(s setup) (pool, error) {
	tasks := s.closures()
	queues, stop := startWorkers(s, s.limit, callEach)
	var turn atomic.Uint32
	return pool{
		submit: func(id int) error {
			queues[turn.Add(1)%uint32(len(queues))] <- tasks[id]
			return nil
		},
		close: stop,
	}, nil
}

func openChannelPerWorkerTyped(s setup) (pool, error) {
	queues, stop := startWorkers(s, s.limit, s.runEach)
	var turn atomic.Uint32
	return pool{
		submit: func(id int) error {
			queues[turn.Add(1)%uint32(len(queues))] <- id
			return nil
		},
		close: stop,
	}, nil
}

// startWorkers spreads s.limit workers and s.queue places, rounded up, over
// the given number of channels. stop drains the channels and waits.
func startWorkers[T any](s setup, channels int, work func(<-chan T)) (queues []chan T, stop func() error) {
	queues = make([]chan T, channels)
	for i := range queues {
		queues[i] = make(chan T, (s.queue+channels-1)/channels)
	}
	var workers sync.WaitGroup
	for i := range s.limit {
		workers.Go(func() { work(queues[i%channels]) })
	}
	return queues, func() error {
		for _, queue := range queues {
			close(queue)
		}
		workers.Wait()
		return nil
	}
}

func callEach(queue <-chan func()) {
	for task := range queue {
		task()
	}
}

func (s setup) runEach(queue <-chan int) {
	for id := range queue {
		s.run(id)
	}
}
