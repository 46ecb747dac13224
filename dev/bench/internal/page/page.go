// Package page puts measured figures into the repository's Markdown pages.
//
// A page marks the place of each set of figures with two comments:
//
//	<!--figures:NAME-->
//	<!--end-->
package page

import (
	"fmt"
	"os"
	"strings"
)

// Performance is the page that has most of the figures, from the root of the repository.
const Performance = "docs/performance.md"

// Fill replaces the figures called name in file with markdown.
func Fill(file, name, markdown string) error {
	before, after, err := split(file, name)
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(before+"\n\n"+strings.TrimSpace(markdown)+"\n\n"+after), 0o666)
}

// Check returns an error if file has no place for the figures called name.
func Check(file, name string) error {
	_, _, err := split(file, name)
	return err
}

// split returns what stands before and after the figures, with the comments.
func split(file, name string) (before, after string, err error) {
	const opening, end = "<!--figures:", "<!--end-->"
	text, err := os.ReadFile(file)
	if err != nil {
		return "", "", err
	}
	start := opening + name + "-->"
	before, rest, _ := strings.Cut(string(text), start)
	old, after, found := strings.Cut(rest, end)
	if !found || strings.Contains(old, opening) {
		return "", "", fmt.Errorf("%s has no %s with an %s of its own", file, start, end)
	}
	return before + start, end + after, nil
}
