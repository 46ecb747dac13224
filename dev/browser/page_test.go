//go:build browser

package browser

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/workpool/workpool"
	"github.com/workpool/workpool/pooldebug"
)

const prefix = "/under/any/prefix/"

// A tab shows the page of one pool.
type tab struct {
	*testing.T
	ctx    context.Context
	pool   *workpool.Pool
	server *httptest.Server
}

func TestPage(t *testing.T) {
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 { // as which it does not start otherwise
		opts = append(opts, chromedp.NoSandbox)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal("starting Chromium: ", err)
	}

	for name, test := range map[string]func(*tab){
		"updates in place and freezes, by keyboard": updatesInPlace,
		"an update gives what a new load would":     updatesExactly,
		"text stays text, on a phone, in the dark":  fitsAPhone,
		"a huge pool has a small page":              staysSmall,
		"it works with no script":                   needsNoScript,
		"it says when the server has gone":          losesItsServer,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := chromedp.NewContext(ctx)
			defer cancel()
			test(newTab(ctx, t))
		})
	}
}

func newTab(ctx context.Context, t *testing.T) *tab {
	pool, err := workpool.New(2, workpool.WithName("api"), workpool.WithQueue(workpool.Unbounded))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Stop() })
	mux := http.NewServeMux()
	mux.Handle(prefix+"{$}", pooldebug.Handler(pool))
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the page has asked for %s", r.URL) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &tab{t, ctx, pool, server}
}

func (t *tab) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	t.ok(chromedp.Do(t.ctx, steps...))
}

func (t *tab) open() { t.do(chromedp.Navigate(t.server.URL + prefix)) }

// holds reports whether an expression, which may await, is true.
func (t *tab) holds(expression string) bool {
	t.Helper()
	holds, err := chromedp.Run(t.ctx, chromedp.Evaluate[bool]("(async $ => !!("+expression+"))(s => document.querySelector(s))", chromedp.EvalAwaitPromise))
	t.ok(err)
	return holds
}

func (t *tab) check(expressions ...string) {
	t.Helper()
	for _, e := range expressions {
		if !t.holds(e) {
			t.Errorf("not so: %s", e)
		}
	}
}

// await returns when expression holds. It looks after each change to the page.
func (t *tab) await(expression string) {
	t.Helper()
	t.check(`await new Promise(done => {
		const look = () => (` + expression + `) && done(true);
		new MutationObserver(look).observe(document, {subtree: true, childList: true, characterData: true, attributes: true});
		setTimeout(done, 30000);
		look();
	})`)
}

func verdictHas(text string) string {
	return fmt.Sprintf("$('.verdict').textContent.includes(%q)", text)
}

// tabTo presses Tab until the focus is on selector.
func (t *tab) tabTo(selector string, opts ...chromedp.KeyOption) {
	t.Helper()
	for range 30 {
		t.do(chromedp.KeyEvent(kb.Tab, opts...))
		if t.holds(fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
			return
		}
	}
	t.Fatalf("the keyboard does not reach %s", selector)
}

func waitForBackend(started func(), release <-chan struct{}) {
	started()
	<-release
}

// hold starts a call, which ends with the test or with release.
func (t *tab) hold(ctx context.Context, pool *workpool.Pool) (release func()) {
	released, cancel := context.WithCancel(t.Context())
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		_ = workpool.Do(ctx, pool, func(context.Context) error { // the pool is open, and has a place
			waitForBackend(func() { close(started) }, released.Done())
			return nil
		})
	}()
	<-started
	return func() {
		cancel()
		<-ended
	}
}

