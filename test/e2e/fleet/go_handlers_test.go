package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestPHPStepsOverGoHandlersUntilTheyAreForgotten(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.goOnly().Work().Stop()
	once := harness.Columns{"max_attempts": 1}
	served, unknown := s.Add("go", `{}`, once), s.Add("nobody", `{}`, once)
	behind := s.Add("php", `{}`)

	worker := s.Work("--workers=1")
	s.WaitForStatus(behind, "completed")
	assert.Equal(t, new("Handler not found: nobody"), s.Job(unknown).ErrorMessage)
	assert.Zero(t, s.Job(served).Attempts, "the Go worker is only down")

	s.goOnly().MustRun("flush")
	assert.Equal(t, []string{"started", "completed"}, s.Events(served))

	orphan := s.Add("go", `{}`, once)
	s.WaitForStatus(s.Add("php", `{}`), "completed")
	assert.Equal(t, 1, s.WithoutPHP().Run("handler", "forget", "GO").Code)
	s.WithoutPHP().MustRun("handler", "forget", "go")
	assert.Equal(t, new("Handler not found: go"), s.WaitForStatus(orphan, "buried").ErrorMessage)
	worker.Stop()
}

func TestWarningAboutGoJobsOnDefault(t *testing.T) {
	t.Parallel()
	const warning = "queuety_cron_process"
	s := newSite(t, `if (getenv('CURED')) {
		$wp_filter['plugins_loaded'][20][] = ['accepted_args' => 0, 'function' => fn () => remove_all_actions('queuety_cron_process')];
	}`)
	assert.Contains(t, withGo(s.Env).Run("flush").Stderr, warning)
	assert.Contains(t, s.goOnly().Run("flush", "--queue=go,Default").Stderr, warning)
	assert.NotContains(t, s.goOnly().Run("flush", "--queue=go").Stderr, warning)
	assert.NotContains(t, s.Run("flush").Stderr, warning, "it has no Go handlers")

	id := s.Add("go", `{}`)
	s.php(`do_action('queuety_cron_process');`)
	assert.Equal(t, 1, s.Job(id).Attempts, "the fallback burns an attempt")

	cured := withGo(s.Env)
	cured.Vars = append([]string{"CURED=1"}, cured.Vars...)
	assert.NotContains(t, cured.Run("flush").Stderr, warning)
}

func TestOptionsOfGoHandlersApplyToJobsFromPHP(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`
		Queuety::dispatch('go_patient', ['fail' => 'no']);
		Queuety::dispatch('go_hasty', ['until' => 'never']);
		Queuety::dispatch('go_reporting');
		Queuety::dispatch('go_grouped', ['tag' => 'grouped', 'until' => 'gate']);
		Queuety::dispatch('go_grouped', ['tag' => 'grouped']);
		Queuety::dispatch('php', ['tag' => 'grouped'])->concurrency_group('api', 1)->on_queue('php');`)
	stop := workers(s.goOnly(), 1)

	s.waitForRows(1, "jobs WHERE id = 1 AND attempts = 4 AND status = 'pending' AND available_at > UTC_TIMESTAMP() + INTERVAL 30 MINUTE")
	assert.Equal(t, new("Job exceeded maximum execution time of 1 seconds."), s.WaitForStatus(2, "buried").ErrorMessage)
	s.WaitForStatus(3, "completed")
	assert.JSONEq(t, `{"done":"a/é"}`, s.texts("SELECT heartbeat_data FROM wp_queuety_jobs WHERE id = 3")[0])
	assert.Nil(t, s.Logs(3)[1].MemoryPeakKB)

	s.waitForTag("grouped", 1)
	s.php(`Queuety::flush_queue('php');`)
	assert.Equal(t, 1, s.marked("grouped"), "the plugin's worker respects the group too")
	assert.Equal(t, 4, s.Int("SELECT cost_units FROM wp_queuety_jobs WHERE id = 4"))
	s.Release("gate")
	s.WaitForStatus(5, "completed")
	stop()
}

func TestStaleGoJobKeepsItsHandlersAttempts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.goOnly().MustRun("flush")
	id := s.Add("go_patient", `{}`) // the row allows 3 attempts, and the handler 5
	s.abandon(3, "TRUE")
	s.MustRun("recover")
	s.goOnly().MustRun("recover")
	assert.Equal(t, "pending", s.Job(id).Status)
}
