package main

import (
	"encoding/json"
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
