package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// An overlay is the pool's source with edits, by path from the repository's root. The go
// command builds it in place of the files, which stay as they are.
type overlay map[string]string

// edit replaces text that occurs exactly once, so that an edit cannot go stale unseen.
func (o overlay) edit(path, old, text string) error {
	source, err := o.read(path)
	if err != nil {
		return err
	}
	if n := strings.Count(source, old); n != 1 {
		return fmt.Errorf("%s has %q %d times, want once", path, old, n)
	}
	o[path] = strings.Replace(source, old, text, 1)
	return nil
}

func (o overlay) read(path string) (string, error) {
	if source, ok := o[path]; ok {
		return source, nil
	}
	source, err := os.ReadFile(path)
	return strings.ReplaceAll(string(source), "\r\n", "\n"), err
}

// steppedFiles are all those that take a lock or use an atomic on a task's way through the pool.
// Package cancel is not among them: the runtime calls its cleanups, outside the stepper's bubble.
var steppedFiles = []string{
	"*.go", "internal/engine/*.go", "internal/flow/*.go", "internal/observe/*.go",
	"internal/queue/*.go", "internal/quota/*.go",
}

// step puts the pool under the stepper, and makes its segments so short that a few tasks
// link, unlink and reuse them. A few tasks earn the inbox or the queue, and a few tombstones a compaction.
func (o overlay) step() error {
	const stepper = "github.com/workpool/workpool/verify/stepper"
	standIns := strings.NewReplacer(`"sync"`, `"`+stepper+`/sync"`, `"sync/atomic"`, `"`+stepper+`/atomic"`)
	for _, pattern := range steppedFiles {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, path := range paths {
			path = filepath.ToSlash(path)
			source, err := o.read(path)
			if err != nil {
				return err
			}
			if !strings.HasSuffix(path, "_test.go") {
				o[path] = standIns.Replace(source)
			}
		}
	}
	return errors.Join(
		o.edit("internal/queue/segment.go", "minCells = 16", "minCells = 3"),
		o.edit("internal/queue/segment.go", "maxCells = 1024", "maxCells = 3"),
		o.edit("internal/engine/inbox.go", "inboxStreak = 8", "inboxStreak = 1"),
		o.edit("internal/engine/inbox.go", "maxFruitless = 64", "maxFruitless = 2"),
		o.edit("internal/engine/owner.go", "ownerStreak = 32", "ownerStreak = 2"),
		o.edit("internal/engine/erase.go", "minCompaction = 64", "minCompaction = 1"),
	)
}

// write saves o in dir, and returns the go command's flag for it.
func (o overlay) write(dir string) (string, error) {
	files := make(map[string]string)
	for path, source := range o {
		files[path] = filepath.Join(dir, strings.ReplaceAll(path, "/", "_"))
		if err := os.WriteFile(files[path], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{files})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}
