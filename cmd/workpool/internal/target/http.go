package target

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/internal/httpload"
	"github.com/workpool/workpool/sweep"
)

const formType = "application/x-www-form-urlencoded"

// A request is an HTTP request with places for parameters.
type request struct {
	method    string
	url, body params.Template
	header    header
}

func openHTTP(_ context.Context, spec Spec) (_ *Target, err error) {
	if spec.BodyFile != "" {
		if spec.Body, err = params.ReadBody(spec.BodyFile); err != nil {
			return nil, fmt.Errorf("--body-file: %w", err)
		}
	}
	table, err := params.New(spec.Params, spec.Address, spec.Body)
	if err != nil {
		return nil, err
	}
	r := request{method: strings.ToUpper(spec.Method)}
	if r.header, err = parseHeaders(spec.Headers); err != nil {
		return nil, err
	}
	if r.url, err = table.URL(spec.Address); err != nil {
		return nil, err
	}
	if spec.Body != "" {
		r.method = cmp.Or(r.method, http.MethodPost)
		if r.body, err = compileBody(table, spec.Body, r.header); err != nil {
			return nil, fmt.Errorf("the body: %w", err)
		}
	}
	r.method = cmp.Or(r.method, http.MethodGet)
	u, err := url.Parse(spec.Address)
	if err != nil || u.Host == "" {
		// The parser's error might quote part of a password.
		return nil, errors.New("the URL is not valid: check its host and port, and percent-encode any password")
	}
	if spec.TLSCA != "" && u.Scheme != "https" {
		return nil, errors.New("--tls-ca needs an https:// URL")
	}
	authorities, err := spec.authorities()
	if err != nil {
		return nil, err
	}

	// With no proxy and no redirects, the load goes to the named server alone.
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig:     &tls.Config{RootCAs: authorities},
		ForceAttemptHTTP2:   true,
		DisableCompression:  r.header.has("Accept-Encoding") || r.header.has("Range"),
		MaxIdleConnsPerHost: spec.Conns,
	}
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Target{
		Description: sweep.Target{Name: u.Scheme + "://" + u.Host, Task: r.method + " " + cmp.Or(u.Path, "/")},
		params:      table,
		do:          func(ctx context.Context, row params.Row) error { return r.send(ctx, client, row) },
		close:       transport.CloseIdleConnections,
	}, nil
}

// compileBody escapes parameters as the kind of body needs, and labels JSON as such.
func compileBody(table *params.Table, body string, h header) (params.Template, error) {
	contentType, labelled := h.get("Content-Type")
	if strings.HasPrefix(strings.ToLower(contentType), formType) {
		return table.Form(body)
	}
	if !params.IsJSON(body) {
		template, err := table.Whole(body)
		if err != nil {
			err = fmt.Errorf("placeholders need a body that is JSON, a form (Content-Type: %s) or just the placeholder", formType)
		}
		return template, err
	}
	if !labelled {
		h["Content-Type"] = []string{"application/json"}
	}
	return table.JSON(body)
}

// send succeeds on a status of 2xx or 304, once it has read the whole response.
func (r request) send(ctx context.Context, client *http.Client, row params.Row) error {
	ctx, cancel := withoutRetry(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.Fill(row), strings.NewReader(r.body.Fill(row)))
	if err != nil {
		return withoutURL(err)
	}
	r.header.apply(req)
	resp, err := client.Do(req)
	if err != nil {
		return cmp.Or(context.Cause(ctx), withoutURL(err))
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 == 2 || resp.StatusCode == http.StatusNotModified {
		return context.Cause(ctx)
	}
	err = fmt.Errorf("HTTP status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if delay, ok := httpload.Throttled(resp); ok {
		return workpool.Throttled(err, delay)
	}
	return err
}

var errDropped = errors.New("the server closed a kept-alive connection without answering")

// withoutRetry returns a context that ends if net/http is about to send its request again, as it
// does unasked when a server drops a connection. Under HTTP/2 it repeats only what the server has
// politely declined to start, which is no failure.
func withoutRetry(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var connected atomic.Bool
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			secure, ok := info.Conn.(*tls.Conn)
			exclusive := !ok || secure.ConnectionState().NegotiatedProtocol != "h2"
			if connected.Swap(exclusive) && exclusive {
				_ = info.Conn.Close() // given an idle connection, net/http may write before it sees the context end
			}
		},
		GetConn: func(string) {
			if connected.Load() {
				cancel(errDropped)
			}
		},
	}), func() { cancel(nil) }
}

// withoutURL drops the URL from an error, as its query may hold a key.
func withoutURL(err error) error {
	var urlErr *url.Error
	if errors.As(err, &urlErr) {
		return urlErr.Err
	}
	return err
}
