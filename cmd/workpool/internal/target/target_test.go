package target

import (
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// TestMain lets the tests run this binary as a command.
func TestMain(m *testing.M) {
	flag.Parse()
	switch flag.Arg(0) {
	case "complain": // of its arguments, unless there are none
		if args := flag.Args()[1:]; len(args) > 0 {
			fmt.Fprintf(os.Stderr, "got %q\nand more\n", args)
			os.Exit(3)
		}
	case "leave": // a process that stays
		child := exec.Command(os.Args[0], "stay", flag.Arg(1))
		child.Stderr = os.Stderr
		if child.Start() != nil {
			os.Exit(1)
		}
	case "stay": // until the listener at an address closes
		if conn, err := net.Dial("tcp", flag.Arg(1)); err == nil {
			_, _ = io.Copy(io.Discard, conn)
		}
	default:
		m.Run()
	}
}

func open(t *testing.T, spec Spec) *Target {
	t.Helper()
	spec.Conns = max(spec.Conns, 1)
	target, err := Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	return target
}

// firstError opens a target and runs one task.
func firstError(t *testing.T, spec Spec) error {
	t.Helper()
	spec.Conns = 1
	target, err := Open(t.Context(), spec)
	if err != nil {
		return err
	}
	defer target.Close()
	return target.Do(t.Context(), 0)
}

// wantError checks that err says want, on one line and without the tests' password.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func writeFile(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// together runs n tasks at once.
func together(t *testing.T, target *Target, n int) {
	t.Helper()
	var tasks sync.WaitGroup
	for i := range n {
		tasks.Go(func() {
			if err := target.Do(t.Context(), i); err != nil {
				t.Error(err)
			}
		})
	}
	tasks.Wait()
}

func TestBadSpecsAreRefusedByName(t *testing.T) {
	lines := writeFile(t, "p.txt", "a\n")
	for want, spec := range map[string]Spec{
		`unknown scheme "mysql"`:               {Address: "mysql://me:hunter2@127.0.0.1/x"},
		"is not a SQLite file":                 {Address: "me:hunter2@tcp(db)/x"},
		"--query: line 1: the quote":           {Query: "SELECT 'a"},
		"q.sql is empty":                       {QueryFile: writeFile(t, "q.sql", " \n")},
		"--tls-ca needs an https":              {Address: "http://127.0.0.1:0", TLSCA: lines},
		"has no certificate in PEM form":       {Address: "https://127.0.0.1:0", TLSCA: lines},
		"--tls-ca does not apply to SQLite":    {TLSCA: lines},
		"needs --query":                        {Address: lines},
		"file is not a database":               {Address: writeFile(t, "x.db", strings.Repeat("text ", 100)), Query: "SELECT * FROM t"},
		"--filter does not apply to HTTP":      {Address: "http://127.0.0.1", Filter: "{}"},
		"--params does not apply to a built":   {Address: "sum", Params: lines},
		"sleep takes a time":                   {Address: "sleep:5"},
		"up to 256 MiB":                        {Address: "aes:1TB"},
		"{{id}} needs values":                  {Query: "SELECT {{id}}"},
		"has no placeholder":                   {Query: "SELECT 1", Params: lines},
		"--header number 1 is not of the form": {Address: "http://127.0.0.1", Headers: []string{"Bearer hunter2"}},
		"body.json is empty":                   {Address: "http://127.0.0.1:0", BodyFile: writeFile(t, "body.json", "")},
		"the URL is not valid":                 {Address: "http://me:hunter/2@127.0.0.1"},
		"placeholders need a body that":        {Address: "http://127.0.0.1", Body: "<a>{{line}}</a>", Params: lines},
		"write them as %2F":                    {Address: "postgres://me:hunter/2@127.0.0.1/x"},
		"password has a /, ? or #":             {Address: "mongodb://me:hunter?2@127.0.0.1/x"},
		"bad PostgreSQL URL":                   {Address: "postgres://me:hunter2@127.0.0.1:port/x"},
		"bad MongoDB URL":                      {Address: "mongodb://me:hunter2@127.0.0.1:port/x"},
		"--collection needs --filter":          {Address: "mongodb://127.0.0.1/x", Collection: "c"},
		"p.txt: line 1: --filter":              {Address: "mongodb://127.0.0.1/x", Filter: `{"_id": {"$oid": "{{line}}"}}`, Params: lines},
		"executable file not found":            {Command: []string{"no-such-program"}},
		"but not the program":                  {Command: []string{"{{line}}"}, Params: lines},
	} {
		wantError(t, firstError(t, spec), want)
	}
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	for _, scheme := range []string{"http", "postgres", "mongodb"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			dead := deadAddress(t)
			err := firstError(t, Spec{Address: fmt.Sprintf("%s://me:hunter2@%s/x", scheme, dead)})
			wantError(t, err, dead)
			wantError(t, err, "refused")
		})
	}
}

func TestBuiltinsSucceed(t *testing.T) {
	for _, address := range append([]string{"sleep:1ms", "aes:5000", "sha256:1KiB"}, Builtins...) {
		together(t, open(t, Spec{Address: address}), 3)
	}
}

func TestACommandGetsWholeArgumentsAndNoShell(t *testing.T) {
	if err := firstError(t, Spec{Command: []string{os.Args[0], "complain"}}); err != nil {
		t.Error(err)
	}
	err := firstError(t, Spec{
		Command: []string{os.Args[0], "complain", "{{line}}", "--password=hunter2"},
		Params:  writeFile(t, "p.txt", "a b; $(c) *\n"),
	})
	wantError(t, err, `exit status 3: got ["a b; $(c) *" "--password=xxxxx"]`)
}

func TestACommandThatLeavesAProcessRunningIsToldSo(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	wantError(t, firstError(t, Spec{Command: []string{os.Args[0], "leave", l.Addr().String()}}), "left a process running")
}
