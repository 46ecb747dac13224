package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	library "github.com/workpool/workpool"
	"github.com/workpool/workpool/cluster"
	"github.com/workpool/workpool/cluster/embedded"
	"github.com/workpool/workpool/cmd/workpool/internal/target"
	"github.com/workpool/workpool/cmd/workpool/internal/weather"
	"github.com/workpool/workpool/sweep"
)

// TestSurface finds each thing in the command that a script can depend on, and gives
// it as an attribute of the test. dev/verify/api holds those to their record.
func TestSurface(t *testing.T) {
	s := surface{t}
	root := newRoot()
	root.InitDefaultCompletionCmd()
	s.command(root)
	for _, name := range target.Builtins {
		s.add("target %s", name)
	}
	for _, scheme := range target.Schemes() {
		s.add("target %s://", scheme)
	}
	for field := range reflect.TypeFor[weather.Reading]().Fields() {
		s.add("demo %s.%s %s", target.DemoName, field.Tag.Get("bson"), field.Type)
	}
	s.jsonType("sweep --json ", reflect.TypeFor[sweep.Result]())
	s.sweepOutputs()
	s.queueOutputs()
}

type surface struct{ t *testing.T }

func (s surface) add(format string, args ...any) {
	s.t.Attr("surface", fmt.Sprintf(format, args...))
}

func (s surface) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// command lists an inherited flag under each command that takes it, so that where it
// is declared may change.
func (s surface) command(cmd *cobra.Command) {
	s.add("command %s", cmd.CommandPath())
	for _, alias := range cmd.Aliases {
		s.add("command %s %s", cmd.Parent().CommandPath(), alias)
	}
	flag := func(f *pflag.Flag) {
		s.add("flag %s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type())
		if f.Shorthand != "" {
			s.add("flag %s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name)
		}
	}
	cmd.LocalFlags().VisitAll(flag)
	cmd.InheritedFlags().VisitAll(flag)
	for _, sub := range cmd.Commands() {
		s.command(sub)
	}
}

// jsonType lists the fields of a type, since no one sweep fills them all.
func (s surface) jsonType(path string, t reflect.Type) {
	switch {
	case t == reflect.TypeFor[time.Time]():
		s.add("output %s time", path)
	case t.Kind() == reflect.Pointer:
		s.jsonType(path, t.Elem())
	case t.Kind() == reflect.Slice:
		s.jsonType(path+"[]", t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			switch {
			case field.Anonymous && name == "":
				s.jsonType(path, field.Type)
			case strings.Contains(options, "omit"):
				s.jsonType(path+"."+name+"?", field.Type)
			case field.IsExported():
				s.jsonType(path+"."+name, field.Type)
			}
		}
	default:
		s.add("output %s %s", path, t.Kind())
	}
}

// jsonText lists the fields of the values in a text.
func (s surface) jsonText(source, text string) {
	for values := json.NewDecoder(strings.NewReader(text)); values.More(); {
		var value any
		s.must(values.Decode(&value))
		s.jsonValue(source+" ", value)
	}
}

func (s surface) jsonValue(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			s.jsonValue(path+"."+name, field)
		}
	case []any:
		for _, item := range value {
			s.jsonValue(path+"[]", item)
		}
	case float64:
		s.add("output %s number", path)
	case nil:
		s.add("output %s null", path)
	default:
		s.add("output %s %T", path, value)
	}
}

// sweepOutputs sweeps a server at which some tasks fail.
func (s surface) sweepOutputs() {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%2 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	dir := s.t.TempDir()
	table, _ := workpool(s.t, dir, 0, "sweep", server.URL, "-w1", "-n2", "-r1", "--tune-time=0", "--csv=-", "--log=log")
	s.jsonText("sweep --log", contents(s.t, dir, "log"))
	header, err := csv.NewReader(strings.NewReader(table)).Read()
	s.must(err)
	for i, name := range header {
		s.add("output sweep --csv column %02d %s", i+1, name)
	}
}

func (s surface) queueOutputs() {
	server, err := embedded.Start(s.t.TempDir(), embedded.WithoutSync(), embedded.WithListen("127.0.0.1:0"))
	s.must(err)
	defer server.Close()
	s.fillQueues(server)
	record := func(args ...string) {
		printed, _ := workpool(s.t, s.t.TempDir(), 0, append([]string{"queue", "--json", "--url", server.URL()}, args...)...)
		s.jsonText("queue "+args[0]+" --json", printed)
	}
	for _, args := range [][]string{
		{"status"}, {"list", "dead"}, {"retry", "dead", "1"}, {"purge", "dead", "--all"},
		{"tasks", "waiting"}, {"run", "waiting", "1"}, {"cancel", "waiting", "1", "d1"},
		{"pause", "waiting"}, {"resume", "waiting"}, {"update", "waiting", "--capacity=9"}, {"delete", "waiting"},
	} {
		record(args...)
	}
	limit, err := cluster.OpenLimit(s.t.Context(), server.Conn(), "partner", 1)
	s.must(err)
	s.must(limit.Do(s.t.Context(), func(context.Context) error {
		record("limit", "partner")
		return nil
	}))
}

type verbatim struct{}

func (verbatim) Encode(task string) ([]byte, error) { return []byte(task), nil }
func (verbatim) Decode(data []byte) (string, error) { return string(data), nil }

// fillQueues makes a bounded queue with two dead letters, and an unbounded one with a
// queued task and a delayed one. Of each two, one is text and has a header.
func (s surface) fillQueues(server *embedded.Server) {
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	header := cluster.WithHeader("NAME", "value")
	waiting, err := cluster.Open[string](ctx, server.Conn(), "waiting", cluster.WithCodec(verbatim{}))
	s.must(err)
	_, _, err = waiting.Enqueue(ctx, "text", header, cluster.WithStart(time.Now().Add(time.Hour)))
	s.must(errors.Join(err, waiting.Submit(ctx, "\xff")))

	q, err := cluster.Open[string](ctx, server.Conn(), "dead", cluster.WithCodec(verbatim{}), cluster.WithCapacity(2),
		cluster.WithAttempts(1), cluster.WithLogger(slog.New(slog.DiscardHandler)))
	s.must(err)
	pool, err := library.New(1, library.WithErrorHandler(func(error) {}))
	s.must(err)
	defer pool.Close()
	ended := make(chan error, 1)
	go func() { ended <- q.Work(ctx, pool, func(context.Context, string) error { panic("no") }) }()
	_, _, err = q.Enqueue(ctx, "text", header)
	s.must(errors.Join(err, q.Submit(ctx, "\xff"), q.Wait(ctx)))
	stop()
	s.must(<-ended)
}
