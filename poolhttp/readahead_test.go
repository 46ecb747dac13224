package poolhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/workpool/workpool"
)

// checksum answers with that of the request's body.
var checksum = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Fprint(w, sum.Sum32())
})

func post(ctx context.Context, server *httptest.Server, content io.Reader) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, content)
	if err != nil {
		return answer{}, err
	}
	resp, err := server.Client().Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}, err
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content) // it cannot fail
	return content
}

func expectUpload(t *testing.T, server *httptest.Server, content []byte) {
	t.Helper()
	if got, err := post(t.Context(), server, bytes.NewReader(content)); got.text != fmt.Sprint(crc32.ChecksumIEEE(content)) {
		t.Errorf("%d bytes: got %+v, %v", len(content), got, err)
	}
}

// leaveMemory takes all but n bytes of the memory for reading ahead, and checks that the test returns what it takes.
func leaveMemory(t *testing.T, n int64) {
	readAheadBytes.Add(mostReadAhead - n)
	t.Cleanup(func() {
		readAheadBytes.Add(n - mostReadAhead)
		await(t, "the memory is returned", func() bool { return readAheadBytes.Load() == 0 })
	})
}

func TestWaitingUploadsStallNoOtherAndArriveWhole(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		leaveMemory(t, mostReadAhead)
		pool := newPool(t, 2)
		server := p.serve(t, Handler(pool, checksum))
		expectUpload(t, server, nil) // so that HTTP/2 has one connection
		atRest(t, pool)
		occupy(t, pool)
		free := occupy(t, pool)
		var clients sync.WaitGroup
		sizes := []int{1, firstChunk, firstChunk + 1, 100_000, 1 << 20, 1<<20 + 1, 2 << 20, 2<<20 + 7}
		for _, size := range sizes {
			clients.Go(func() { expectUpload(t, server, noise(size)) })
		}
		awaitQueued(t, pool, len(sizes))
		if p == 2 {
			await(t, "more than the connection's window is read", func() bool { return readAheadBytes.Load() > 4<<20 })
		}
		free()
		clients.Wait()
	})
}

func TestHTTP2UploadBeyondTheMemoryIsRefusedAndHTTP1Waits(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		leaveMemory(t, 100_000)
		pool, content := newPool(t, 1), noise(200_000)
		server := p.serve(t, Handler(pool, checksum))
		free := occupy(t, pool)
		var client sync.WaitGroup
		if p == 2 {
			if got, err := post(t.Context(), server, bytes.NewReader(content)); got.code != http.StatusServiceUnavailable {
				t.Errorf("got %+v, %v", got, err)
			}
			content = content[:65_000]
		}
		client.Go(func() { expectUpload(t, server, content) })
		awaitQueued(t, pool, 1)
		await(t, "the body is read", func() bool { return mostReadAhead-readAheadBytes.Load() < 36_000 })
		free()
		client.Wait()
	})
}

func TestPostWhoseClientLeavesTheQueueIsNeverHandled(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		leaveMemory(t, mostReadAhead)
		pool := newPool(t, 1)
		server := p.serve(t, Handler(pool, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("handled") })))
		occupy(t, pool)
		chunked := iotest.OneByteReader(strings.NewReader("small"))
		for _, content := range []io.Reader{strings.NewReader("small"), chunked, bytes.NewReader(noise(500_000))} {
			ctx, leave := context.WithCancel(t.Context())
			var client sync.WaitGroup
			client.Go(func() {
				if _, err := post(ctx, server, content); !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			})
			awaitQueued(t, pool, 1)
			leave()
			awaitQueued(t, pool, 0)
			client.Wait()
		}
	})
}

func TestNextStartsThoughItsClientIsWaitingToHearFromIt(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		leaveMemory(t, mostReadAhead)
		pool := newPool(t, 1)
		server := p.serve(t, Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			control, first := http.NewResponseController(w), make([]byte, len("first "))
			_, err := io.ReadFull(r.Body, first)
			if err := errors.Join(err, control.EnableFullDuplex(), control.Flush()); err != nil {
				t.Error(err)
			}
			rest, _ := io.ReadAll(r.Body) // the client checks
			fmt.Fprintf(w, "%s%s", first, rest)
		})))
		free := occupy(t, pool)
		content, sender := io.Pipe()
		var client sync.WaitGroup
		client.Go(func() {
			resp, err := server.Client().Post(server.URL, "text/plain", content)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			fmt.Fprint(sender, "second")
			sender.Close()
			if text, err := io.ReadAll(resp.Body); string(text) != "first second" {
				t.Errorf("read %q, %v", text, err)
			}
		})
		fmt.Fprint(sender, "first ")
		await(t, "the body is being read", func() bool { return readAheadBytes.Load() > 0 })
		free()
		client.Wait()
	})
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// afterWaiting serves r in memory, once it has waited.
func afterWaiting(t *testing.T, r *http.Request, next http.Handler) (text string) {
	leaveMemory(t, mostReadAhead)
	synctest.Test(t, func(t *testing.T) {
		pool, w := newPool(t, 1), httptest.NewRecorder()
		free := occupy(t, pool)
		go Handler(pool, next).ServeHTTP(w, r)
		synctest.Wait()
		free()
		synctest.Wait()
		text = w.Body.String()
	})
	return text
}

