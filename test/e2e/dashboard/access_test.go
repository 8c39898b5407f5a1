package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

const accessToken = "a-token-of-some-length"

// The requests stay on loopback, with the host name that other machines would use.
func TestUnderAHostNameEverythingButTheProbesNeedsTheToken(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	id := env.Add("go", `{}`, buriedWith("broken"))
	worker := serve(env, "--listen-hosts=jobs.example.test")
	status := func(method, path, host, token string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, worker.bare+path[1:], http.NoBody)
		require.NoError(t, err)
		if request.Host = host; token != "" {
			request.SetBasicAuth("me", token)
		}
		response, err := client.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}

	assert.Equal(t, http.StatusOK, status("GET", "/healthz", "jobs.example.test", ""))
	for _, line := range []string{"GET /", "GET /assets/main.js", "GET /metrics", "GET /api/jobs?status=all&search=x", fmt.Sprintf("POST /api/jobs/%d/retry", id)} {
		method, path, _ := strings.Cut(line, " ")
		assert.Equal(t, http.StatusUnauthorized, status(method, path, "jobs.example.test", ""), line)
		assert.Equal(t, http.StatusUnauthorized, status(method, path, "jobs.example.test", harness.WrongPassword), line)
		assert.Equal(t, http.StatusForbidden, status(method, path, "other.example.test", accessToken), line)
		assert.Equal(t, "buried", env.Job(id).Status)
		assert.Equal(t, http.StatusOK, status(method, path, "jobs.example.test", accessToken), line)
	}
	assert.Equal(t, "pending", env.Job(id).Status)
	assert.NotContains(t, worker.Stdout()+worker.Stderr(), accessToken)
}

func TestSearchAndRetryBehindATLSProxyUnderAPath(t *testing.T) {
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	id := env.Add("go", `{"path":"a\/b?c"}`, buriedWith("broken"))
	env.Add("go", `{}`, buriedWith("broken"))
	target, err := url.Parse(serve(env).bare)
	require.NoError(t, err)
	// Like nginx by default, it sends the worker's address as the host, which then differs from the page's origin.
	proxy := httptest.NewTLSServer(http.StripPrefix("/ops/queue", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: client.Transport,
	}))
	defer proxy.Close()

	page.do(chromedp.Navigate(strings.Replace(proxy.URL, "//", "//me:"+accessToken+"@", 1) + "/ops/queue/#/jobs"))
	page.waitForText("#causes", "Retry 2 jobs")
	page.do(chromedp.SendKeys(chromedp.CSS(`[name=search]`), "a/b?c"+kb.Enter))
	page.waitForText("#causes", "Retry 1 job")
	evaluate[bool](page, `Boolean(window.confirm = () => true)`)
	page.do(chromedp.Click(chromedp.CSS(`#causes button`)))

	env.WaitForStatus(id, "pending")
	assert.Equal(t, 1, env.Count("buried"))
	for _, address := range page.requests() {
		assert.Regexp(t, fmt.Sprintf(`^https://(.*@)?%s/ops/queue/`, proxy.Listener.Addr()), address)
	}
}

func TestAMadeTokenReachesOnlyItsOwnerAndItsWorker(t *testing.T) {
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	env.Add("go", `{}`, buriedWith("broken"))
	worker := env.Work("--listen=0")
	file := regexp.MustCompile(`link is in (.+)`).FindStringSubmatch(worker.Stdout())[1]
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	link, err := os.ReadFile(file)
	require.NoError(t, err)
	address, token, _ := strings.Cut(strings.TrimSpace(string(link)), "#token=")

	page.do(chromedp.Navigate(address))
	page.waitForText("#outage", "Open the link")
	evaluate[string](page, `location.hash = "#token=%s"`, token)
	page.waitForText("#failed", "broken")
	page.do(chromedp.Reload())
	page.waitForText("#failed", "broken")

	assert.NotContains(t, evaluate[string](page, `location.href + document.cookie`)+strings.Join(page.requests(), " "), token)
	result := worker.Stop()
	assert.NotContains(t, result.Stdout+result.Stderr, token)
	assert.NoFileExists(t, file)
}
