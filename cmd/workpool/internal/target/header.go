package target

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
)

// A header keeps its names as they were typed, since some servers mind their case.
type header map[string][]string

// framing are the headers that net/http must find, under these names, to do its part.
var framing = []string{"Host", "Content-Length", "Transfer-Encoding", "Trailer", "Connection", "Expect"}

func parseHeaders(lines []string) (header, error) {
	h := header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if !ok || name == "" || strings.ContainsAny(name, " \t") {
			return nil, fmt.Errorf(`--header number %d is not of the form "Name: value"`, i+1)
		}
		if len(params.Names(line)) > 0 {
			return nil, fmt.Errorf("--header number %d has a placeholder; only the URL and the body take them", i+1)
		}
		if canonical := http.CanonicalHeaderKey(name); slices.Contains(framing, canonical) {
			name = canonical
		}
		h[name] = append(h[name], value)
	}
	return h, nil
}

// get returns the value under a name in any case, and whether there is one.
func (h header) get(name string) (string, bool) {
	for typed, values := range h {
		if strings.EqualFold(typed, name) {
			return values[0], true
		}
	}
	return "", false
}

func (h header) has(name string) bool {
	_, ok := h.get(name)
	return ok
}

// apply sets the headers of req, and keeps net/http from adding its own beside them.
func (h header) apply(req *http.Request) {
	req.Header = http.Header(h).Clone()
	req.Host, _ = h.get("Host")
	if h.has("User-Agent") && h["User-Agent"] == nil {
		req.Header.Set("User-Agent", "")
	}
	if h.has("Authorization") {
		req.URL.User = nil
	}
}