func updatesInPlace(t *tab) {
	release := t.hold(t.Context(), t.pool)
	t.open()
	t.check(verdictHas("working: 1 of 2 places"), "!$('main').textContent.includes('waitForBackend')")

	t.tabTo(".holders summary")
	t.do(chromedp.KeyEvent(kb.Enter))
	const stackIsOpen = "$('.holders [open] pre')?.textContent.includes('waitForBackend')"
	t.await(stackIsOpen)

	t.hold(t.Context(), t.pool)
	t.await(verdictHas("full: 2 of 2 places, none waiting"))
	t.check(stackIsOpen, "document.activeElement.matches('.holders [open] summary')")

	t.tabTo("#freeze", chromedp.KeyModifiers(chromedp.ModifierShift))
	t.do(chromedp.KeyEvent(" "))
	release()
	t.check("await update(), "+verdictHas("full"), stackIsOpen, "$('#freeze').ariaPressed === 'true'")

	t.do(chromedp.KeyEvent(" "))
	t.await(verdictHas("working: 1 of 2 places"))
	t.check(stackIsOpen, "$('.holders [open]').className === 'ended'")
}

func updatesExactly(t *tab) {
	t.ok(t.pool.Resize(4))
	keys, err := workpool.NewKeyed[int](t.pool)
	t.ok(err)
	t.open()
	var releases []func()
	for step := range 16 {
		if step%4 == 3 {
			for _, release := range releases[1:] {
				release()
			}
			releases = releases[:1]
		} else {
			releases = append(releases, t.hold(t.Context(), keys.For(step).Costing(int64(step%2))))
		}
		t.check(`setFrozen(true), await get({}).then(response => response.text()).then(html => {
			const fresh = () => new DOMParser().parseFromString(html, "text/html").querySelector("main");
			patch($("main"), fresh());
			return $("main").isEqualNode(fresh());
		})`)
	}
}

func fitsAPhone(t *tab) {
	const markup = `<img src=x onerror="alert(1)">`
	long := fmt.Sprintf("%0300d", 1)
	child, err := t.pool.Child(1, workpool.WithName(markup+long))
	t.ok(err)
	keys, err := workpool.NewKeyed[string](child)
	t.ok(err)
	t.do(chromedp.EmulateViewport(360, 740))
	t.open()
	t.hold(pprof.WithLabels(t.Context(), pprof.Labels(markup, long)), keys.For(markup+long))
	t.ok(keys.TrySubmit(markup+long, func() {}))
	t.await(verdictHas("<img src=x"))
	t.do(chromedp.Click(chromedp.CSS(".holders .age")))
	t.await("$('pre').textContent.includes('waitForBackend')")
	t.check("!$('img')", "document.documentElement.scrollWidth <= 360")

	for scheme, test := range map[string]string{"light": "> 200", "dark": "< 50"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		t.ok(err)
		t.check(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] ` + test)
	}
}

func staysSmall(t *tab) {
	t.ok(t.pool.Resize(10_000))
	keys, err := workpool.NewKeyed[int](t.pool)
	t.ok(err)
	var started sync.WaitGroup
	started.Add(10_000)
	release := make(chan struct{})
	defer close(release)
	defer t.pool.Stop()
	for key := range 100_000 {
		t.ok(keys.TrySubmit(key, func() { waitForBackend(started.Done, release) }))
	}
	started.Wait()
	t.open()
	t.check(verdictHas("full: 10,000 of 10,000 places, 90,000 waiting"), "$('main').textContent.includes('99,990 more')",
		"performance.getEntriesByType('navigation')[0].decodedBodySize < 100e3")
}

func needsNoScript(t *tab) {
	t.hold(t.Context(), t.pool)
	_, err := chromedp.Call(t.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	t.ok(err)
	t.open()
	t.check(verdictHas("working: 1 of 2 places"), "$('#freeze').hidden")
	t.do(chromedp.Click(chromedp.CSS(".holders summary")))
	_, err = chromedp.RunResponse(t.ctx, chromedp.Click(chromedp.CSS(".holders pre a")))
	t.ok(err)
	t.check("$('.holders [open] pre').textContent.includes('waitForBackend')")
}

func losesItsServer(t *tab) {
	t.open()
	t.server.Close()
	t.await("$('#status').textContent.startsWith('not updating')")
	t.check(verdictHas("idle"))
}
