package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// tree returns a new directory with a file of three bytes at each of paths.
func tree(t *testing.T, paths ...string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	for _, path := range paths {
		if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.WriteFile(path, []byte("abc"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestTreeDeeperAndWiderThanThePoolIsAddedUp(t *testing.T) {
	paths := []string{strings.Repeat("d/", 50) + "file"}
	for i := range 100 {
		paths = append(paths, fmt.Sprintf("%d/%d/file", i/10, i%10))
	}
	root := tree(t, paths...)
	for _, workers := range []int{1, 2, 16} {
		var out strings.Builder
		err := run(t.Context(), root.Name(), workers, &out)
		if want := "161 directories, 101 files, 303 bytes\n"; err != nil || out.String() != want {
			t.Errorf("%d workers: got %q, %v; want %q", workers, &out, err, want)
		}
	}
}

func TestLinksAreNotFollowed(t *testing.T) {
	root := tree(t, "file")
	if err := root.Symlink(".", "loop"); err != nil {
		t.Skip(err)
	}
	var out strings.Builder
	err := run(t.Context(), filepath.Join(root.Name(), "loop"), 2, &out)
	if want := "1 directories, 1 files, 3 bytes\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
}

func TestUnreadableDirectoryIsReportedAndTheRestCounted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the path would not be too long")
	}
	// Not even root can open a path that is too long.
	root := tree(t, "a/file", strings.Repeat(strings.Repeat("d", 200)+"/", 25)+"file", "z/file")
	var out strings.Builder
	err := run(t.Context(), root.Name(), 2, &out)
	if !errors.Is(err, syscall.ENAMETOOLONG) || !strings.Contains(out.String(), " 2 files, 6 bytes") {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestFailuresPrintNoTotals(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	if err := run(cancelled, t.TempDir(), 1, &out); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	if err := run(t.Context(), filepath.Join(t.TempDir(), "absent"), 1, &out); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent directory: got %v", err)
	}
	if out.Len() > 0 {
		t.Errorf("printed %q", &out)
	}
}

func TestBadWorkerCountIsNamed(t *testing.T) {
	if err := run(t.Context(), ".", 0, io.Discard); err == nil || !strings.Contains(err.Error(), "-workers") {
		t.Errorf("got %v", err)
	}
}
