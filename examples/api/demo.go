package main

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const troubleLasts = 30 * time.Second

const index = `<!DOCTYPE html>
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>api</title>
<p><a href="/debug/workpool/">Watch the pools</a>, or first cause trouble for 30 seconds:
<form method="post">
<button formaction="/demo/hang">Hang a request</button>
<button formaction="/demo/pause">Pause the tenant acme</button>
<button formaction="/demo/slow">Slow the backend</button>
</form>
`

// A demo gives the live page something to show: a load on the server, and trouble on request.
type demo struct {
	api     *api
	url     string // of the server
	client  *http.Client
	ctx     context.Context // ends it all
	clients sync.WaitGroup
}

func newDemo(ctx context.Context, a *api, url string, clients int) *demo {
	d := &demo{api: a, url: url, ctx: ctx, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}}
	tenants := []string{"acme", "acme", "acme", "globex", "globex", "initech"}
	for i := range clients {
		d.clients.Go(func() { d.shop(tenants[i%len(tenants)]) })
	}
	return d
}

// wait returns when the load has ended.
func (d *demo) wait() {
	d.clients.Wait()
	d.client.CloseIdleConnections()
}

// shop is one client of a tenant.
func (d *demo) shop(tenant string) {
	skus := []string{"kettle", "mug", "teapot", "spoon"}
	for d.ctx.Err() == nil {
		d.get(d.ctx, tenant, d.url+"/stock/"+skus[rand.N(len(skus))])
		time.Sleep(rand.N(200 * time.Millisecond))
	}
}

// get ignores what goes wrong, which is for the page to show.
func (d *demo) get(ctx context.Context, tenant, url string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return
	}
	req.Header.Set("X-Tenant", tenant)
	if resp, err := d.client.Do(req); err == nil {
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func (d *demo) addRoutes(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, index) })
	mux.Handle("POST /demo/hang", d.trouble(func(ctx context.Context) { d.get(ctx, "globex", d.url+"/stock/stuck") }))
	mux.Handle("POST /demo/slow", d.trouble(func(ctx context.Context) { d.get(ctx, "", d.api.backendURL+"/slow") }))
	mux.Handle("POST /demo/pause", d.trouble(func(ctx context.Context) {
		resume, _ := d.api.tenants.For("acme").Pause(ctx) // it fails only if ctx has ended
		<-ctx.Done()
		resume()
	}))
}

// trouble returns a handler that starts cause, and sends its client to the page.
func (d *demo) trouble(cause func(context.Context)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		go func() {
			ctx, cancel := context.WithTimeout(d.ctx, troubleLasts)
			defer cancel()
			cause(ctx)
		}()
		http.Redirect(w, r, "/debug/workpool/", http.StatusSeeOther)
	})
}
