package main

import (
	"iter"
	"os"
	"strings"
)

// regularFiles yields the path of each regular file under root, sorted within each
// directory, and an error for each directory that it cannot list. Root may be a
// symbolic link; no other link is followed.
func regularFiles(root string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { walk(root, yield) }
}

func walk(dir string, yield func(string, error) bool) bool {
	entries, err := os.ReadDir(dir) // after an error, these are the entries before it
	if err != nil && !yield("", err) {
		return false
	}
	for _, entry := range entries {
		// filepath.Join would turn "./-" into "-", which sha256sum takes for its
		// standard input, and "link/.." into the wrong directory.
		path := strings.TrimSuffix(dir, "/") + "/" + entry.Name()
		switch {
		case entry.IsDir() && !walk(path, yield):
			return false
		case entry.Type().IsRegular() && !yield(path, nil):
			return false
		}
	}
	return true
}
