package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree makes the working directory a new one that holds the named files. Each
// contains its own name.
func tree(t *testing.T, names ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(name), 0o644))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hashdir(t *testing.T, root string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	err = run(t.Context(), root, 4, &out, &errOut)
	return out.String(), errOut.String(), err
}

func line(content, name string) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(content)), name)
}

func TestSumsComeInTheOrderOfTheWalk(t *testing.T) {
	var names []string
	var want string
	for i := range 200 {
		name := fmt.Sprintf("%02d/%d", i/10, i%10)
		names = append(names, name)
		want += line(name, "./"+name)
	}
	tree(t, names...)
	stdout, stderr, err := hashdir(t, ".")
	must(t, err)
	if stdout != want {
		t.Errorf("got\n%swant\n%s", stdout, want)
	}
	if !strings.HasPrefix(stderr, "hashed 200 files") {
		t.Errorf("summary is %q", stderr)
	}
}

func TestEmptyAndLargeFilesAreHashedWhole(t *testing.T) {
	tree(t)
	large := strings.Repeat("0123456", len(buffer{}))
	must(t, os.WriteFile("empty", nil, 0o644))
	must(t, os.WriteFile("large", []byte(large), 0o644))
	stdout, _, err := hashdir(t, "./")
	if want := line("", "./empty") + line(large, "./large"); err != nil || stdout != want {
		t.Errorf("got %q, %v; want %q", stdout, err, want)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	tree(t, "file")
	for _, c := range []struct {
		root    string
		workers int
		want    string
	}{
		{"", 1, "name a directory"},
		{"absent", 1, "absent"},
		{"file", 1, "file is not a directory"},
		{".", 0, "-workers"},
	} {
		err := run(t.Context(), c.root, c.workers, io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("root %q, %d workers: got %v, want %q", c.root, c.workers, err, c.want)
		}
	}
}

type cancellingWriter struct {
	strings.Builder
	cancel context.CancelFunc
}

func (w *cancellingWriter) Write(p []byte) (int, error) {
	w.cancel()
	return w.Builder.Write(p)
}

func TestInterruptLeavesWholeLinesAndAnError(t *testing.T) {
	names := make([]string, 200) // enough to flush the output on the way
	for i := range names {
		names[i] = fmt.Sprint(i)
	}
	tree(t, names...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &cancellingWriter{cancel: cancel}
	if err := run(ctx, ".", 4, out, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	if got := out.String(); strings.Count(got, "\n") >= len(names) || !strings.HasSuffix(got, "\n") {
		t.Errorf("output is not some of the lines, whole:\n%s", got)
	}
}

func TestInterruptStopsInsideAFile(t *testing.T) {
	tree(t, "file")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := hashFile(ctx, "file"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	tree(t, "file")
	r, w := io.Pipe()
	r.Close()
	if err := run(t.Context(), ".", 1, w, io.Discard); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the write's error", err)
	}
}

func TestGoInstallationIsFound(t *testing.T) {
	_, err := os.Stat(filepath.Join(goRoot(t.Context()), "src", "sync", "mutex.go"))
	must(t, err)
}
