package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/workpool/workpool/sweep"
)

// TestMain lets the tests run this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("WORKPOOL_TEST_MAIN") != "" {
		main()
	}
	m.Run()
}

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "WORKPOOL_TEST_MAIN=1", "TMPDIR="+dir, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// workpool runs the command in dir, and fails the test on another exit code.
func workpool(t *testing.T, dir string, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	cmd := command(t, dir, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantCode {
		t.Fatalf("%q: got %v, want exit code %d; stderr:\n%s", args, err, wantCode, &errOut)
	}
	return out.String(), errOut.String()
}

func parse(t *testing.T, saved string) *sweep.Result {
	t.Helper()
	r, err := sweep.Read(strings.NewReader(saved))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func contents(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheDemoNeedsNoSetUpAndLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	saved, text := workpool(t, dir, 0, "sweep", "--max-workers=2", "--tasks=4", "--rounds=2", "--tune-time=200ms", "--hold=200ms", "--timeout=1m", "--json=-")
	r := parse(t, saved)
	if len(r.Sizes) != 2 || r.Sizes[1].Succeeded != 8 || r.Tuned.Succeeded != 8 || !strings.HasSuffix(text, "\n"+r.Answer.Sentence+"\n") {
		t.Errorf("got\n%s", text)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func TestASweepIsSavedWithoutSecretsAndCanBeDrawnAgain(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); requests.Add(1)%5 == 0 || password != "hunter2" || r.Header.Get("X-Key") != "hunter3" {
			http.Error(w, "hunter2 hunter3", http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	dir := t.TempDir()
	text, progress := workpool(t, dir, 0, "sweep", strings.Replace(server.URL, "//", "//me:hunter2@", 1)+"/?q=hunter4",
		"-H", "X-Key: hunter3", "-w", "4,2", "-n", "20", "-r", "3", "--tune-time=0", "--hold=0",
		"--json=r.json", "--csv=r.csv", "--html=r.html", "--log=r.log")
	for _, name := range []string{"r.json", "r.csv", "r.html", "r.log"} {
		if all := text + progress + contents(t, dir, name); strings.Contains(all, "hunter") {
			t.Errorf("a secret is in the output or %s:\n%s", name, all)
		}
	}
	if strings.ContainsAny(text+progress, "\x1b\r") || strings.Count(progress, "\n") != 2*(1+3) {
		t.Errorf("a pipe wants a plain line for each round; got\n%q", progress)
	}
	rows, err := csv.NewReader(strings.NewReader(contents(t, dir, "r.csv"))).ReadAll()
	if err != nil || len(rows) != 3 || rows[1][0] != "2" || rows[1][8] != "48" || rows[1][9] != "12" {
		t.Errorf("want 48 successes and 12 failures at 2 workers; got %q, %v", rows, err)
	}
	if got := strings.Count(contents(t, dir, "r.log"), "503 Service Unavailable"); got != 2*(1+3)*4 {
		t.Errorf("the log has %d failures", got)
	}

	again, _ := workpool(t, dir, 0, "report", "r.json", "--html=again.html")
	if again != text || contents(t, dir, "again.html") != contents(t, dir, "r.html") {
		t.Errorf("drawn again, the report differs:\n%s\n%s", text, again)
	}
}

func TestAResultOfVersion1IsDrawnHoweverItWasSaved(t *testing.T) {
	saved := contents(t, "../../sweep/testdata", "v1.json")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{saved, "\uFEFF" + saved, wide} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "r.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, _ := workpool(t, dir, 0, "report", "r.json", "--html=r.html"); !strings.HasSuffix(got, parse(t, saved).Answer.Sentence+"\n") {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestAMistakeGetsOneLineAndLosesNoFile(t *testing.T) {
	dir := t.TempDir()
	files := map[string]string{"old.json": "old", "p.txt": "a", "data.db": "SQLite format 3\x00"}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, want := range map[string]string{
		"sweep --workers 8,0":                           "--workers must be from 1 to 100000, not 0",
		"sweep --hold 25h":                              "--hold must be from 100ms to 24h",
		"sweep --p99 0s":                                "--p99 must be from",
		"sweep --query a --query-file p.txt":            "not both",
		"sweep --query-file p.txt --csv p.txt":          "would be overwritten",
		"sweep --query SELECT{{rand(1,2)}}":             "{{rand(1,2)}} is not one of",
		"sweep --query SELECT(1;COMMIT":                 "--query: a bracket",
		"sweep --rate NaN":                              "--rate must be from",
		"sweep --rounds postgres://me:hunter2@h":        `--rounds takes a whole number, not "postgres://me:xxxxx@h"`,
		"sweep --workers 1-8":                           "--workers takes whole numbers with commas between",
		"sweep sleep --body-file p.txt":                 "--body-file does not apply to a built-in task",
		"sweep --max-workers 0":                         "--max-workers must be from 1",
		"queue status --json=-":                         "--json takes no value",
		"sweep --timeout 5":                             "--timeout takes a time with its unit",
		"sweep sleep --json":                            "--json needs a value: write the result as JSON to this file, or - for stdout",
		"sweep sleep:1ms -w1 -n1 --tune-time=0 --json=": "--json is empty",
		"queue purge emails --all --dir=":               "--dir is empty",
		"sweep -w1 -n1 --tune-time=0 --json sleep":      "give it the name of a file to write",
		"sweep -w1 -n1 --tune-time=0 --csv -r2":         "give it the name of a file to write",
		"sweep --query SELEC --log old.json":            "syntax error",
		"sweep --tasks 5 --time-per-size 1s":            "not both",
		"sweep sleep sum":                               "give one target",
		"sweep --":                                      "no command follows",
		"sweep sleep --html no/such/folder":             "--html: open no/such/folder",
		"sweep sleep --json - --csv -":                  "--json goes to the same place",
		"sweep --json data.db":                          "give it the name of a file to write",
		"sweep --params p.txt --csv ./p.txt":            "would be overwritten",
		"sweep sleep:x --json old.json --csv new.csv":   "sleep takes a time",
		"report old.json":                               "not a sweep result",
		"load-demo data.db":                             "mongodb:// or postgres://",
	} {
		stdout, stderr := workpool(t, dir, 1, strings.Fields(args)...)
		if stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter") {
			t.Errorf("%s: got %q and %q, want %q", args, stdout, stderr, want)
		}
	}
	for name, text := range files {
		if got := contents(t, dir, name); got != text {
			t.Errorf("%s now holds %q", name, got)
		}
	}
	if all, _ := os.ReadDir(dir); len(all) != len(files) {
		t.Errorf("the folder now holds %v", all)
	}
}

func TestCtrlCPrintsAndSavesWhatWasMeasured(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C alone")
	}
	dir := t.TempDir()
	cmd := command(t, dir, "sweep", "sleep", "-w", "1,2", "-n", "5", "-r", "1000", "--tune-time=0", "--json=r.json")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	progress, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "round 2") {
			break
		}
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, progress); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("got %v, want exit code 130", err)
	}
	r := parse(t, contents(t, dir, "r.json"))
	if !r.Incomplete || r.Sizes[0].Succeeded < 5 || !strings.Contains(stdout.String(), "round 1") || !strings.Contains(stdout.String(), "cut short") {
		t.Errorf("got\n%s", &stdout)
	}
}

