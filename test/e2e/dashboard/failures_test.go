package dashboard_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func buriedWith(message string) harness.Columns {
	return harness.Columns{"queue": "idle", "status": "buried", "error_message": message, "failed_at": "2026-01-10"}
}

func TestNoClickActsOnStaleJobsOrIsSwallowed(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	first := env.AddMany(3, "go", `{}`, buriedWith("broken"))
	env.Add("go", `{"to":"ann"}`, harness.Columns{"status": "completed"})
	page.do(chromedp.Navigate(serve(env).url + "#/jobs?cause=broken"))
	page.waitForText("#causes", "Retry 3 jobs")
	// Requests wait at a gate.
	evaluate[bool](page, `{ const send = fetch; window.gate = Promise.withResolvers(); window.fetch = async (...args) => { await gate.promise; return send(...args); }; window.confirm = () => true; true }`)

	evaluate[bool](page, `!document.querySelectorAll("#jobs button:not([data-target='%d'])").forEach((button) => button.click())`, first)
	page.do(chromedp.SendKeys(chromedp.CSS(`[name=search]`), "ann"+kb.Enter))
	page.waitForText("#pulse", "Loading")
	evaluate[bool](page, `{ document.querySelector("#causes button").click(); gate.resolve(); true }`)

	page.waitForText("#elsewhere", "has matches under Completed")
	env.WaitForStatus(first+1, "pending")
	env.WaitForStatus(first+2, "pending")
	assert.Equal(t, "buried", env.Job(first).Status)
	assert.NotContains(t, evaluate[string](page, `location.hash`), "cause")
	assert.NotContains(t, strings.Join(page.requests(), " "), "jobs/retry")
}

func TestSearchGroupAndRetryInTheBrowser(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	env.AddMany(3, "go", `{"to":"M\u00fcller"}`, buriedWith("Order 2 timed out"))
	env.Add("go", `{"to":"M\u00fcller"}`, buriedWith("No mailbox"))
	parent := env.Add("go", `{}`, buriedWith("Order 3 timed out"))
	child := env.Add("child", `{}`, harness.Columns{"queue": "idle", "depends_on": parent, "available_at": "2999-01-01"})
	env.MustRun("pause", "idle")
	page.do(chromedp.Navigate(serve(env).url + "#/jobs"))
	page.waitForText("#causes", "Order * timed out go 4")

	page.do(chromedp.SendKeys(chromedp.CSS(`[name=search]`), "müller"+kb.Enter))
	page.waitForText("#causes", "Retry 4 jobs")
	page.do(chromedp.Click(chromedp.CSS(`#causes td a`)))
	page.waitForText("#causes", "Retry 3 jobs")
	page.do(chromedp.Reload())
	page.waitForText("#causes", "Retry 3 jobs")
	evaluate[bool](page, `Boolean(window.confirm = (question) => question === "Retry 3 buried jobs?\n\nsearch: müller\nhandler: go\ncause: Order * timed out")`)
	page.do(chromedp.Click(chromedp.CSS(`#causes button`)))
	page.waitForText("#toast", "Retried 3")
	assert.Equal(t, 2, env.Count("buried"))

	evaluate[string](page, `location.hash = "#/"`)
	page.waitForText("#failed", "No mailbox")
	evaluate[int](page, `window.pointing = setInterval(() => document.querySelector("#failed td")?.dispatchEvent(new Event("pointermove", {bubbles: true})), 100)`)
	page.waitForText("#pulse", "Held")
	assert.Positive(t, evaluate[float64](page, `scrollTo(0, 9999), document.querySelector("#pulse").getBoundingClientRect().top`), "the badge stays on screen")
	evaluate[bool](page, `!clearInterval(window.pointing)`)
	page.waitForText("#pulse", "Live")

	page.do(chromedp.Click(chromedp.CSS(`#queues a.due`)))
	page.waitForText("#jobs", "Due jobs in idle")
	assert.NotContains(t, page.text("#jobs"), "child")
	page.do(chromedp.Click(chromedp.CSS(`.tabs a[href*=delayed]`)))
	page.waitForText("#jobs", fmt.Sprintf("#%d child", child))
	assert.Equal(t, 1, evaluate[int](page, `document.querySelectorAll("#jobs tbody tr").length`))

	page.do(chromedp.Click(chromedp.CSS(`#jobs td a`)))
	page.waitForText("#reasons", "Its queue is paused. Resume")
	assert.NotContains(t, page.text("#reasons"), "`")
	page.do(chromedp.Click(chromedp.CSS(`#reasons [data-action=retry]`)))
	env.WaitForStatus(parent, "pending")
}

