package monitoring_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestOutageEndsReadinessButNotHealth(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	db := env.DB
	proxy, err := rig.StartProxy(t.Context(), db.Server.Port)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	config, err := mysql.ParseDSN(db.DSN)
	require.NoError(t, err)
	config.Addr = fmt.Sprint("127.0.0.1:", proxy.Port)
	worker := watch(env, "--dsn="+config.FormatDSN())

	proxy.Refuse(true)
	proxy.Cut()
	worker.waitForReadiness(http.StatusServiceUnavailable)

	assert.Equal(t, http.StatusOK, worker.status("/healthz"))
	_, body := worker.get("/readyz")
	assert.Equal(t, "not ready\n", body)
	values := worker.waitForMetrics(map[string]int{"ready": 0, "database_up": 0, "database_metrics_up": 0, "slots": 4})
	assert.NotContains(t, values, `queue_due_jobs{queue="default"}`)
	env.WaitFor("errors to be counted", func() bool { return worker.scrape()["errors_total"] > 0 })

	proxy.Refuse(false)
	worker.waitForReadiness(http.StatusOK)
	worker.waitForMetrics(map[string]int{"database_metrics_up": 1, `limit_places{handler="go_limited"}`: 2})
}

func TestDrainingWorkerIsWatchedButNotReady(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	id := env.Add("go", `{"until":"done"}`)
	worker := watch(env, "--shutdown-timeout=10m")
	env.WaitForMarks(1)

	worker.Signal(syscall.SIGTERM)
	worker.waitForReadiness(http.StatusServiceUnavailable)

	assert.Equal(t, http.StatusOK, worker.status("/healthz"))
	worker.waitForMetrics(map[string]int{"busy_slots": 1, "database_metrics_up": 1})
	env.Release("done")
	assert.Zero(t, worker.Wait().Code)
	assert.Equal(t, "completed", env.Job(id).Status)
}

func TestPHPIsWatched(t *testing.T) {
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{})
	worker := watch(env, "--workers=1")

	env.Add(`Plain\Act`, `{"until":"never"}`)
	require.NoError(t, syscall.Kill(env.WaitForMarks(1)[0].Pid, syscall.SIGKILL))
	worker.waitForMetrics(map[string]int{
		`php_restarts_total{reason="fault"}`: 1, "php_up": 1,
		`handler_attempts_total{handler="Plain\\Act",outcome="retried"}`: 1,
	})
	env.Add(`No\Such`, `{}`)
	worker.waitForMetrics(map[string]int{`handler_attempts_total{handler="(unknown)",outcome="retried"}`: 1})

	broken := filepath.Join(env.Site.Dir, "wp-content/mu-plugins/broken.php")
	require.NoError(t, os.WriteFile(broken, []byte("<?php no_such_function();"), 0o600))
	worker.Signal(syscall.SIGHUP)
	worker.waitForReadiness(http.StatusServiceUnavailable)
	assert.Equal(t, http.StatusOK, worker.status("/healthz"))
	values := worker.waitForMetrics(map[string]int{"php_up": 0, "php_processes": 0, "database_up": 1})
	assert.Positive(t, values[`php_restarts_total{reason="planned"}`])
	require.NoError(t, os.Remove(broken))
	worker.waitForReadiness(http.StatusOK)

	maintenance := filepath.Join(env.Site.Dir, ".maintenance")
	require.NoError(t, os.WriteFile(maintenance, fmt.Appendf(nil, "<?php $upgrading = %d;", time.Now().Unix()), 0o600))
	worker.waitForReadiness(http.StatusServiceUnavailable)
	require.NoError(t, os.Remove(maintenance))
	worker.waitForReadiness(http.StatusOK)
	worker.Stop()
}

func TestWorkerWhoseResultsStallIsNotReady(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.GoOnly(t)
	worker := watch(env)
	env.Exec("RENAME TABLE wp_queuety_webhooks TO away")
	id := env.Add("go", `{}`)

	worker.waitForReadiness(http.StatusServiceUnavailable)
	worker.waitForMetrics(map[string]int{"ready": 0, "database_up": 1})

	env.Exec("RENAME TABLE away TO wp_queuety_webhooks")
	env.WaitForStatus(id, "completed")
	worker.waitForReadiness(http.StatusOK)
}
