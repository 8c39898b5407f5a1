// Package limits tests rate limits, concurrency groups and cost budgets with real processes.
package limits

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

const (
	program    = "github.com/queuety-worker/queuety-worker/test/e2e/limits/limitworker"
	configured = `Limits\Configured`
	throttled  = `Limits\Throttled`
)

func goOnly(t *testing.T, vars ...string) *harness.Env {
	t.Helper()
	env := harness.GoOnly(t)
	env.Program = program
	return with(env, vars...)
}

func onSite(t *testing.T, db *rig.Database, opts rig.SiteOptions) *harness.Env {
	t.Helper()
	opts.MustUse = []string{rigtest.Fixture("php/plain.php"), rigtest.Fixture("php/limits.php")}
	if opts.Plugin == rig.PluginActive {
		opts.MustUse = append(opts.MustUse, rigtest.Fixture("php/limits_plugin.php"))
	}
	env := harness.On(t, db, rigtest.Site(t, db, opts))
	env.Program = program
	return env
}

func withPlugin(t *testing.T) *harness.Env {
	t.Helper()
	return onSite(t, rigtest.Database(t), rig.SiteOptions{Plugin: rig.PluginActive})
}

// with gives a worker that has further environment variables.
func with(env *harness.Env, vars ...string) *harness.Env {
	other := *env
	other.Vars = slices.Concat(env.Vars, vars)
	return &other
}

// afresh gives a subtest the same site with no jobs, history, limits or trace.
func afresh(t *testing.T, env *harness.Env) *harness.Env {
	t.Helper()
	other := *env
	other.T, other.Dir = t, t.TempDir()
	var tables []string
	require.NoError(t, env.DB.SQL.SelectContext(t.Context(), &tables, `SELECT table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() AND table_name IN ('wp_queuety_jobs', 'wp_queuety_logs', 'wp_queuety_worker_limits')`))
	for _, table := range tables {
		other.Exec("DELETE FROM " + table)
	}
	return &other
}

func tagged(tag string) string {
	return fmt.Sprintf(`{"tag":%q}`, tag)
}

// carrying is a payload with a rate limit, given as JSON.
func carrying(limit string) string {
	return `{"__queuety_runtime":{"rate_limit":` + limit + `}}`
}

func jobsOf(env *harness.Env, handler, status string) int {
	env.T.Helper()
	return env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE handler = ? AND status = ?", handler, status)
}

func waitForCompleted(env *harness.Env, handler string, n int) {
	env.T.Helper()
	env.WaitFor(fmt.Sprintf("%d jobs of %s to complete", n, handler), func() bool { return jobsOf(env, handler, "completed") >= n })
}

// flushed runs what can run, and returns how many of the handler's jobs have completed so far.
func flushed(env *harness.Env, handler string) int {
	env.T.Helper()
	env.MustRun("flush")
	return jobsOf(env, handler, "completed")
}

// letWorkersLook returns once a worker has stepped over all the jobs so far, to run one behind them.
func letWorkersLook(env *harness.Env) {
	env.T.Helper()
	env.WaitForStatus(env.Add("free", tagged("look")), "completed")
}

// listed is a row of `limit list`.
type listed struct {
	Handler, Source             string
	Max, Used, Running, Waiting int
	Window                      float64
	FreesIn                     int `json:"frees_in"`
}

func (l listed) rule() string {
	return fmt.Sprintf("%s: %d in %gs from %s", l.Handler, l.Max, l.Window, l.Source)
}

func list(env *harness.Env) (limits []listed) {
	env.T.Helper()
	require.NoError(env.T, json.Unmarshal([]byte(env.MustRun("limit", "list", "--format=json")), &limits))
	return limits
}

func rules(env *harness.Env) (rules []string) {
	env.T.Helper()
	for _, limit := range list(env) {
		rules = append(rules, limit.rule())
	}
	return rules
}
