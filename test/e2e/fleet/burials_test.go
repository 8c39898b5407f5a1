package fleet_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// listen has the site mark each burial, and then act out the payload's "listener".
func listen(env *harness.Env) {
	env.AddMustUse(`add_action('queuety_worker_job_buried', function ($job, $cause) {
		Plain\mark("buried {$job['id']} {$job['handler']} {$cause['class']}: {$cause['message']}");
		isset($job['payload']['listener']) && Plain\act($job['payload']['listener']);
	}, 10, 2);`)
}

func heard(env *harness.Env) (burials []string) {
	for _, tag := range env.Tags() {
		if burial, found := strings.CutPrefix(tag, "buried "); found {
			burials = append(burials, burial)
		}
	}
	return burials
}

func plainSite(t *testing.T) site {
	t.Helper()
	s := site{harness.WithSite(t, rig.SiteOptions{})}
	s.Program = "github.com/queuety-worker/queuety-worker"
	return s
}

const storedBurials = "SELECT COUNT(*) FROM wp_queuety_worker_burials"

var lastAttempt = harness.Columns{"max_attempts": 1}

func TestSiteHearsOfEachKindOfBurial(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	listen(s.Env)
	s.Add(`Plain\Act`, `{"fail":"no","listener":{"fail":"the listener throws"}}`, lastAttempt)
	s.Add(`Plain\Act`, `{broken`)
	s.abandon(3, fmt.Sprint("id = ", s.Add(`Plain\Act`, `{}`)))
	s.Add(`Plain\Act`, `{"fail":"retried"}`)
	s.MustRun("flush")
	s.MustRun("recover")
	s.Add("go_hasty", `{"until":"never"}`)
	s.goOnly().MustRun("flush")
	s.MustRun("bury", "4")
	s.MustRun("bury", "4")
	s.MustRun("delete", fmt.Sprint(s.Add("deleted", `{}`)))
	assert.Zero(t, s.Int("SELECT COUNT(*) FROM wp_queuety_worker_callbacks"))
	s.MustRun("flush")

	assert.ElementsMatch(t, []string{
		`1 Plain\Act DomainException: no`,
		`2 Plain\Act QueuetyWorker\UnreadablePayload: ` + *s.Job(2).ErrorMessage,
		`3 Plain\Act RuntimeException: Stale: worker died without completing.`,
		`4 Plain\Act QueuetyWorker\BuriedByHand: Manually buried via CLI.`,
		`5 go_hasty Queuety\Exceptions\TimeoutException: Job exceeded maximum execution time of 1 seconds.`,
	}, heard(s.Env))
	assert.Zero(t, s.Int(storedBurials))
}

func TestSiteHearsOnceOfABuriedStep(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	listen(s.Env)
	s.php(`foreach ([['tag' => 'fine'], ['fail' => 'no'], ['end' => 'kill']] as $script) {
		Queuety::workflow('w')->then(Fleet\Scripted::class)->max_attempts(1)->dispatch(['script' => $script]);
	}`)
	s.MustRun("flush")
	assert.ElementsMatch(t, []string{
		`2 Fleet\Scripted DomainException: no`,
		`3 Fleet\Scripted QueuetyWorker\ProcessDied: ` + *s.Job(3).ErrorMessage,
	}, heard(s.Env))
}

// The engine buries the step and then compensates, and the worker is killed in between.
func TestSiteHearsOfAStepWhoseWorkerDiesAfterTheBurial(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	s := newSite(t, "")
	listen(s.Env)
	s.php(`Queuety::workflow('saga')->then(Fleet\Add::class)->compensate_with(Fleet\Undo::class)->then(Fleet\Scripted::class)
		->compensate_on_failure()->max_attempts(1)->dispatch(['script' => ['fail' => 'no'], 'undo' => ['tag' => 'undoing', 'until' => 'never']]);`)
	worker := s.Work()
	s.waitForTag("undoing", 1)
	worker.Signal(syscall.SIGKILL)
	worker.Wait()
	s.Exec("DELETE FROM wp_queuety_worker_workers")
	s.MustRun("recover")
	assert.Equal(t, []string{`2 Fleet\Scripted DomainException: no`}, heard(s.Env))
}

func TestBurialHookHoldsUpNoJobAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	listen(s.Env)
	s.Add(`Plain\Act`, `{"fail":"no","listener":{"tag":"listening","until":"gate"}}`, lastAttempt)
	worker := s.Work("--workers=1")
	s.waitForTag("listening", 1)
	s.WaitForStatus(s.Add(`Plain\Act`, `{}`), "completed")
	worker.Signal(syscall.SIGKILL)
	worker.Wait()

	s.Release("gate")
	s.Exec("UPDATE wp_queuety_worker_workers SET beat_at = beat_at - INTERVAL 1 HOUR")
	s.MustRun("flush")
	assert.Len(t, heard(s.Env), 2)
	assert.Zero(t, s.Int(storedBurials))
}

func TestBurialsShareProcesses(t *testing.T) {
	t.Parallel()
	const burials = 300
	s := plainSite(t)
	listen(s.Env)
	s.AddMany(burials, `Plain\Act`, `{broken`)
	s.MustRun("flush")
	processes := map[int]bool{}
	for _, mark := range s.Trace() {
		processes[mark.Pid] = true
	}
	assert.Len(t, heard(s.Env), burials)
	assert.Less(t, len(processes), burials/5)
}

func TestBurialsAreStoredOnlyWhileSomeoneComesForThem(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	stored := func() int {
		s.Add("go", `{"fail":"no"}`, lastAttempt)
		s.goOnly().MustRun("flush")
		return s.Int(storedBurials)
	}
	assert.Zero(t, stored(), "no worker has had PHP")
	listen(s.Env)
	s.MustRun("flush")
	assert.Equal(t, 1, stored())

	s.Exec("UPDATE wp_queuety_worker_burials SET buried_at = buried_at - INTERVAL 2 DAY")
	s.goOnly().MustRun("flush")
	assert.Zero(t, stored(), "the workers with PHP have gone")
	s.MustRun("flush")
	assert.Equal(t, 1, stored())

	s.AddMustUse("")
	s.MustRun("flush")
	assert.Zero(t, stored(), "the listener has gone")
}
