// Package pooldebug serves a live page that says who holds the places of some pools, and why their work waits.
//
//	mux.Handle("/debug/workpool/", pooldebug.Handler(api, db, mailer))
//
// The page has a verdict for each pool, charts of its last ten minutes, the tree of its child pools and busiest
// keys, and its oldest tasks and permits, with their stacks on request. With ?format=json the same comes as JSON,
// and with stacks=1 the stacks are in it. Reading stacks briefly stops the program.
//
// The page only reads. It never shows a URL's password or query, a header, an error or a task's value. But it does
// show names, keys, labels, paths and stacks, so serve it as you would net/http/pprof: to those who run the program.
package pooldebug

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the parts of the page
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/internal/inside"
	"github.com/workpool/workpool/internal/observe"
)

// A Pool is a [*workpool.Of], of any type of task.
type Pool interface {
	Stats() workpool.Stats
}

// Handler returns the page of pools, for any path. It panics if one is nil, or is not a workpool's.
//
// The pools need no option. From this call on they note who holds their places, and keep a history, whether or not
// anyone looks. That covers their child pools and keys. A child pool that is passed gets its own verdict and
// charts, below those of its root. A key stands for its pool.
//
// The handler does not keep a pool alive: one that the program has dropped leaves the page.
func Handler(pools ...Pool) http.Handler {
	h := new(handler)
	for i, pool := range pools {
		engine := inside.Open(pool).Engine
		if engine == nil {
			panic(fmt.Sprintf("workpool/pooldebug: pool %d is nil or not a *workpool.Of (its type is %T)", i+1, pool))
		}
		for _, w := range engine.Watch() {
			if !slices.Contains(h.windows, w) {
				h.windows = append(h.windows, w)
			}
		}
	}
	return h
}

type handler struct {
	windows []observe.Window
	looking sync.Mutex // so that many readers take no more than one processor
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	format, stacks := query.Get("format"), query.Get("stacks")
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "this page only reads: use GET", http.StatusMethodNotAllowed)
	case !slices.Contains([]string{"", "html", "json"}, format):
		http.Error(w, fmt.Sprintf("format is %q, want html or json", format), http.StatusBadRequest)
	case !slices.Contains([]string{"", "0", "1"}, stacks):
		http.Error(w, fmt.Sprintf("stacks is %q, want 0 or 1", stacks), http.StatusBadRequest)
	default:
		h.serve(w, format == "json", stacks == "1")
	}
}

func (h *handler) serve(w http.ResponseWriter, asJSON, stacks bool) {
	body, err := h.render(asJSON, stacks)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	if asJSON {
		header.Set("Content-Type", "application/json")
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Content-Security-Policy", theLayout().policy)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) // it fails only if the client has left
}

func (h *handler) render(asJSON, stacks bool) ([]byte, error) {
	h.looking.Lock()
	defer h.looking.Unlock()
	r := newReport(h.windows, stacks)
	if asJSON {
		return json.Marshal(r)
	}
	var page bytes.Buffer
	err := theLayout().template.Execute(&page, r)
	return page.Bytes(), err
}

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// A layout is the page without its data.
type layout struct {
	template *template.Template
	policy   string // lets it use its own style and script, and nothing else
}

var theLayout = sync.OnceValue(func() layout {
	// A browser hashes them without carriage returns.
	css, js := strings.ReplaceAll(pageCSS, "\r", ""), strings.ReplaceAll(pageJS, "\r", "")
	t := template.New("page").Funcs(template.FuncMap{
		"css": func() template.CSS { return template.CSS(css) },
		"js":  func() template.JS { return template.JS(js) },
	})
	return layout{
		template: template.Must(t.Parse(strings.ReplaceAll(pageHTML, "\t", ""))),
		policy: fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; connect-src 'self'; img-src data:; base-uri 'none'",
			digest(css), digest(js)),
	}
})

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
