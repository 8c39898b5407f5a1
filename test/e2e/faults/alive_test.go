package faults_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/parity/stock"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func TestLongJobIsNotTakenFromALiveWorker(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Plugin: rig.PluginActive, Config: "define('QUEUETY_STALE_TIMEOUT', 9);"})
	long := []int64{env.Add("go", `{"until":"end"}`), env.Add(`Faults\PluginAct`, `{"until":"end"}`)}
	env.Work("--workers=2")
	waitForStarts(env, long...)
	env.Work("--workers=1", "--queue=none")
	abandoned := env.Exec(`INSERT INTO wp_queuety_jobs (queue, handler, payload, status, attempts, reserved_at)
		VALUES ('other', 'abandoned', '{}', 'processing', 1, NOW())`)

	stock.Run(env, fmt.Sprintf(`for ($end = time() + %d; time() < $end; usleep(250000)) { Queuety::recover_stale_jobs(); }`, pastGrace/time.Second))

	assert.Equal(t, "pending", env.Job(abandoned).Status, "a younger claim that nobody renews is taken")
	env.Release("end")
	for _, id := range long {
		env.WaitForStatus(id, "completed")
		assert.Equal(t, ranOnce, env.Events(id))
	}
}

func TestTableLockDoesNotSilenceAWorker(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	startJudge(env)
	const moreThanItsConnections = 12
	env.AddMany(moreThanItsConnections, "reporter", `{"until":"end"}`)
	env.Work(fmt.Sprint("--workers=", moreThanItsConnections))
	env.WaitForMarks(moreThanItsConnections)

	unlock := lockTable(env, "wp_queuety_jobs")
	time.Sleep(pastGrace)
	unlock()
	env.Release("end")

	assertAllRanOnce(env)
}

// A worker that has been cut off may get a claim through before its next report. The trigger draws that moment out.
func TestWorkerThatCannotReportClaimsNothing(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := goOnly(t)
	env.Work("--queue=none")
	worker := env.Work()
	reports := func() int {
		return env.Int("SELECT COUNT(*) FROM wp_queuety_worker_workers WHERE pid = ?", worker.Pid())
	}
	env.WaitFor("the worker to report", func() bool { return reports() == 1 })
	for _, write := range []string{"INSERT", "UPDATE"} {
		env.Exec(fmt.Sprintf(`CREATE TRIGGER silence_%s BEFORE %[1]s ON wp_queuety_worker_workers FOR EACH ROW
			IF NEW.pid = %d THEN SIGNAL SQLSTATE '45000'; END IF`, write, worker.Pid()))
	}
	env.WaitFor("the worker to be taken for dead", func() bool { return reports() == 0 })

	env.Add("go", `{"until":"end"}`, lastAttempt)
	time.Sleep(3 * manyPolls)
	env.Exec("DROP TRIGGER silence_UPDATE")
	env.Exec("DROP TRIGGER silence_INSERT")
	env.Release("end")

	assertAllRanOnce(env)
}
