package monitoring_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func dueSince(age time.Duration) harness.Columns {
	return harness.Columns{"available_at": time.Now().UTC().Add(-age).Truncate(time.Second)}
}

func TestMetricsFollowTheJobs(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.AddMany(5, "go", `{}`)
	env.Add("go", `{"sleep_ms":30}`, harness.Columns{"queue": "MAIL"})
	env.Add("go", `{"fail":"once"}`, harness.Columns{"max_attempts": 3})
	buried := env.Add("go", `{"fail":"for good"}`, harness.Columns{"max_attempts": 1})
	env.Add("go", `{"until":"later"}`)
	env.AddMany(3, "go_limited", `{}`, dueSince(time.Hour))
	env.Add("go", `{}`, dueSince(48*time.Hour), harness.Columns{"depends_on": buried})
	env.Add("go", `{}`, dueSince(-time.Hour), harness.Columns{"queue": "mail"})
	env.Exec("INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('held', 1)")

	worker := watch(env, "--queue=default,mail,held", "--workers=3")

	values := worker.waitForMetrics(map[string]int{
		`attempts_total{outcome="completed",queue="default"}`:              7,
		`attempts_total{outcome="completed",queue="mail"}`:                 1,
		`attempts_total{outcome="retried",queue="default"}`:                1,
		`attempts_total{outcome="buried",queue="default"}`:                 1,
		`attempts_total{outcome="buried",queue="held"}`:                    0,
		`handler_attempts_total{handler="go",outcome="completed"}`:         6,
		`handler_attempts_total{handler="go_limited",outcome="completed"}`: 2,
		`attempt_duration_seconds_count{handler="go"}`:                     8,
		`slots`:                                   3,
		`busy_slots`:                              1,
		`queue_due_jobs{queue="default"}`:         2,
		`queue_due_jobs{queue="mail"}`:            0,
		`queue_buried_jobs{queue="default"}`:      1,
		`queue_oldest_due_seconds{queue="mail"}`:  0,
		`queue_paused{queue="default"}`:           0,
		`queue_paused{queue="held"}`:              1,
		`limit_places{handler="go_limited"}`:      2,
		`limit_used_places{handler="go_limited"}`: 2,
	})
	assert.InDelta(t, 3600, values[`queue_oldest_due_seconds{queue="default"}`], 600, "the limited job, and not the one whose parent is buried")
	assert.Less(t, values[`attempt_duration_seconds_bucket{handler="go",le="0.025"}`], 8)
	assert.NotContains(t, values, "php_up")
}

func TestOldestDueJobIsNotHiddenByManyThatWaitForOthers(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.AddMany(1500, "go", `{}`, dueSince(time.Hour), harness.Columns{"depends_on": 1 << 40})
	env.Add("nobody's", `{}`, dueSince(time.Hour))

	values := watch(env).scrape()

	assert.InDelta(t, 3600, values[`queue_oldest_due_seconds{queue="default"}`], 600)
	assert.Equal(t, 1501, values[`queue_due_jobs{queue="default"}`])
}

func TestAlertRulesAndManualNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	env.Add("go", `{}`)
	env.AddMustUse(`add_action('throws', fn () => throw new Exception()); add_action('slow', fn () => Plain\act(['until' => 'done']));`)
	env.SetEvents(map[string]time.Duration{"fine": -time.Hour, "throws": -time.Hour, "slow": -time.Hour, "held": -time.Hour})
	env.MustRun("hook", "pause", "held")
	worker := watch(env, "--workers=2", "--cron")
	defer env.Release("done")
	worker.waitForMetrics(map[string]int{
		`attempts_total{outcome="completed",queue="default"}`: 1, `limit_places{handler="go_limited"}`: 2,
		`hook_due_runs{hook="held",kind="event"}`: 1, `hook_paused{hook="held",kind="event"}`: 1, `hook_running{hook="slow",kind="event"}`: 1,
		`hook_last_run_failed{hook="throws",kind="event"}`: 1,
	})
	var served string
	env.WaitFor("a success", func() bool {
		_, served = worker.get("/metrics")
		return strings.Contains(served, `hook_last_success_timestamp_seconds{hook="fine"`)
	})

	rules, err := os.ReadFile("../../../deploy/alerts.yml")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	require.NoError(t, err)
	names := regexp.MustCompile(`queuety_worker_\w+`).FindAllString(string(rules)+string(manual), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Regexp(t, `\n`+name+`[ {]`, served)
	}
	for _, metric := range regexp.MustCompile(`# TYPE queuety_worker_(\w+)`).FindAllStringSubmatch(served, -1) {
		assert.Contains(t, string(manual), "`"+metric[1]+"`")
	}
}

func TestMetricsSumUpTheKeysOfAQuota(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("quota", "set", "api", "2/1h", "9/1d", "--handlers=go", "--per=tag")
	env.MustRun("quota", "hold", "api", "1h", "--key=held")
	env.AddMany(3, "go", `{"tag":"full"}`)
	env.Add("go", `{"tag":"roomy"}`)

	watch(env).waitForMetrics(map[string]int{
		`quota_units{quota="api",window="9/1d"}`:       9,
		`quota_used_units{quota="api",window="9/1d"}`:  2,
		`quota_blocked_keys{cause="2/1h",quota="api"}`: 1,
		`quota_blocked_keys{cause="9/1d",quota="api"}`: 0,
		`quota_blocked_keys{cause="hold",quota="api"}`: 1,
	})
}
