package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

const formType = "application/x-www-form-urlencoded"

// A request is an HTTP request with places for parameters.
type request struct {
	method    string
	url, body params.Template
	header    http.Header
}

func openHTTP(_ context.Context, spec Spec) (_ *Target, err error) {
	if spec.BodyFile != "" {
		if spec.Body, err = params.ReadBody(spec.BodyFile); err != nil {
			return nil, fmt.Errorf("--body-file: %w", err)
		}
	}
	table, err := spec.table(spec.Address, spec.Body)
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

	// With no proxy and no redirects, the load goes to the named server alone.
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: spec.Conns,
	}
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Target{
		Description: result.Target{Name: u.Scheme + "://" + u.Host, Task: r.method + " " + cmp.Or(u.Path, "/")},
		params:      table,
		do:          func(ctx context.Context, row params.Row) error { return r.send(ctx, client, row) },
		close:       transport.CloseIdleConnections,
	}, nil
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || name == "" || strings.ContainsAny(name, " \t") {
			return nil, fmt.Errorf(`--header number %d is not of the form "Name: value"`, i+1)
		}
		if len(params.Names(line)) > 0 {
			return nil, fmt.Errorf("--header number %d has a placeholder; only the URL and the body take them", i+1)
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

// compileBody escapes parameters as the kind of body needs, and labels JSON as such.
func compileBody(table *params.Table, body string, header http.Header) (params.Template, error) {
	contentType := strings.ToLower(header.Get("Content-Type"))
	if strings.HasPrefix(contentType, formType) {
		return table.Form(body)
	}
	if !params.IsJSON(body) {
		template, err := table.Whole(body)
		if err != nil {
			err = fmt.Errorf("placeholders need a body that is JSON, a form (Content-Type: %s) or just the placeholder", formType)
		}
		return template, err
	}
	if contentType == "" {
		header.Set("Content-Type", "application/json")
	}
	return table.JSON(body)
}

// send succeeds on a status of 2xx or 304, once it has read the whole response.
func (r request) send(ctx context.Context, client *http.Client, row params.Row) error {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.Fill(row), strings.NewReader(r.body.Fill(row)))
	if err != nil {
		return withoutURL(err)
	}
	req.Header = r.header.Clone()
	req.Host = r.header.Get("Host")
	resp, err := client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 && resp.StatusCode != http.StatusNotModified {
		return fmt.Errorf("HTTP status %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return nil
}

// withoutURL drops the URL from an error, as its query may hold a key.
func withoutURL(err error) error {
	var urlErr *url.Error
	if errors.As(err, &urlErr) {
		return urlErr.Err
	}
	return err
}
