package fleet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/e2e/parity/stock"
)

// The plugin's workers deadlock with each other, so there is one: any error of its own is then our doing.
func TestEachJobRunsOnceBesideThePluginsWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const batches, members = 20, 15
	s.php(fmt.Sprintf(`foreach (range(1, %d) as $b) {
		Fleet\batch(array_map(fn ($m) => Fleet\link('php', ['tag' => "job $b.$m", 'until' => 'gate', 'sleep_ms' => 3]), range(1, %d)));
	}`, batches, members))
	s.Exec("UPDATE wp_queuety_jobs SET priority = id % 4, max_attempts = 3")

	var output bytes.Buffer
	theirs := stock.Command(s.Env, `Queuety::flush_queue();`)
	theirs.Stdout, theirs.Stderr = &output, &output
	require.NoError(t, theirs.Start())
	stop := workers(s.Env, 2, "--workers=2")
	s.WaitForMarks(5)
	s.Release("gate")
	require.NoError(t, theirs.Wait(), "%s", &output)
	s.waitForRows(0, "jobs WHERE status IN ('pending', 'processing') AND available_at <= UTC_TIMESTAMP()")
	s.waitForRows(0, "worker_callbacks")
	stop()

	assert.Empty(t, s.texts("SELECT error_message FROM wp_queuety_logs WHERE error_message IS NOT NULL"))
	var want []string
	for b := 1; b <= batches; b++ {
		want = append(want, fmt.Sprint("then ", b), fmt.Sprint("finally ", b))
		for m := 1; m <= members; m++ {
			want = append(want, fmt.Sprintf("job %d.%d", b, m))
		}
	}
	assert.ElementsMatch(t, want, s.Tags())
	assert.Equal(t, batches*members, s.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'completed' AND attempts = 1"))
}

func TestGoingBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.php(`
		Queuety::dispatch('php', ['tag' => 'buried', 'fail' => 'no'])->max_attempts(1);
		Queuety::dispatch('php', ['tag' => 'retried', 'fail' => 'no'])->max_attempts(2);
		Queuety::workflow('w')->then(Fleet\Add::class)->then(Fleet\Add::class)->dispatch();
		Fleet\batch([Fleet\link('php', ['tag' => 'running', 'until' => 'gate']), Fleet\link('php', ['tag' => 'left'])]);`)
	s.Add("go", `{"tag":"go"}`, harness.Columns{"priority": 3})
	worker := withGo(s.Env).Work("--workers=1")
	s.waitForTag("running", 1)
	worker.Signal(syscall.SIGTERM)
	s.WaitFor("the worker to stop claiming", func() bool { return strings.Contains(worker.Stderr(), "stopping") })
	s.Release("gate")
	require.Zero(t, worker.Wait().Code)
	assert.Zero(t, s.Count("processing"))

	var report struct {
		Before, After map[string]int
		Metrics       []struct {
			Handler   string
			Completed int
		}
		Logs []struct{ Event string }
	}
	s.Exec("UPDATE wp_queuety_jobs SET available_at = UTC_TIMESTAMP()")
	require.NoError(t, json.Unmarshal([]byte(s.php(`
		$report = ['before' => Queuety::stats(), 'metrics' => Queuety::handler_metrics(), 'logs' => Queuety::query_logs(['job_id' => 2])];
		Queuety::flush_queue();
		echo json_encode($report + ['after' => Queuety::stats()]);`)), &report))

	assert.Equal(t, map[string]int{"pending": 3, "processing": 0, "completed": 3, "failed": 0, "buried": 1}, report.Before)
	assert.Equal(t, map[string]int{"pending": 0, "processing": 0, "completed": 5, "failed": 0, "buried": 2}, report.After)
	completed := map[string]int{}
	for _, metric := range report.Metrics {
		completed[metric.Handler] = metric.Completed
	}
	assert.Subset(t, completed, map[string]int{"go": 1, "php": 1, `Fleet\Add`: 1})
	assert.ElementsMatch(t, []struct{ Event string }{{"started"}, {"failed"}, {"retried"}}, report.Logs)
	assert.Equal(t, []string{"go", "buried", "retried", "running", "retried", "left", "then 1", "finally 1"}, s.Tags())
	assert.Equal(t, []string{"2"}, s.stateOf("w", "n"))
}
