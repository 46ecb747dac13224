package target

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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
		"is not a SQLite file":                 {Address: "host=x password=hunter2"},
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
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			l.Close()
			err = firstError(t, Spec{Address: fmt.Sprintf("%s://me:hunter2@%s/x", scheme, l.Addr())})
			wantError(t, err, l.Addr().String())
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

func TestHTTPSendsWhatItIsGiven(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("X-Key"), r.Header.Get("Content-Type"), string(body)}, "|")
	}))
	defer server.Close()
	values := writeFile(t, "p.csv", "id;name\n7;\"a/\"\"b\"\"&\"\n")
	for want, spec := range map[string]Spec{
		`GET|/a%2F%22b%22&?id=7|hunter2||`:                     {Address: "/{{name}}?id={{id}}", Headers: []string{"X-Key: hunter2"}},
		`POST|/||application/json|{"n":7,"s":"a/\"b\"\u0026"}`: {Body: `{"n":{{id}},"s":"{{name}}"}`},
		`PUT|/|||a/"b"&`: {Method: "put", Body: "{{name}}"},
		`POST|/||` + formType + `|s=a%2F%22b%22%26`: {Body: "s={{name}}", Headers: []string{"Content-Type: " + formType}},
	} {
		spec.Address, spec.Params = server.URL+spec.Address, values
		if err := firstError(t, spec); err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestHTTPErrorsAndRedirectsAreFailures(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/", http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()
	wantError(t, firstError(t, Spec{Address: server.URL + "/moved"}), "302 Found")
	wantError(t, firstError(t, Spec{Address: server.URL + "/missing?q=hunter2"}), "404 Not Found")
}

func TestHTTPKeepsAConnectionForEachWorker(t *testing.T) {
	const workers = 12
	var arrived [2]sync.WaitGroup
	var requests, conns atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		wave := &arrived[(requests.Add(1)-1)/workers]
		wave.Done()
		wave.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	target := open(t, Spec{Address: server.URL, Conns: workers})
	for i := range arrived {
		arrived[i].Add(workers)
		together(t, target, workers)
	}
	if conns.Load() != workers {
		t.Errorf("two waves of %d requests opened %d connections", workers, conns.Load())
	}
}
