package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// tab is a page in a headless Chromium of its own, which can reach nothing but 127.0.0.1.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu sync.Mutex
	// faults are the page's exceptions, and what its content security policy has blocked.
	faults    []string
	requested []string
}

func newTab(t *testing.T) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		// go test shows the reason for a skip only with -v.
		fmt.Fprintf(os.Stderr, "NOTICE: skipping %s: no chromium (see scripts/deps test)\n", t.Name())
		t.SkipNow()
	}
	// The defaults turn off background networking.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("allow-insecure-localhost", true), chromedp.WindowSize(1280, 900))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	page := &tab{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, page.note))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page says:\n%.3000s", page.text("body"))
		}
		assert.NoError(t, chromedp.Cancel(ctx))
		page.mu.Lock()
		defer page.mu.Unlock()
		assert.Empty(t, page.faults)
	})
	return page
}

func (p *tab) note(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		p.faults = append(p.faults, event.ExceptionDetails.Text+" "+event.ExceptionDetails.Exception.Description)
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			p.faults = append(p.faults, event.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		p.requested = append(p.requested, event.Request.URL)
	}
}

func (p *tab) requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requested
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, actions...))
}

func evaluate[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(p.t, err)
	return value
}

// text is what an element shows, with single spaces between its words.
func (p *tab) text(selector string) string {
	p.t.Helper()
	return strings.Join(strings.Fields(evaluate[string](p, `document.querySelector(%q)?.innerText ?? ""`, selector)), " ")
}

func (p *tab) waitForText(selector, text string) {
	p.t.Helper()
	rigtest.WaitFor(p.t, fmt.Sprintf("%s to show %q", selector, text), func() bool { return strings.Contains(p.text(selector), text) })
}

// focused names the element that has the focus.
func (p *tab) focused() string {
	p.t.Helper()
	return evaluate[string](p, `document.activeElement.ariaLabel ?? document.activeElement.innerText`)
}

// tabTo presses Tab until the focus is on an element whose name starts so.
func (p *tab) tabTo(name string) {
	p.t.Helper()
	for range 60 {
		p.do(chromedp.KeyEvent(kb.Tab))
		if strings.HasPrefix(p.focused(), name) {
			return
		}
	}
	require.Fail(p.t, "Tab does not reach "+name)
}

func (p *tab) assertFitsItsWindow() {
	p.t.Helper()
	assert.Zero(p.t, evaluate[int](p, `document.documentElement.scrollWidth - document.documentElement.clientWidth`), "pixels of sideways scrolling")
}
