package poolhttp

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/fstest"
)

func TestNilBaseKeepsAConnectionForEachPlace(t *testing.T) {
	const limit = 8
	var (
		arrived sync.WaitGroup
		mu      sync.Mutex
		remotes = make(map[string]bool)
	)
	server := protocol(1).serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		remotes[r.RemoteAddr] = true
		mu.Unlock()
		arrived.Done()
		arrived.Wait()
		hello.ServeHTTP(w, r)
	}))
	pool := newPool(t, limit)
	for range 3 {
		client := &http.Client{Transport: Transport(pool, nil)} // as a program might make one for each request
		var requests sync.WaitGroup
		arrived.Add(limit)
		for range limit {
			requests.Go(func() {
				if _, err := fetch(t.Context(), client, server.URL); err != nil {
					t.Error(err)
				}
			})
		}
		requests.Wait()
	}
	if len(remotes) != limit {
		t.Errorf("%d connections for %d places", len(remotes), limit)
	}
}

func TestCopyOfTheDefaultHasWhatWasSetUpBeforeItsFirstRequest(t *testing.T) {
	server := httptest.NewTLSServer(hello)
	defer server.Close()
	original := &http.Transport{MaxIdleConns: stockIdleConns}
	client := &http.Client{Transport: newRoomy(original)}
	defer client.CloseIdleConnections()
	original.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	original.RegisterProtocol("file", http.NewFileTransportFS(fstest.MapFS{"page": {Data: []byte("hello")}}))
	for _, url := range []string{server.URL, "file:///page"} {
		if got, err := fetch(t.Context(), client, url); got.text != "hello" {
			t.Errorf("%s: got %+v, %v", url, got, err)
		}
	}
}
