package fleet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// stateOf returns one key of the state of each workflow that has this name.
func (s site) stateOf(name, key string) []string {
	s.T.Helper()
	return s.texts("SELECT COALESCE(JSON_UNQUOTE(JSON_EXTRACT(state, ?)), '') FROM wp_queuety_workflows WHERE name = ? ORDER BY id", "$."+key, name)
}

func TestWorkflowsOnTwoWorkers(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	sink := s.sink("workflow.failed")
	stop := workers(s.Env, 2, "--workers=4")
	s.php(`foreach (range(1, 4) as $i) {
		Queuety::workflow('long')
			->then(Fleet\Add::class)
			->parallel([Fleet\Left::class, Fleet\Right::class])
			->for_each('items', Fleet\Item::class, 'results')
			->delay(seconds: 1)
			->run_workflow('child', Queuety::workflow('child')->then(Fleet\Add::class))
			->then(Fleet\Words::class)
			->wait_for_signal('go', 'answer')
			->then(Fleet\Add::class)
			->dispatch(['items' => array_fill(0, 5, ['tag' => 'item'])]);
	}`)
	// The engine's own statements can deadlock when one workflow ends a for-each while another ends a step.
	s.WaitFor("the workflows to wait for their signals", func() bool {
		for _, id := range s.texts("SELECT id FROM wp_queuety_jobs WHERE status = 'pending' AND attempts > 0") {
			s.Exec("UPDATE wp_queuety_jobs SET available_at = UTC_TIMESTAMP() WHERE id = ?", id)
		}
		return s.Int("SELECT COUNT(*) FROM wp_queuety_workflows WHERE status = 'waiting_for_signal'") == 4
	})
	s.php(`foreach (range(1, 4) as $id) { Queuety::signal($id, 'go', ['by' => $id]); }
	Queuety::workflow('saga')->then(Fleet\Add::class)->compensate_with(Fleet\Undo::class)->then(Fleet\Scripted::class)
		->compensate_on_failure()->max_attempts(1)->dispatch(['script' => ['fail' => 'no']]);`)
	s.waitForRows(4, "workflows WHERE name = 'long' AND status = 'completed'")
	s.waitForTag("undone", 1)
	stop()

	for key, want := range map[string]string{"n": "3", "left": "1", "right": "1", "text": "one two", "results.succeeded": "5"} {
		assert.Equal(t, []string{want, want, want, want}, s.stateOf("long", key), key)
	}
	assert.Equal(t, []string{"1", "2", "3", "4"}, s.stateOf("long", "answer.by"))
	const failures = " FROM wp_queuety_logs WHERE event IN ('failed', 'buried') AND "
	assert.Equal(t, 20+s.Int("SELECT COUNT(*)"+failures+"handler = ?", `Fleet\Item`), s.marked("item"))
	assert.Equal(t, []string{"no"}, s.texts("SELECT error_message"+failures+"error_message NOT LIKE '%Deadlock found%'"))
	assert.Equal(t, 1, s.marked("undone"))
	assert.Len(t, sink.Requests(""), 1)
}

// Worker A fails a step, B retries it, and A runs the next one while it still has the state cached.
func TestStepSeesTheOutputOfAnotherProcess(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	stopA, stopB := workers(s.Env, 1, "--workers=1"), workers(s.Env, 1, "--workers=1", "--queue=other")
	s.php(`$definition = Queuety::workflow('cached')->then(Fleet\Wanders::class)->then(Fleet\Add::class)->build_runtime_definition();
		$definition['steps'][0]['backoff'] = [0];
		Queuety::dispatch_workflow_definition($definition);`)
	s.waitForRows(1, "workflows WHERE status = 'completed'")
	stopA()
	stopB()
	assert.Equal(t, []string{"other", "default"}, s.texts("SELECT queue FROM wp_queuety_jobs ORDER BY id"))
	assert.Equal(t, []string{"2"}, s.stateOf("cached", "n"))
}

func TestStreamResumesAfterItsProcessDies(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`$definition = Queuety::workflow('stream')->then(Fleet\Words::class)->build_runtime_definition();
		$definition['steps'][0]['backoff'] = [0];
		Queuety::dispatch_workflow_definition($definition, ['between' => ['end' => 'kill']]);`)
	s.MustRun("flush")
	assert.Equal(t, []string{"started", "failed", "retried", "started", "completed"}, s.Events(1))
	assert.Equal(t, []string{"one two"}, s.stateOf("stream", "text"))
}

func TestCancellingAWorkflowEndsItsRunningStep(t *testing.T) {
	t.Parallel()
	s := newSite(t, `define('QUEUETY_STALE_TIMEOUT', 6);`)
	s.php(`Queuety::workflow('w')->then(Fleet\Scripted::class)->dispatch(['script' => ['tag' => 'step', 'until' => 'never']]);`)
	next := s.Add("php", `{}`)
	stop := workers(s.Env, 1, "--workers=1")
	s.waitForTag("step", 1)
	s.php(`Queuety::cancel_workflow(1);`)
	s.WaitForStatus(next, "completed")
	stop()
	assert.Equal(t, "buried", s.Job(1).Status)
	assert.Equal(t, []string{"cancelled"}, s.texts("SELECT status FROM wp_queuety_workflows"))
}

// The engine buries a step's row and then compensates, in the step's process.
func TestCompensationOutlivesTheClaim(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ config, ending string }{
		"claims are checked every second": {`define('QUEUETY_STALE_TIMEOUT', 3);`, `'fail' => 'no'`},
		"the step used up its time":       {`define('QUEUETY_MAX_EXECUTION_TIME', 5);`, `'end' => 'sleep'`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.config)
			s.php(`Queuety::workflow('saga')->then(Fleet\Add::class)->compensate_with(Fleet\Undo::class)->then(Fleet\Scripted::class)
				->compensate_on_failure()->max_attempts(1)
				->dispatch(['script' => ['tag' => 'step', ` + c.ending + `], 'undo' => ['tag' => 'undoing', 'sleep_ms' => 3500]]);`)
			s.MustRun("flush")
			assert.Equal(t, []string{"step", "undoing", "undone"}, s.Tags())
		})
	}
}

func TestGoHandlerAsAStepDoesNotStrandItsWorkflow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`Queuety::workflow('w')->then('go')->max_attempts(1)->dispatch();`)
	withGo(s.Env).MustRun("flush")
	assert.Equal(t, "buried", s.Job(1).Status)
	assert.Equal(t, []string{"failed"}, s.texts("SELECT status FROM wp_queuety_workflows"))
}
