package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestOverviewShowsTheWholeFleetBehindAProxyAndAToken(t *testing.T) {
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	env.AddMany(5, "go_limited", `{}`)
	env.AddMany(7, "go", `{}`, harness.Columns{"queue": "mail"})
	env.Add("go", `{"fail":"no such customer"}`, harness.Columns{"max_attempts": 1})
	held := env.Add("go", `{"until":"never"}`, harness.Columns{"queue": "mail"})
	env.Add("go", `{}`, harness.Columns{"queue": "forgotten"})
	target, err := url.Parse(serve(env).bare)
	require.NoError(t, err)
	other := env.Work("--queue=mail", "--workers=3")
	proxy := httptest.NewServer(http.StripPrefix("/ops/queue", httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	env.WaitFor("the jobs to end", func() bool { return env.Count("completed") == 9 && env.Count("buried") == 1 })

	page.do(chromedp.Navigate(strings.Replace(proxy.URL, "//", "//me:"+accessToken+"@", 1) + "/ops/queue/"))

	page.waitForText("#throughput", "Completed 9 Failed 1")
	page.waitForText("#workers", fmt.Sprintf("#%d go 1 of 3", held))
	assert.Contains(t, page.text("#workers"), fmt.Sprintf(":%d mail", other.Pid()))
	assert.Regexp(t, `go_limited 2 per 1 h · config 3 in \d.* 2 of 2`, page.text("#limits"))
	assert.Contains(t, page.text("#queues"), "forgotten no worker")
	assert.NotContains(t, page.text("#queues"), "mail no worker")
	assert.Contains(t, page.text("#failed"), "no such customer")
	assert.Regexp(t, `Mean \d`, page.text("#wait"))

	page.tabTo("Throughput")
	page.do(chromedp.KeyEvent(kb.Home))
	assert.Regexp(t, `:\d\d to \d\d:.* Completed 0 Failed 0`, page.text("#throughput"), "the oldest step")
	page.do(chromedp.Click(chromedp.CSS(`a[href$="24h"]`)))
	page.waitForText("#throughput", "jobs per 20 min Completed 9 Failed 1")

	require.NotEmpty(t, page.requests())
	for _, address := range page.requests() {
		assert.Contains(t, address, proxy.Listener.Addr().String()+"/ops/queue/")
	}
}

func TestPauseResumeAndRetryByKeyboard(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	first := env.AddMany(2, "go", `{}`, harness.Columns{"status": "buried", "attempts": 3})
	page.do(chromedp.Navigate(serve(env).url))
	page.waitForText("#queues", "default")

	page.tabTo("Pause default")
	env.Add("go", `{}`, harness.Columns{"queue": "a row above"})
	page.waitForText("#queues", "a row above")
	require.Equal(t, "Pause default", page.focused(), "after a refresh")
	page.do(chromedp.KeyEvent(kb.Enter))
	page.waitForText("#queues", "default paused")
	assert.Equal(t, 1, env.Int(`SELECT paused FROM wp_queuety_queue_states WHERE queue = 'default'`))
	assert.Equal(t, "Resume default", page.focused())

	page.tabTo(fmt.Sprint("Retry job ", first+1))
	page.do(chromedp.KeyEvent(kb.Enter))
	env.WaitFor("the focus to move to the next job", func() bool { return page.focused() == fmt.Sprint("Retry job ", first) })
	assert.Equal(t, "pending", env.Job(first+1).Status)
	assert.Equal(t, "buried", env.Job(first).Status)

	page.tabTo("Jobs")
	page.do(chromedp.KeyEvent(kb.Enter))
	page.waitForText("#jobs", "Buried jobs")
	page.tabTo("Job id")
	page.do(chromedp.KeyEvent(fmt.Sprintf(" #%d%s", first+1, kb.Enter)))
	page.waitForText("#reasons", "paused")

	page.tabTo("Overview")
	page.do(chromedp.KeyEvent(kb.Enter))
	page.waitForText("#queues", "default paused")
	page.tabTo("Resume default")
	page.do(chromedp.KeyEvent(" "))
	env.WaitForStatus(first+1, "completed")
}

func TestJobTextStaysTextAndFitsAPhone(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	const markup = `<i class="made">'&amp;/../?#</i>`
	long := markup + strings.Repeat("W", 200)
	id := env.Add(long, `{"id":9007199254740993,"<i class=made>":"caf\u00e9","none":[]}`,
		harness.Columns{"queue": markup, "status": "buried", "error_message": long, "concurrency_group": markup})
	env.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, attempt, duration_ms, error_message, error_class, error_trace)
		VALUES (?, ?, 'buried', 3, 12, ?, ?, ?)`, id, long, long, markup, "#0 "+long)
	huge := env.Add("go", `"`+strings.Repeat("é", 1<<20)+`"`, harness.Columns{"status": "buried"})
	worker := serve(env)
	env.MustRun("limit", "set", long, "1", "60")
	check := func(selector, text string) {
		t.Helper()
		page.waitForText(selector, text)
		assert.Zero(t, evaluate[int](page, `document.querySelectorAll("i").length`))
		assert.Zero(t, evaluate[int](page, `[...document.querySelectorAll(".clip")].filter((e) => e.scrollWidth > e.clientWidth).length`), "texts that are cut")
		page.assertFitsItsWindow()
	}

	page.do(chromedp.EmulateViewport(360, 740), chromedp.Navigate(worker.url))
	check("#limits", long)
	page.do(chromedp.Click(chromedp.CSS(`button[data-target^="<"]`)))
	check("#queues", markup+" paused")
	assert.Equal(t, 1, env.Int(`SELECT COUNT(*) FROM wp_queuety_queue_states WHERE queue = ?`, markup))

	page.do(chromedp.Click(chromedp.CSS(`tr[data-key^="<"] a.buried`)))
	check("#jobs", "Buried jobs in "+markup)
	page.do(chromedp.Click(chromedp.CSS(`#jobs td a`)))
	check("#failure pre", "#0 "+long)
	assert.Contains(t, page.text("#payload"), `{ "id": 9007199254740993, "<i class=made>": "café", "none": [] }`)
	assert.Contains(t, page.text("#history"), "buried attempt 3 · 12 ms")

	evaluate[string](page, `location.hash = "#/jobs/%d"`, huge)
	check("#payload", "Only the start is shown")
	assert.Contains(t, page.text("#payload header"), "2,097,154 bytes")
	assert.Less(t, len(page.text("#payload")), 70_000)

	evaluate[string](page, `location.hash = "#/jobs/999"`)
	check("main", "Job #999 not found.")
}

func TestPageSaysWhoIsAway(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	proxy, err := rig.StartProxy(t.Context(), env.DB.Server.Port)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	worker := serve(env, "--dsn="+strings.Replace(env.DB.DSN, fmt.Sprintf(":%d)", env.DB.Server.Port), fmt.Sprintf(":%d)", proxy.Port), 1))
	page.do(chromedp.Navigate(worker.url))
	page.waitForText("#pulse", "Live")

	proxy.Refuse(true)
	proxy.Cut()
	page.waitForText("#outage", "cannot read the database. What you see is from")
	assert.Contains(t, page.text("#queues"), "default")
	assert.NotContains(t, page.text("body"), env.DB.Password)

	proxy.Refuse(false)
	page.waitForText("#pulse", "Live")
	assert.Empty(t, page.text("#outage"))

	worker.Stop()
	page.waitForText("#outage", "The worker that serves this page does not answer")
}
