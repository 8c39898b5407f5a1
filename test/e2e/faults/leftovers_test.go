package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestTableLockOfOneJobFailsNoOther(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	env.Add(`Faults\Locker`, `{}`)
	env.AddMany(3, `Faults\Query`, `{}`, lastAttempt)

	env.MustRun("flush", "--workers=1")

	assertAllRanOnce(env)
}

func TestTransactionThatAStepLeavesOpenIsReported(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive})
	env.Eval(`Queuety\Queuety::workflow('w')->then(Faults\Step::class)->dispatch(['open' => true]);`)

	assert.Regexp(t, `ERROR.*left a database transaction open`, env.Run("flush").Stderr)
}

func TestJobThatFreesMemoryHasGrownByNothing(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	first := env.AddMany(2, `Faults\Hoarder`, `{}`)

	env.MustRun("flush", "--workers=1")

	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE job_id = ? AND memory_peak_kb = 0", first+1))
}

func TestTextThatItsColumnCannotHoldStopsNoResult(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ column, stored string }{
		"narrow character set": {"text CHARACTER SET utf8mb3", `^déjà \?+ vu$`},
		"short column":         {"varchar(4)", `^déjà$`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := goOnly(t)
			env.Exec("ALTER TABLE wp_queuety_logs MODIFY error_message " + c.column)
			env.Exec("ALTER TABLE wp_queuety_jobs MODIFY error_message " + c.column)
			id := env.Add("go", `{"fail":"déjà 😀 vu"}`, lastAttempt)
			env.AddMany(20, "go", `{}`)

			env.MustRun("flush")

			assert.Equal(t, 20, env.Count("completed"))
			assert.Equal(t, []string{"started", "buried"}, env.Events(id))
			assert.Regexp(t, c.stored, *env.Logs(id)[1].ErrorMessage)
		})
	}
}
