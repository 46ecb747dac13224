package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// machine describes what the figures were measured on.
func machine() string {
	s := fmt.Sprintf("%s %s/%s, GOMAXPROCS %d", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // elsewhere than on Linux, go without the name
	for line := range strings.Lines(string(cpuinfo)) {
		if key, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(key) == "model name" {
			return s + ", " + strings.TrimSpace(value)
		}
	}
	return s
}

var peerModules = []string{
	"github.com/alitto/pond/v2",
	"github.com/bytedance/gopkg",
	"github.com/destel/rill",
	"github.com/gammazero/workerpool",
	"github.com/panjf2000/ants/v2",
	"github.com/sourcegraph/conc",
	"golang.org/x/sync",
	"golang.org/x/time",
}

// peerVersions lists the releases of the peers that were built in.
func peerVersions() []string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	var versions []string
	for _, dep := range info.Deps {
		if slices.Contains(peerModules, dep.Path) {
			versions = append(versions, strings.TrimPrefix(dep.Path, "github.com/")+" "+dep.Version)
		}
	}
	return versions
}