func TestFaultInABodyReachesNextAfterItsBytes(t *testing.T) {
	for want, fault := range map[string]io.Reader{
		"broken": iotest.ErrReader(errors.New("broken")),
		"boom":   readFunc(func([]byte) (int, error) { panic("boom") }),
	} {
		t.Run(want, func(t *testing.T) {
			r := httptest.NewRequest(http.MethodPost, "/", io.MultiReader(strings.NewReader("text"), fault))
			r.ContentLength = 100
			got := afterWaiting(t, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				text, err := io.ReadAll(r.Body)
				fmt.Fprint(w, string(text), ", ", err)
			}))
			if !strings.HasPrefix(got, "text, ") || !strings.HasSuffix(got, want) {
				t.Error(got)
			}
		})
	}
}

func TestClientThatExpectsContinueIsNotAskedForItsBody(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/", readFunc(func([]byte) (int, error) {
		t.Error("read")
		return 0, io.EOF
	}))
	r.ContentLength = 100
	r.Header.Set("Expect", "100-continue")
	if got := afterWaiting(t, r, hello); got != "hello" {
		t.Error(got)
	}
}

// A wrapped body may touch the response as it reads, as that of http.MaxBytesHandler does.
func TestNoResponseIsMadeWhileAWrappedHTTP1BodyIsBeingRead(t *testing.T) {
	for name, c := range map[string]struct {
		endWait func(pool *workpool.Pool, free func())
		running int
		want    int
	}{
		"started": {func(_ *workpool.Pool, free func()) { free() }, 1, http.StatusOK},
		"refused": {func(pool *workpool.Pool, free func()) {
			pool.Stop()
			free()
		}, 0, http.StatusServiceUnavailable},
		"started and stopped": {func(pool *workpool.Pool, free func()) {
			free()
			synctest.Wait()
			pool.Stop()
		}, 0, http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			leaveMemory(t, mostReadAhead)
			synctest.Test(t, func(t *testing.T) {
				content, sender := io.Pipe()
				pool, w, r := newPool(t, 1), httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", content)
				r.ContentLength = 100
				free := occupy(t, pool)
				go Handler(pool, hello).ServeHTTP(w, r)
				synctest.Wait()
				c.endWait(pool, free)
				synctest.Wait()
				if s := pool.Stats(); len(w.Header()) > 0 || s.Running != c.running {
					t.Errorf("during the read, the header is %v; %v", w.Header(), s)
				}
				sender.Close()
				synctest.Wait()
				if w.Code != c.want || w.Body.Len() == 0 {
					t.Errorf("got %d %q", w.Code, w.Body)
				}
			})
		})
	}
}

func TestWrappedHTTP1BodyOfUnknownLengthDoesNotHoldUpNext(t *testing.T) {
	content, sender := io.Pipe()
	defer sender.Close()
	if got := afterWaiting(t, httptest.NewRequest(http.MethodPost, "/", content), hello); got != "hello" {
		t.Error(got)
	}
}

func TestTrailerOfAWaitingRequestChangesOnlyAsNextReads(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		leaveMemory(t, mostReadAhead)
		pool := newPool(t, 1)
		free := occupy(t, pool)
		handler := Handler(pool, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			before := fmt.Sprint(r.Trailer)
			text, err := io.ReadAll(r.Body)
			fmt.Fprint(w, before, string(text), err, r.Trailer)
		}))
		server := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := r.Body
			r.Body = io.NopCloser(readFunc(func(p []byte) (int, error) {
				n, err := body.Read(p)
				if err != nil {
					free()
				}
				return n, err
			}))
			r.ContentLength = int64(len("text")) // so that it is read ahead, though wrapped
			handler.ServeHTTP(w, r)
		}))
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, io.MultiReader(strings.NewReader("text")))
		must(t, err)
		req.Trailer = http.Header{"Sum": {"7"}}
		resp, err := server.Client().Do(req)
		must(t, err)
		defer resp.Body.Close()
		if got, err := io.ReadAll(resp.Body); string(got) != "map[Sum:[]]text<nil> map[Sum:[7]]" {
			t.Errorf("read %q, %v", got, err)
		}
	})
}
