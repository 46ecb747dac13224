package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
)

const stepperPath = "github.com/workpool/workpool/cluster/dev/verify/stepper"

// A rewrite changes every match in the stepped files whose paths have a prefix. None adds a line, so stack
// traces fit the source.
type rewrite struct {
	under, pattern, text string
}

// lockedFunc matches the declaration of a function whose name says that it needs a lock, up to its body.
const lockedFunc = `(?m)^func (?:\([^)]*\) )?\w+Locked[(\[](?:.*,\n)*.*? \{`

var rewrites = []rewrite{
	{"", `"sync"`, `"` + stepperPath + `/sync"`},
	{"", `"sync/atomic"`, `"` + stepperPath + `/atomic"`},
	{"", `runtime\.AddCleanup\(`, `_ = runtime.GC; stepper.AddCleanup(`},
	{"", `(?m)^func \(.*\) AfterFunc\(.*? \{`, `$0 defer steppersync.UnderContext()();`},

	// The engine's lock knows when a turn ends, and the functions that need it ask whether it is held.
	{inEngine, `(?s)(\ntype engine\[.*?\n\tmu +)park\.Mutex`, `${1}sync.EngineMutex`},
	{inEngine, `\b(e|[\w.]*engine)\.mu\.Unlock\(\)`, `$1.mu.CheckAndUnlock(&$1.tree)`},
	{inEngine, lockedFunc, `$0 steppersync.AssertEngineLocked();`},
	{"", lockedFunc, `$0 steppersync.AssertLocked();`},

	// A try that fails changes nothing, so more of them would only be more steps.
	{"internal/brief/", `\btriesAtMost += \d+`, `triesAtMost = 0`},

	// A few tasks link, unlink and reuse segments, and a few erased cells bring a compaction.
	{"", `\b(minCells|maxCells) += \d+`, `$1 = 3`},
	{"", `\bminCompaction += \d+`, `minCompaction = 1`},
}

// step puts the pool under the stepper. It fails if a rewrite matches nothing, so that none goes stale unseen.
func (o overlay) step() error {
	sources, err := o.stepped()
	if err != nil {
		return err
	}
	var stale []error
	for _, r := range rewrites {
		if !r.apply(sources) {
			stale = append(stale, fmt.Errorf("no file under %q matches %s", r.under, r.pattern))
		}
	}
	for path, source := range sources {
		source = addImport(source, "stepper", stepperPath)
		sources[path] = addImport(source, "steppersync", stepperPath+"/sync")
	}
	maps.Copy(o, sources)
	return errors.Join(stale...)
}

// stepped returns the source of the root package and of all internal ones but the tuner, which has no lock, and
// edge, which lies outside the pool.
func (o overlay) stepped() (sources overlay, err error) {
	sources = overlay{}
	for _, pattern := range []string{"*.go", "internal/*/*.go", "internal/*/*/*.go"} {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			path = filepath.ToSlash(path)
			if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/tune/") || strings.HasPrefix(path, "internal/edge/") {
				continue
			}
			sources[path], err = o.read(path)
			if err != nil {
				return nil, err
			}
		}
	}
	return sources, nil
}

func (r rewrite) apply(sources overlay) (matched bool) {
	pattern := regexp.MustCompile(r.pattern)
	for path, source := range sources {
		if strings.HasPrefix(path, r.under) && pattern.MatchString(source) {
			sources[path] = pattern.ReplaceAllString(source, r.text)
			matched = true
		}
	}
	return matched
}

var packageClause = regexp.MustCompile(`(?m)^package \w+`)

// addImport imports path under a name, if a rewrite has used that.
func addImport(source, name, path string) string {
	if !regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(source) {
		return source
	}
	end := packageClause.FindStringIndex(source)[1]
	return fmt.Sprintf("%s; import %s %q%s", source[:end], name, path, source[end:])
}
