package main

import "time"

// shardedLimit and shardedQueue are ultrapool's defaults on up to five cores: two shards, each
// with 2,048 workers and room for 1,024 tasks.
const shardedLimit, shardedQueue = 4096, 2048

var shardedSubmitters = []int{2, 200}

// shardedTasks are the tasks of ultrapool's own benchmark.
var shardedTasks = []struct {
	name, title string
	work        work
	perWorker   int // the fewest tasks, or starting and stopping the workers is what gets timed
}{
	{"crc32-64b", "CRC-32 of 64 bytes", checksumming(64), 50},
	{"mutex", "A shared mutex", locking(), 50},
	{"scan-4k", "Scan of 4 kB", scanning(4 << 10), 50},
	{"mixed", "Four CRCs to one AES", mixing(5, checksumming(64), encrypting(1<<10)), 50},
	{"sha256-1k", "SHA-256 of 1 kB", hashing(1 << 10), 50},
	{"aes-1k", "AES of 1 kB", encrypting(1 << 10), 50},
	{"aes-8k", "AES of 8 kB", encrypting(8 << 10), 10},
	{"sleep-1us", "Sleep 1 µs", sleeping(time.Microsecond), 50},
	{"sleep-50ms", "Sleep 50 ms", sleeping(50 * time.Millisecond), 10},
}

func shardedRows() []row {
	var rows []row
	for _, task := range shardedTasks {
		for _, submitters := range shardedSubmitters {
			rows = append(rows, row{
				name:     shardedName(task.name, submitters),
				entrants: onPools(shardedPools, crowd{flood{task.work, submitters, shardedLimit, false}, shardedQueue}),
				targets:  []target{level(named(sharded))},
				minTasks: task.perWorker * shardedLimit,
			})
		}
	}
	return rows
}

func shardedName(task string, submitters int) string {
	return floodName("sharded-"+task, submitters, shardedLimit)
}
