package docs_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEveryGoBlockIsInAGoFile(t *testing.T) {
	found, strays := checkBlocks(t, os.DirFS("../.."))
	if found == 0 {
		t.Error("found no Go block at all")
	}
	for _, b := range strays {
		t.Errorf("%s:%d: no Go file has this block; put it in an Example:%s", b.page, b.line, b.code)
	}
}

func TestOnlyIndentationMayDiffer(t *testing.T) {
	const source = "func f() {\r\n\tx := 1\r\n\r\n\tuse(x)\r\n}\r\n"
	for _, c := range []struct {
		name, text string
		strays     int
	}{
		{"docs/same.md", "```go\nx := 1\n\nuse(x)\n```", 0},
		{"docs/list.md", "- item\n  ```go\n  use(x)\n  ```", 0},
		{"docs/shell.md", "```sh\ngo test\n```\nprose", 0},
		{"docs/changed.md", "```go title\nx := 2\n```", 1},
		{"docs/part.md", "```go\n:= 1\n```", 1},
		{"docs/gap.md", "```go\nfunc f() {\nuse(x)\n```", 1},
		{"docs/unclosed.md", "```go\nother()", 1},
		{"README.md", "```go\nother()\n```\n```go\nuse(x)\n```", 1},
	} {
		repo := fstest.MapFS{"pkg/f.go": {Data: []byte(source)}, c.name: {Data: []byte(c.text)}}
		if _, strays := checkBlocks(t, repo); len(strays) != c.strays {
			t.Errorf("%s: got %v, want %d strays", c.name, strays, c.strays)
		}
	}
}

type block struct {
	page string
	line int
	code string // unindented
}

// checkBlocks counts the Go blocks in the pages of repo, and returns those that are
// in none of its Go files.
func checkBlocks(t *testing.T, repo fs.FS) (found int, strays []block) {
	t.Helper()
	var sources []string
	var blocks []block
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		isPage := name == "README.md" || path.Dir(name) == "docs" && path.Ext(name) == ".md"
		if !isPage && path.Ext(name) != ".go" {
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		if isPage {
			blocks = append(blocks, goBlocks(name, string(text))...)
		} else {
			sources = append(sources, unindent(string(text)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return len(blocks), slices.DeleteFunc(blocks, func(b block) bool {
		return slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, b.code) })
	})
}

func goBlocks(page, text string) []block {
	var blocks []block
	lines := strings.Split(text, "\n")
	isFence := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "```") }
	for i := 0; i < len(lines); i++ {
		if !isFence(lines[i]) {
			continue
		}
		info, body := strings.Fields(strings.TrimLeft(lines[i], " \t`")), lines[i+1:]
		if end := slices.IndexFunc(body, isFence); end >= 0 {
			body = body[:end]
		}
		if len(info) > 0 && info[0] == "go" {
			blocks = append(blocks, block{page, i + 1, unindent(strings.Join(body, "\n"))})
		}
		i += len(body) + 1
	}
	return blocks
}

// unindent trims each line, and puts it between newlines so that only whole lines match.
func unindent(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("\n" + strings.TrimSpace(line))
	}
	return b.String() + "\n"
}
