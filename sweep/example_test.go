package sweep_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/workpool/workpool/sweep"
)

// A store serves four calls at a time.
var store = make(chan struct{}, 4)

func put(context.Context, int) error {
	store <- struct{}{}
	defer func() { <-store }()
	time.Sleep(5 * time.Millisecond)
	return nil
}

// The figures of a real sweep vary, so these examples print none.
func ExampleRun() {
	ctx := context.Background()
	result, err := sweep.Run(ctx, func(ctx context.Context) error {
		return put(ctx, sweep.TaskNumber(ctx))
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Answer.Sentence)
}

// This finds the most throughput with p99 under 20 ms, and checks that it lasts for an hour.
func ExampleWithLatencyGoal() {
	result, err := sweep.Run(context.Background(), func(ctx context.Context) error { return put(ctx, 0) },
		sweep.WithLatencyGoal(20*time.Millisecond), sweep.WithHold(time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	switch a := result.Answer; a.Kind {
	case sweep.Knee:
		fmt.Println("workers:", a.Workers)
	case sweep.Noise:
		fmt.Println("workers: from", a.Low, "to", a.High)
	default:
		fmt.Println(a.Sentence)
	}
}

func ExampleAddRows() {
	result, err := sweep.Run(context.Background(), func(ctx context.Context) error {
		sweep.AddRows(ctx, 3)
		return nil
	}, sweep.WithWorkers(2), sweep.WithTasks(10), sweep.WithRounds(2), sweep.WithTuneTime(0))
	if err != nil {
		log.Fatal(err)
	}
	size := result.Sizes[0]
	fmt.Println(size.Rows, "rows in", size.Succeeded, "tasks")
	// Output: 60 rows in 20 tasks
}

// What Write saves is what "workpool report" draws.
func ExampleResult_Write() {
	result, err := sweep.Run(context.Background(), func(ctx context.Context) error { return put(ctx, 0) },
		sweep.WithWorkers(1, 4), sweep.WithTasks(8), sweep.WithRounds(1), sweep.WithTuneTime(0))
	if err != nil {
		log.Fatal(err)
	}
	result.Target = sweep.Target{Name: "the store", Task: "put"}

	var file bytes.Buffer
	if err := result.Write(&file); err != nil {
		log.Fatal(err)
	}
	saved, err := sweep.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(saved.Target.Name, "at", len(saved.Sizes), "sizes")
	// Output: the store at 2 sizes
}
