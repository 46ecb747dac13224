package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/workpool/workpool"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parse returns the orders in the job's output by id, and checks that each is there once, at its price.
func parse(t *testing.T, output []byte) map[string]order {
	t.Helper()
	orders := make(map[string]order)
	for line := range bytes.Lines(output) {
		var o order
		must(t, json.Unmarshal(line, &o))
		if _, twice := orders[o.ID]; twice || o.UnitCents != listPrice(o.SKU) {
			t.Errorf("repeated or mispriced: %s", line)
		}
		orders[o.ID] = o
	}
	return orders
}

// runOn runs the job on a file with that text, and returns its output file, if that is left.
func runOn(t *testing.T, text, comma string) (output []byte, err error) {
	dir := t.TempDir()
	c := config{in: filepath.Join(dir, "in.csv"), out: filepath.Join(dir, "out.jsonl"), comma: comma, capacity: ceiling}
	must(t, os.WriteFile(c.in, []byte(text), 0o666))
	err = run(t.Context(), c, nil, io.Discard)
	output, _ = os.ReadFile(c.out)
	return output, err
}

func TestSampleIsPriced(t *testing.T) {
	var out bytes.Buffer
	must(t, run(t.Context(), config{in: "testdata/orders.csv", comma: ",", capacity: ceiling}, &out, io.Discard))
	got := parse(t, out.Bytes())
	if o := got["A-1004"]; len(got) != 5 || o.SKU != "salt & pepper" || o.Quantity != 3 {
		t.Errorf("got %v", got)
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameResult(t *testing.T) {
	want := map[string]order{"1": {ID: "1", SKU: "café", Quantity: 2, UnitCents: listPrice("café")}}
	for text, comma := range map[string]string{
		"order,sku,quantity\n1,café,2":                             ",",
		"\uFEFF\"order\",\"sku\",\"quantity\"\r\n1,\"café\",2\r\n": ",",
		"\n,,\nQuantity, SKU ,note,Order\n \n2, café,,1\n,,,\n":    ",",
		"order;sku;quantity\n1;café;2\n":                           ";",
	} {
		if output, err := runOn(t, text, comma); err != nil || !maps.Equal(parse(t, output), want) {
			t.Errorf("%q: got %s, %v", text, output, err)
		}
	}
}

func TestBadInputIsNamedAndLeavesNoOutput(t *testing.T) {
	const good = "order,sku,quantity\n1,mug,2\n"
	for text, want := range map[string]string{
		"":                                    "empty",
		"order;sku;quantity\n":                "-comma",
		"Orders in March\n" + good:            "the first row must name the columns",
		"order,sku,quantity,note\r1,mug,2,\r": "CR alone",
		"order,sku,quantity,SKU\n":            `two columns are named "sku"`,
		"\xff\xfeo\x00r\x00":                  "not UTF-8",
		good + "2,caf\xe9,1\n":                "line 3: the text is not UTF-8",
		good + "2,mug,1.000\n":                `line 3: the quantity is "1.000"`,
		good + "2,mug,1,000\n":                "line 3: 4 columns",
		good + "Total,,2\n":                   "line 3: the order or the sku is empty",
		good + "2,\"mug,1\n":                  "line 3",
	} {
		if output, err := runOn(t, text, ","); err == nil || !strings.Contains(err.Error(), want) || output != nil {
			t.Errorf("%q: got %q, %v; want an error with %q", text, output, err, want)
		}
	}
}

func TestBadSettingsAreNamedAndNoFileIsOverwritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "orders.csv")
	must(t, os.WriteFile(file, []byte("precious"), 0o666))
	for want, c := range map[string]config{
		"-comma":    {in: file, comma: "ab", capacity: 1},
		"-capacity": {in: file, comma: ","},
		"exists":    {in: file, out: file, comma: ",", capacity: 1},
	} {
		if err := run(t.Context(), c, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if text, err := os.ReadFile(file); string(text) != "precious" {
		t.Errorf("the input is now %q, %v", text, err)
	}
}

// numbered yields n orders, or never ends if n is negative.
func numbered(n int) iter.Seq2[order, error] {
	return func(yield func(order, error) bool) {
		for i := 0; i != n; i++ {
			if !yield(order{ID: fmt.Sprint(i), SKU: fmt.Sprint("sku-", i), line: i + 2}, nil) {
				return
			}
		}
	}
}

func loadFrom(ctx context.Context, t *testing.T, backend http.Handler, n int, out io.Writer) (workpool.Stats, error) {
	server := httptest.NewServer(backend)
	defer server.Close()
	pool, err := newPool()
	must(t, err)
	defer pool.Close()
	err = load(ctx, pool, numbered(n), newCatalog(server.URL), out)
	return pool.Stats(), err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestRefusedOrdersAreRetriedAndWrittenOnceInBatches(t *testing.T) {
	const n = 1200
	var seen sync.Map
	backend := newBackend(n, 0)
	flaky := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sku := r.FormValue("sku")
		if _, again := seen.LoadOrStore(sku, true); !again && strings.HasSuffix(sku, "00") {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			backend.ServeHTTP(w, r)
		}
	})
	var out bytes.Buffer
	largest := 0
	stats, err := loadFrom(t.Context(), t, flaky, n, writerFunc(func(p []byte) (int, error) {
		largest = max(largest, bytes.Count(p, []byte("\n")))
		return out.Write(p)
	}))
	if got := len(parse(t, out.Bytes())); err != nil || got != n || stats.Throttled != 11 || largest < 2 || largest > batchSize {
		t.Errorf("%d orders in batches of up to %d, %v; %v", got, largest, err, stats)
	}
}

func TestBackendRefusesBeyondItsCapacity(t *testing.T) {
	w := httptest.NewRecorder()
	newBackend(0, 0).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/price?sku=mug", nil))
	if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" {
		t.Errorf("got %d, %v", w.Code, w.Header())
	}
}

func TestUnknownSKUIsNotRetried(t *testing.T) {
	stats, err := loadFrom(t.Context(), t, http.NotFoundHandler(), 1, io.Discard)
	if fmt.Sprint(err) != `line 2: sku "sku-0": 404 Not Found` || stats.Retried != 0 {
		t.Errorf("got %v; %v", err, stats)
	}
}

func TestFullDiskOrInterruptEndsAnEndlessJob(t *testing.T) {
	full := errors.New("no space left")
	stats, err := loadFrom(t.Context(), t, newBackend(ceiling, 0), -1, writerFunc(func([]byte) (int, error) { return 0, full }))
	if !errors.Is(err, full) || stats.Running+stats.Queued > 0 {
		t.Errorf("got %v; %v", err, stats)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err = loadFrom(ctx, t, newBackend(ceiling, 0), -1, writerFunc(func(p []byte) (int, error) {
		interrupt()
		return len(p), nil
	}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
