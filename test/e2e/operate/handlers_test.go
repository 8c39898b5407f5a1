package operate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestInspectSaysThatNoWorkerHasTheHandler(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("flush")
	env.Exec("INSERT INTO wp_queuety_worker_handlers VALUES ('resize', UTC_TIMESTAMP())")
	worker := env.Work()
	php, elsewhere := env.Add(`Plain\Act`, `{}`), env.Add("resize", `{}`)
	env.WaitForStatus(env.Add("go", `{}`), "completed")

	assertWhy(env, php, "no_handler", "none of them runs PHP")
	assertWhy(env, elsewhere, "no_handler", "has the Go handler resize")
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_worker_state WHERE name LIKE 'abilities:%'"), "that of flush is forgotten")
	worker.Stop()
}
