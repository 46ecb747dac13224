// Command bench measures package cluster against servers that it starts on
// loopback.
//
//	go run ./dev/bench/cluster [-rounds 5] [-postgres URLS] [throughput] [scaling] [memory] [delayed] [crash] [keys] [limit]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/workpool/workpool/cluster/internal/rig"
)

var (
	rounds   = flag.Int("rounds", 5, "how many times to measure each contender")
	only     = flag.String("servers", "", "measure throughput, keys and limit only on these: one, synced or three")
	postgres = flag.String("postgres", os.Getenv("WORKPOOL_POSTGRES_URL"),
		"throwaway PostgreSQL servers for River, separated by spaces; each is matched with the NATS that syncs as it does")
)

func main() {
	rig.Main(map[string]rig.Role{"sleeper": sleeper, "weigher": weigher, "deliverer": deliverer, "caller": caller})
	log.SetFlags(0)
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(names []string) error {
	benchmarks := map[string]func(context.Context, *tabwriter.Writer) error{
		"throughput": throughput, "scaling": scaling, "memory": memory, "delayed": delayed, "crash": crash, "keys": keys, "limit": limit,
	}
	if len(names) == 0 {
		names = []string{"throughput", "scaling", "memory", "delayed", "crash", "keys", "limit"}
	}
	if *rounds < 1 {
		return fmt.Errorf("rounds is %d, want at least 1", *rounds)
	}
	for _, name := range names {
		if benchmarks[name] == nil {
			return fmt.Errorf("benchmark is %q, want throughput, scaling, memory, delayed, crash, keys or limit", name)
		}
	}
	fmt.Printf("%s %s/%s, %d cores; medians of %d rounds, with their range\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds)
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(*rounds)*5*time.Minute)
	defer cancel()
	for _, name := range names {
		fmt.Println()
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		if err := benchmarks[name](ctx, table); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// samples are one contender's measurements.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[len(s)/2] + sorted[(len(s)-1)/2]) / 2
}

func (s samples) String() string {
	return fmt.Sprintf("%.0f (%.0f-%.0f)", s.median(), slices.Min(s), slices.Max(s))
}

// interleave measures each contender once a round, in shuffled order.
func interleave[C any](contenders []C, measure func(C) (float64, error)) ([]samples, error) {
	all := make([]samples, len(contenders))
	for range *rounds {
		for _, i := range rand.Perm(len(contenders)) {
			value, err := measure(contenders[i])
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], value)
		}
	}
	return all, nil
}
