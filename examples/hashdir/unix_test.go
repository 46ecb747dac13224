//go:build linux || darwin

package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestSha256sumAcceptsAwkwardNames(t *testing.T) {
	if _, err := exec.LookPath("sha256sum"); err != nil {
		t.Skip(err)
	}
	names := []string{"-", " space ", "*star", `back\slash`, `literal\n`, "new\nline", "return\r", "dir\n/日本"}
	tree(t, names...)
	stdout, _, err := hashdir(t, ".")
	must(t, err)
	check := exec.CommandContext(t.Context(), "sha256sum", "--strict", "-c", "-")
	check.Stdin = strings.NewReader(stdout)
	check.Env = append(os.Environ(), "LC_ALL=C")
	out, err := check.CombinedOutput()
	if err != nil || strings.Count(string(out), ": OK\n") != len(names) {
		t.Errorf("sha256sum: %v\n%s\non\n%s", err, out, stdout)
	}
}

func TestOnlyTheRootLinkIsFollowedAndPipesAreSkipped(t *testing.T) {
	tree(t, "real/file")
	must(t, os.Symlink("real", "link"))
	must(t, os.Symlink(".", "real/loop"))
	must(t, os.Symlink("absent", "real/dangling"))
	must(t, syscall.Mkfifo("real/pipe", 0o644))
	stdout, _, err := hashdir(t, "link")
	if want := line("real/file", "link/file"); err != nil || stdout != want {
		t.Errorf("got %q, %v; want %q", stdout, err, want)
	}
}

func TestFileReplacedByAPipeOrDeviceDoesNotHang(t *testing.T) {
	tree(t)
	must(t, syscall.Mkfifo("pipe", 0o644))
	for _, path := range []string{"pipe", os.DevNull} {
		if _, err := hashFile(t.Context(), path); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestUnreadableEntriesAreReportedAndTheRestGoOn(t *testing.T) {
	tree(t, "a", "z")
	// Not even root can open a path that is too long. At the level where these
	// become so, one directory and one file fail.
	root, err := os.OpenRoot(".")
	must(t, err)
	defer root.Close()
	dir, file := strings.Repeat("d", 200), strings.Repeat("f", 200)
	for depth := range 25 {
		path := strings.Repeat(dir+"/", depth)
		must(t, root.Mkdir(path+dir, 0o755))
		must(t, root.WriteFile(path+file, nil, 0o644))
	}

	stdout, stderr, err := hashdir(t, ".")
	if err == nil || !strings.Contains(err.Error(), "could not read 2 ") {
		t.Errorf("got %v, want two failures", err)
	}
	if !strings.Contains(stderr, dir+": ") || !strings.Contains(stderr, file+": ") {
		t.Errorf("the directory and the file are not both reported:\n%s", stderr)
	}
	if !strings.HasPrefix(stdout, line("a", "./a")) || !strings.HasSuffix(stdout, line("z", "./z")) {
		t.Errorf("readable files are missing:\n%s", stdout)
	}
}
