package poolhttp

import (
	"net/http"
	"sync"
)

// mostIdleConns is well above common limits. A pool leaves no more idle for a host than it has had in use.
const mostIdleConns = 1024

// stockIdleConns is the MaxIdleConns that package http gives its default.
const stockIdleConns = 100

var stock = newRoomy(http.DefaultTransport)

// defaultBase returns the base to use for nil. A default that has been replaced since start-up is used as it is.
func defaultBase() http.RoundTripper {
	if t, ok := http.DefaultTransport.(*http.Transport); ok && t == stock.original {
		return stock
	}
	return http.DefaultTransport
}

// A roomy transport is another with room for a pool's idle connections. It is copied at its first use, so it has
// whatever proxy or certificates the program has set up by then.
type roomy struct {
	original *http.Transport
	copy     func() *http.Transport
}

func newRoomy(base http.RoundTripper) *roomy {
	original, _ := base.(*http.Transport)
	return &roomy{original, sync.OnceValue(func() *http.Transport {
		if original.MaxIdleConnsPerHost != 0 || original.MaxIdleConns != stockIdleConns { // the program has chosen
			return original
		}
		t := original.Clone()
		t.MaxIdleConns, t.MaxIdleConnsPerHost = mostIdleConns, mostIdleConns
		return t
	})}
}

func (r *roomy) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil || req.URL.Scheme != "http" && req.URL.Scheme != "https" { // a copy lacks registered protocols
		return r.original.RoundTrip(req)
	}
	return r.copy().RoundTrip(req)
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (r *roomy) CloseIdleConnections() { r.copy().CloseIdleConnections() }
