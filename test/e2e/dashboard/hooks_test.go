package dashboard_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestHooksAreSeenAndSteeredOnAPhoneWithoutQueuety(t *testing.T) {
	t.Parallel()
	page, env := newTab(t), harness.WithSite(t, rig.SiteOptions{})
	env.Exec("DROP TABLE wp_queuety_jobs")
	env.AddMustUse(`add_action('slow', fn () => Plain\act(['until' => 'done'])); add_action('feed_a', fn () => Plain\mark('fed'));
		add_action('sync', function () { echo 'Trying'; file_exists(getenv('TEST_DIR') . '/mended') || throw new DomainException('<b>No luck</b>'); });`)
	env.SetEvents(map[string]time.Duration{"feed_a": -time.Hour, "slow": -time.Hour, "sync": -time.Hour})
	env.MustRun("hook", "pause", "feed_*")
	worker := serve(env, "--cron")
	defer env.Release("done")
	click := func(selector string) { evaluate[bool](page, `document.querySelector(%q).click(), true`, selector) }

	page.do(chromedp.EmulateViewport(375, 700), chromedp.Navigate(worker.url))
	page.waitForText("#workers", "slow 1 of 4")
	page.waitForText("#hooks", "Waits for the pause of feed_*")
	page.waitForText("#hook-headlines", "Failed events 1")
	page.assertFitsItsWindow()
	assert.Regexp(t, `alive .* - +- +#\d+ event slow \(`, env.MustRun("workers"))
	_, metrics, _ := worker.send(http.MethodGet, "metrics", "")
	assert.Contains(t, metrics, "queuety_worker_database_metrics_up 1")

	click(`[aria-label="The pause of feed_*"]`)
	page.waitForText("#rules", "Rules of feed_*")
	page.tabTo("Resume feed_*")
	evaluate[bool](page, `document.querySelector("[name=attempts]").focus(), true`)
	page.do(chromedp.KeyEvent("3" + kb.Enter))
	page.waitForText("#hooks", "paused attempts=3 (feed_*)")
	page.assertFitsItsWindow()
	click(`[aria-label="Resume feed_*"]`)
	page.waitForText("#runs", "feed_a succeeded")

	click(`#nav [href="#/runs"]`)
	page.waitForText("#runs", "<b>No luck</b>")
	page.assertFitsItsWindow()
	click(`tr:has([data-action=retryRun]) a`)
	page.waitForText("#printed", "Trying")
	assert.Contains(t, page.text("#failure"), "DomainException <b>No luck</b>")
	page.assertFitsItsWindow()
	env.Release("mended")
	click(`[data-action=retryRun]`)
	page.waitForText("#facts", "Its retry")
	env.WaitFor("the retry", func() bool {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE hook = 'sync' AND outcome = 'succeeded'") == 1
	})

	click(`#nav [href="#/jobs"]`)
	page.waitForText("main", "Queuety is not active on this site")
}

func TestRequestsAboutHooksAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	ids := env.AddRuns(history.Run{Hook: "fine", Report: attempt.Report{Arguments: []byte("[]")}}, history.Run{Hook: "large", Outcome: history.Failed})
	worker := serve(env)
	for _, c := range [][4]string{
		{http.MethodPost, "hooks/pause", `{}`, "name is empty"},
		{http.MethodPost, "hooks/pause", `[`, "must name a hook"},
		{http.MethodPost, "hooks/set", `{"hook":"fine","attempts":"2","timeout":"soon"}`, "Timeout is"},
		{http.MethodPost, fmt.Sprintf("runs/%d/retry", ids[0]), `{}`, "has not failed"},
		{http.MethodPost, fmt.Sprintf("runs/%d/retry", ids[1]), `{}`, "cannot be retried"},
		{http.MethodGet, "runs/99", ``, "not found"},
		{http.MethodGet, "runs?hook=*a", ``, "only at its end"},
	} {
		status, answer, err := worker.send(c[0], "api/"+c[1], c[2])
		require.NoError(t, err)
		assert.Equal(t, 4, status/100, c)
		assert.Contains(t, answer, c[3])
	}
	assert.Zero(t, env.Int("SELECT (SELECT COUNT(*) FROM wp_queuety_worker_hook_rules) + (SELECT COUNT(*) FROM wp_queuety_worker_runs WHERE outcome = 'waiting')"))
}
