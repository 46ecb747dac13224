package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"runtime/pprof"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
	"github.com/workpool/workpool/poolhttp"
)

type api struct {
	requests *workpool.Pool // those that come in
	tenants  *workpool.Keyed[string, func()]

	calls      *workpool.Pool // those that go out: a request must not wait for its own pool
	client     *http.Client
	backendURL string

	log *slog.Logger
}

func newAPI(backendURL string, c config, log *slog.Logger) (*api, error) {
	if c.timeout <= 0 {
		return nil, fmt.Errorf("-timeout must be positive, got %v", c.timeout)
	}
	if c.load < 0 {
		return nil, fmt.Errorf("-load must be 0 or more, got %d", c.load)
	}
	requests, err := workpool.New(c.limit, workpool.WithName("requests"), workpool.WithLogger(log),
		workpool.WithMaxWait(c.maxWait), workpool.WithSlowTask(c.slow, nil))
	if err != nil {
		return nil, err
	}
	// A tenant that is alone may use the whole limit.
	tenants, err := workpool.NewKeyed[string](requests, workpool.WithKeyLimit(c.limit), workpool.WithFairShare())
	if err != nil {
		return nil, err
	}
	calls, err := workpool.New(c.limit, workpool.WithName("calls"), workpool.WithLogger(log), workpool.WithAutoTune())
	if err != nil {
		return nil, err
	}
	transport := poolhttp.Transport(calls, &http.Transport{MaxIdleConnsPerHost: c.limit})
	return &api{requests, tenants, calls, &http.Client{Transport: transport, Timeout: c.timeout}, backendURL, log}, nil
}

func (a *api) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /stock/{sku}", a.byTenant(http.HandlerFunc(a.stock)))
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) { // under no limit, so it answers in an overload
		reply(w, map[string]workpool.Stats{"requests": a.requests.Stats(), "calls": a.calls.Stats()})
	})
	// A real server would keep this from the public, as it does pprof.
	mux.Handle("/debug/workpool/", pooldebug.Handler(a.requests, a.calls))
	return mux
}

// byTenant runs next under its tenant's share of the limit. A real server would take the
// tenant from the request's credentials.
func (a *api) byTenant(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tenant := r.Header.Get("X-Tenant")
		if tenant == "" {
			http.Error(w, "the X-Tenant header is missing", http.StatusBadRequest)
			return
		}
		// The label goes with the request's calls, into profiles, the live page and the log of slow tasks.
		pprof.Do(r.Context(), pprof.Labels("tenant", tenant), func(ctx context.Context) {
			poolhttp.Handler(a.tenants.For(tenant), next).ServeHTTP(w, r.WithContext(ctx))
		})
	})
}

type stock struct {
	SKU   string `json:"sku"`
	Units int    `json:"units"`
}

func (a *api) stock(w http.ResponseWriter, r *http.Request) {
	sku := r.PathValue("sku")
	units, err := a.lookUp(r.Context(), sku)
	if r.Context().Err() != nil {
		return // its client has left
	}
	if err != nil {
		a.log.Warn("the stock service failed", "error", err)
		http.Error(w, "the stock service failed", http.StatusBadGateway)
		return
	}
	reply(w, stock{sku, units})
}

func (a *api) lookUp(ctx context.Context, sku string) (units int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.backendURL+"/units?sku="+url.QueryEscape(sku), nil)
	if err != nil {
		return 0, err
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return 0, errors.New(resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&units)
	return units, err
}

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // it fails only if the client has left
}
