package fleet_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// doomed dispatches a step, two for-each steps and a machine's action, whose jobs follow $script on their last attempt.
// The second for-each needs only one of its two items, and the other is healthy.
const doomed = `
	Queuety::workflow('step')->then(Fleet\Add::class)->compensate_with(Fleet\Undo::class)->then(Fleet\Scripted::class)
		->compensate_on_failure()->max_attempts(1)->dispatch(['script' => $script]);
	Queuety::workflow('all')->for_each('items', Fleet\Item::class, 'results')->max_attempts(1)->dispatch(['items' => [$script]]);
	Queuety::workflow('any')->for_each('items', Fleet\Item::class, 'results', \Queuety\Enums\ForEachMode::FirstSuccess)
		->max_attempts(1)->dispatch(['items' => [$script, ['tag' => 'healthy']]]);
	Fleet\machine($script);`

func (s site) assertEngineWasTold(cause string) {
	t := s.T
	t.Helper()
	assert.Equal(t, []string{"failed", "failed", "completed"}, s.texts("SELECT status FROM wp_queuety_workflows ORDER BY id"))
	assert.Equal(t, []string{"1"}, s.stateOf("any", "results.failed"))
	assert.Equal(t, []string{"failed"}, s.texts("SELECT status FROM wp_queuety_state_machines"))
	assert.Equal(t, 1, s.marked("undone"))
	assert.Zero(t, s.Count("pending")+s.Count("processing"))

	messages := s.texts(`SELECT error_message FROM wp_queuety_jobs WHERE status = 'buried'
		UNION ALL SELECT error_message FROM wp_queuety_logs WHERE event = 'buried'
		UNION ALL SELECT error_message FROM wp_queuety_workflows WHERE name = 'step'
		UNION ALL SELECT error_message FROM wp_queuety_state_machines`)
	assert.Len(t, messages, 4+4+1+1)
	for _, message := range messages {
		assert.Contains(t, message, cause)
	}
}

func TestEngineHearsOfAJobThatEndsBadly(t *testing.T) {
	t.Parallel()
	const timedOut = "Job exceeded maximum execution time of 2 seconds."
	// A message that is not UTF-8 makes the engine itself throw, before it has written any result.
	for end, cause := range map[string]string{"exit": "exit", "binary": "Malformed UTF-8", "sleep": timedOut, "outstay": timedOut} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, `define('QUEUETY_MAX_EXECUTION_TIME', 2);`)
			sink := s.sink("job.buried", "workflow.failed")
			// The healthy item is held back until the other has failed.
			s.php(fmt.Sprintf(`$script = ['end' => '%s'];`, end) + doomed + `foreach (range(1, 3) as $i) { Queuety::run_worker('default', true); }`)
			s.Exec("UPDATE wp_queuety_jobs SET queue = 'later' WHERE payload LIKE '%healthy%'")
			s.MustRun("flush")
			s.MustRun("flush", "--queue=later")

			s.assertEngineWasTold(cause)
			var events []string
			for _, request := range sink.Requests("") {
				events = append(events, request.Event)
			}
			assert.ElementsMatch(t, []string{"job.buried", "job.buried", "job.buried", "job.buried", "workflow.failed", "workflow.failed"}, events)
		})
	}
}

func TestEngineHearsOfAStaleJob(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	sink := s.sink("job.buried", "workflow.failed")
	s.php(`$script = [];` + doomed + `foreach (range(1, 3) as $i) { Queuety::run_worker('default', true); }`)
	s.abandon(1, "status = 'pending' AND payload NOT LIKE '%healthy%'")
	assert.Contains(t, s.MustRun("recover"), "Recovered 4 stale jobs.")
	s.MustRun("flush")
	s.assertEngineWasTold("Stale: worker died without completing.")
	assert.Empty(t, sink.Requests(""))
}