// Ctrl-C also ends the program that reads the output, and writing to it is then fatal.
func TestAClosedPipeLosesNoFile(t *testing.T) {
	for _, outputs := range [][]string{{"--json=-", "--csv=a", "--log=b"}, {"--log=-", "--csv=a", "--json=b"}} {
		dir := t.TempDir()
		cmd := command(t, dir, append([]string{"sweep", "-w1", "-n1", "-r1", "--tune-time=0", "--timeout=1m"}, outputs...)...)
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		r.Close()
		cmd.Stdout = w
		if err := cmd.Run(); err == nil {
			t.Errorf("%q: it succeeded without writing to stdout", outputs)
		}
		w.Close()
		if contents(t, dir, "a") == "" || contents(t, dir, "b") == "" {
			t.Errorf("%q: a file is empty", outputs)
		}
		if all, _ := os.ReadDir(dir); len(all) != 2 {
			t.Errorf("%q: the folder holds %v", outputs, all)
		}
	}
}

func TestABodyFileIsJSONHoweverItWasSaved(t *testing.T) {
	var last atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		last.Store(new(r.Header.Get("Content-Type") + " " + string(body)))
	}))
	defer server.Close()
	for saved, want := range map[string]string{
		"\uFEFF[1]":               "application/json [1]",
		"\xff\xfe[\x001\x00]\x00": "application/json [1]",
		"\xff\xfe\x00\r\n\x80":    " \xff\xfe\x00\r\n\x80", // not JSON, so sent as it is
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "body"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		workpool(t, dir, 0, "sweep", server.URL, "--body-file=body", "-w1", "-n1", "-r1", "--tune-time=0")
		if got := *last.Load(); got != want {
			t.Errorf("%q was sent as %q, want %q", saved, got, want)
		}
	}
}
