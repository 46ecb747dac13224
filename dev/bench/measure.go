package main

import (
	"fmt"
	"runtime"
	"time"
)

// measure runs n tasks on one entrant and checks the run.
func measure(e entrant, k kind, n int) (sample, error) {
	baseline := runtime.NumGoroutine()
	t, err := e.prepare(n)
	if err != nil {
		return sample{}, err
	}
	runtime.GC() // so that nobody collects another's garbage
	growth := watchHeap(k)

	var before, after runtime.MemStats
	var elapsed, cpu time.Duration
	runtime.ReadMemStats(&before)
	peak, err := supervise(patience(n), k != kindIdle, func() error {
		cpuStart, start := cpuTime(), time.Now()
		err := t.run()
		elapsed, cpu = time.Since(start), cpuTime()-cpuStart
		return err
	})
	if err != nil {
		return sample{}, err
	}
	runtime.ReadMemStats(&after)
	kept := growth()
	if err := t.finish(); err != nil {
		return sample{}, err
	}
	settle(baseline)

	tasks := float64(n)
	s := sample{
		time:       float64(max(elapsed, 1)) / tasks, // a coarse clock may not have moved
		cpu:        float64(cpu) / tasks,
		allocs:     float64(after.Mallocs-before.Mallocs) / tasks,
		bytes:      float64(after.TotalAlloc-before.TotalAlloc) / tasks,
		goroutines: max(peak-baseline, 0),
		kept:       kept,
	}
	if t.delays != nil {
		delays := t.delays()
		s.p50, s.p99 = quantile(delays, 0.5), quantile(delays, 0.99)
	}
	return s, nil
}

// patience is how long n tasks may take before the run counts as stuck, which
// is how a lost task shows where something waits for it.
func patience(n int) time.Duration {
	return time.Minute + time.Duration(n)*20*time.Microsecond
}

// supervise calls run, gives up on it after timeout, and returns the most
// goroutines seen. If poll is set it keeps looking, but ever less often, so
// that a long run is not charged the CPU time of being watched.
func supervise(timeout time.Duration, poll bool, run func() error) (peak int, err error) {
	start, peak := time.Now(), runtime.NumGoroutine()
	done := make(chan error, 1)
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	go func() { done <- run() }()
	for {
		if poll {
			timer.Reset(max(2*time.Millisecond, time.Since(start)/16))
		}
		select {
		case err := <-done:
			return peak, err
		case <-timer.C:
		}
		if time.Since(start) >= timeout {
			return peak, fmt.Errorf("still running after %v: a task was lost, or the pool is stuck", timeout)
		}
		peak = max(peak, runtime.NumGoroutine()-1) // less the one that calls run
	}
}

// settle lets a contender's goroutines exit before the next one's are counted.
func settle(baseline int) {
	for range 100 {
		runtime.Gosched()
		if runtime.NumGoroutine() <= baseline {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// calibrate returns the task count that takes an entrant about goal. Its trial
// runs double as the warm-up.
func calibrate(e entrant, r row, goal time.Duration) (int, error) {
	for n := max(1000, r.minTasks/10); ; {
		s, err := measure(e, r.kind, n)
		if err != nil {
			return 0, err
		}
		enough := int(min(float64(goal)/s.time, maxTasks))
		if n >= enough/4 {
			return max(enough, r.minTasks, 1), nil
		}
		n = min(20*n, enough/3) // in steps: a short run is a poor guide to a long one
	}
}

// taskCount returns how many tasks each of an entrant's rounds gets.
func taskCount(e entrant, r row, o options) (int, error) {
	switch {
	case r.tasks > 0 && o.tasks > 0:
		return min(r.tasks, o.tasks), nil // a million tasks of 100 ms would take hours
	case r.tasks > 0:
		return r.tasks, nil
	case o.tasks > 0:
		return o.tasks, nil
	}
	return calibrate(e, r, o.time)
}

// harnessCost returns the nanoseconds per empty task that are the harness's
// own, by calling the tasks in place of submitting them.
func harnessCost(typed bool) (float64, error) {
	inline := driver{waits: waitsByClosing, open: func(s setup) (pool, error) {
		if typed {
			return pool{submit: func(id int) error { s.run(id); return nil }, close: nothing}, nil
		}
		tasks := s.closures()
		return pool{submit: func(id int) error { tasks[id](); return nil }, close: nothing}, nil
	}}
	e := onPools([]driver{inline}, flood{empty, 1, 1, typed})[0]
	times := make([]float64, 5)
	for i := range times {
		s, err := measure(e, kindSpeed, 1<<19)
		if err != nil {
			return 0, err
		}
		times[i] = s.time
	}
	return quantile(times, 0.5), nil
}
