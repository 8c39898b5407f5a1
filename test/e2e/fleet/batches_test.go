package fleet_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBatchCallbacksRunOnceWhenMembersFinishTogether(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const batches = 12
	// Each batch has a member on each of three workers. All three members of an even batch fail.
	s.php(fmt.Sprintf(`foreach (range(1, %d) as $id) {
		$script = ['tag' => "member $id", 'until' => "gate$id"] + ($id %% 2 ? [] : ['fail' => 'no']);
		Fleet\batch([Fleet\link('php', $script, 'a'), Fleet\link('php', $script, 'b'), Fleet\link('go', $script, 'c')]);
	}`, batches))
	stops := []func(){
		workers(s.Env, 1, "--queue=a", "--workers=2"), workers(s.Env, 1, "--queue=b", "--workers=2"), workers(s.goOnly(), 1, "--queue=c"),
	}
	for id := 1; id <= batches; id++ {
		s.waitForTag(fmt.Sprint("member ", id), 3)
		s.Release(fmt.Sprint("gate", id))
	}
	s.waitForRows(batches, "batches WHERE finished_at IS NOT NULL AND pending_jobs = 0")
	s.waitForRows(0, "worker_callbacks")
	for _, stop := range stops {
		stop()
	}

	for id := 1; id <= batches; id++ {
		failures := 3 * (1 - id%2)
		assert.Equal(t, id%2, s.marked(fmt.Sprint("then ", id)), "then of batch %d", id)
		assert.Equal(t, 1-id%2, s.marked(fmt.Sprint("catch ", id)), "catch of batch %d", id)
		assert.Equal(t, 1, s.marked(fmt.Sprint("finally ", id)), "finally of batch %d", id)
		assert.Equal(t, failures, s.Int("SELECT failed_jobs FROM wp_queuety_batches WHERE id = ?", id))
		assert.Equal(t, failures, s.Int("SELECT JSON_LENGTH(failed_job_ids) FROM wp_queuety_batches WHERE id = ?", id))
	}
}

func TestCancellingABatchLetsTheRunningMembersFinish(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`Fleet\batch(array_fill(0, 6, Fleet\link('php', ['tag' => 'member', 'until' => 'gate'])));`)
	stop := workers(s.Env, 2, "--workers=1")
	s.waitForTag("member", 2)
	s.php(`Queuety::batch_manager()->cancel(1);`)
	s.Release("gate")
	s.waitForRows(4, "jobs WHERE status = 'buried' AND error_message LIKE '%cancelled%'")
	stop()

	assert.Equal(t, 2, s.Count("completed"))
	assert.Equal(t, []string{"member", "member", "finally 1"}, s.Tags())
}

func TestCallbacksOfGoJobsWaitForAWorkerWithPHP(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`
		Fleet\batch([Fleet\link('go', ['tag' => 'go'], 'go'), Fleet\link('go', ['tag' => 'go'], 'go')]);
		Fleet\batch([Fleet\link('go', ['tag' => 'go', 'fail' => 'no'], 'go')]);
		Queuety::chain([Fleet\link('go_hasty', ['tag' => 'go', 'fail' => 'broke']), Fleet\link('go', ['tag' => 'unreached'])])
			->on_queue('go')->catch(Fleet\ChainCatch::class)->dispatch();`)
	s.goOnly().MustRun("flush", "--queue=go")
	assert.Equal(t, []string{"go", "go", "go", "go"}, s.Tags())
	assert.Equal(t, 2, s.Int("SELECT COUNT(*) FROM wp_queuety_batches WHERE finished_at IS NOT NULL"))

	first, second := s.Start("flush"), s.Start("flush")
	assert.Zero(t, first.Wait().Code)
	assert.Zero(t, second.Wait().Code)
	assert.ElementsMatch(t, []string{"then 1", "finally 1", "catch 2", "finally 2", "chain catch go_hasty: broke"}, s.Tags()[4:])
	assert.Zero(t, s.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks"))
}

func TestChainAlternatesBetweenGoAndPHPWorkers(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	stopGo, stopPHP := workers(s.goOnly(), 1), workers(s.Env, 1, "--workers=2")
	s.php(`Queuety::chain(array_map(fn ($i) => Fleet\link($i % 2 ? 'go' : 'php', ['tag' => "link $i"]), range(1, 4)))->dispatch();`)
	s.waitForRows(4, "jobs WHERE status = 'completed' AND attempts = 1")
	stopGo()
	stopPHP()
	assert.Equal(t, []string{"link 1", "link 2", "link 3", "link 4"}, s.Tags())
}

// The plugin sets completed_at before a middleware's after-code, and leaves the member uncounted if that code throws.
func TestMemberThatThePluginCompletedAndThenRetriedIsCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`Fleet\batch([new Fleet\FailsLateOnce()]); Queuety::run_worker('default', once: true);`)
	assert.Equal(t, []string{"started", "completed", "failed", "retried"}, s.Events(1))
	s.MustRun("flush")
	assert.Equal(t, []string{"then 1", "finally 1"}, s.Tags())
}

func TestBatchCallbacksFollowTheMembersFailedHook(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`Fleet\batch([new Fleet\Doomed(['tag' => 'hook begins', 'sleep_ms' => 2000])]);`)
	s.MustRun("flush", "--workers=4")
	assert.Equal(t, []string{"hook begins", "hook ends", "catch 1", "finally 1"}, s.Tags())
}

func TestCallbackThatExitsRunsOnceAndStopsNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`Queuety::create_batch([new Fleet\Doomed(['tag' => 'hook exits', 'end' => 'exit'])])
		->catch(Fleet\Exits::class)->finally(Fleet\Last::class)->dispatch();`)
	s.MustRun("flush", "--workers=1")
	assert.Equal(t, []string{"hook exits", "callback exits", "finally 1"}, s.Tags())
	assert.Zero(t, s.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks"))
}