func TestAnActionsOutcomeIsUnknownUntilItIsKnown(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	env.AddMany(2, "go", `{}`, buriedWith("broken"))
	worker := serve(env)
	page.do(chromedp.Navigate(worker.url))
	page.waitForText("#failed", "broken")
	retry := chromedp.Click(chromedp.CSS(`#failed button`))
	stall, err := env.DB.SQL.Conn(t.Context())
	require.NoError(t, err)
	defer stall.Close()
	_, err = stall.ExecContext(t.Context(), `LOCK TABLES wp_queuety_jobs READ`)
	require.NoError(t, err)

	page.do(retry)
	page.waitForText("#toast", "the outcome is unknown")
	env.WaitFor("the wait to outlast that of a read", func() bool {
		return env.Int(`SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT status FROM %FOR UPDATE' AND time > 10`) > 0
	})
	_, err = stall.ExecContext(t.Context(), `UNLOCK TABLES`)
	require.NoError(t, err)
	page.waitForText("#toast", "scheduled for retry")

	env.WaitFor("the row to go", func() bool { return strings.Count(page.text("#failed"), "broken") == 1 })
	worker.Stop()
	page.do(retry)
	page.waitForText("#toast", "The outcome is unknown")
}

func TestTotalsSayWhatTheyCount(t *testing.T) {
	t.Parallel()
	page, env := newTab(t), harness.GoOnly(t)
	env.AddMany(120, "go", `{}`)
	env.Exec(`UPDATE wp_queuety_jobs SET queue = CONCAT('a', id)`)
	env.AddMany(4, "go", `{"until":"end"}`)
	worker := serve(env, "--workers=4")
	env.WaitForMarks(4)
	// To the page, this is a worker that has claimed three jobs ahead.
	env.Exec(`UPDATE wp_queuety_worker_workers SET slots = 1`)

	page.do(chromedp.Navigate(worker.url))

	page.waitForText("#headlines", "Due 100+ and 0+ delayed, in the first 100 queues Running 1 1 slot in 1 worker; 3 more claimed")
	env.Release("end")
}

func TestAWorkerSaysWhyItRunsNothing(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	worker := serve(env)
	says := func(text string) {
		t.Helper()
		env.WaitFor("the worker to say "+text, func() bool {
			problem := get[struct{ Workers []struct{ Problem string } }](worker, "api/overview").Workers[0].Problem
			return strings.Contains(problem, text) && (text == "") == (problem == "")
		})
		assert.Contains(t, env.MustRun("workers"), text)
	}

	maintenance := harness.WriteFile(t, filepath.Join(env.Site.Dir, ".maintenance"), fmt.Sprintf("<?php $upgrading = %d;", time.Now().Unix()))
	says("in maintenance")
	assert.Contains(t, env.MustRun("inspect", fmt.Sprint(env.Add("go", `{}`))), "in maintenance")
	broken := harness.WriteFile(t, filepath.Join(env.Site.Dir, "wp-content/mu-plugins/broken.php"), "<?php no_such_function();")
	require.NoError(t, os.Remove(maintenance))
	says("no_such_function")
	require.NoError(t, os.Remove(broken))
	says("")
}
