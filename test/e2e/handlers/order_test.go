package handlers

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestOneWorkerGoesByQueueThenPriorityThenID(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		for _, priority := range []int{0, 3, -128, 1, 127, 2, -1, 4} {
			env.Add(k.act, tagged(strconv.Itoa(priority)), columns{"priority": priority})
		}
		env.Add(k.act, tagged("2, later"), columns{"priority": 2})
		env.Add(k.act, tagged("first queue"), columns{"queue": "mail"})
		env.Add(k.act, tagged("first queue, in capitals"), columns{"queue": "MAIL"})
		unlisted := env.Add(k.act, tagged("unlisted"), columns{"queue": "other", "priority": 3})

		env.MustRun("flush", "--workers=1", "--queue=mail,default")

		assert.Equal(t, []string{"first queue", "first queue, in capitals", "127", "4", "3", "2", "2, later", "1", "0", "-1", "-128"}, env.Tags())
		assertUntouched(t, env, unlisted)
	})
}

func TestOneWorkerLetsEachResultDecideWhatIsNext(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		var want []string
		// The second time, the worker has a long run of waiting jobs to remember in each lane.
		for _, waiting := range []int{0, 1200} {
			env.AddMany(waiting, k.act, "[]", dueIn(time.Hour))
			env.AddMany(waiting, k.act, "[]", columns{"priority": 3, "depends_on": 1 << 40})
			env.Add(k.dispatchUrgent, tagged("dispatcher"))
			env.Add(k.act, `{"tag":"retried","fail":"no","__queuety_runtime":{"backoff":[0]}}`)
			early := env.Add(k.act, tagged("early child"))
			parent := env.Add(k.act, tagged("parent"))
			env.Add(k.act, tagged("last"))
			env.Add(k.act, tagged("urgent child"), columns{"priority": 3, "depends_on": parent})
			env.Exec("UPDATE wp_queuety_jobs SET depends_on = ? WHERE id = ?", parent, early)

			env.MustRun("flush", "--workers=1")

			want = append(want, "dispatcher", "dispatched", "retried", "retried", "retried", "parent", "urgent child", "early child", "last")
			assert.Equal(t, want, env.Tags(), "behind %d waiting jobs", waiting)
		}
	})
}

func TestJobsWaitForTheirTimeTheirQueueAndTheirParent(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		env.Exec("INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('Held', 1)")
		paused := env.Add(k.act, tagged("paused"), columns{"queue": "held"})
		distant := env.Add(k.act, tagged("distant"), dueIn(time.Hour))
		parent := env.Add(k.act, `{"until":"go on"}`)
		child := env.Add(k.act, tagged("child"), columns{"depends_on": parent})
		orphan := env.Add(k.act, tagged("orphan"), columns{"depends_on": 1 << 40})
		bereaved := env.Add(k.act, tagged("bereaved"), columns{"depends_on": env.Add(k.act, `{"fail":"no"}`, oneAttempt)})
		worker := env.Work("--queue=held,default")

		soon := env.Add(k.act, tagged("soon"), dueIn(2*time.Second))
		finish(t, env, soon)
		assert.GreaterOrEqual(t, markOf(t, env, "soon").At, float64(env.Job(soon).AvailableAt.Unix()))
		assertUntouched(t, env, paused)
		assertUntouched(t, env, child)
		assert.Zero(t, env.Int("SELECT COUNT(*) FROM wp_queuety_logs WHERE job_id IS NULL"), "polling a paused queue is not logged")

		env.Release("go on")
		finish(t, env, child)
		env.Exec("DELETE FROM wp_queuety_queue_states")
		finish(t, env, paused)
		worker.Stop()
		for _, id := range []int64{distant, orphan, bereaved} {
			assertUntouched(t, env, id)
		}
	})
}

func TestPausingStopsTheJobsBehindARunningOne(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	running := env.Add("go", `{"until":"paused"}`)
	behind := env.Add("go", "[]")
	flush := env.Start("flush", "--workers=1")
	env.WaitForMarks(1)

	env.Exec("INSERT INTO wp_queuety_queue_states (queue, paused) VALUES ('default', 1)")
	env.Release("paused")

	assert.Contains(t, flush.Wait().Stdout, "Flushed 1 jobs.")
	finish(t, env, running)
	assertUntouched(t, env, behind)
}

func TestHandlerThatIsSlowToDescribeIsNotStarvedByLongJobs(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	urgent := env.Add(`Handlers\ConfigIsSlow`, "{}", columns{"priority": 3})
	env.AddMany(100, goKind.act, `{"sleep_ms":6000}`)
	env.Work("--workers=2")
	env.WaitForStatus(urgent, "completed")
}

// The jobs of a process that is not kept get their results together, at its end.
func TestOneWorkerStartsAJobOnlyWhenTheLastIsWritten(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{Config: keptProcess})
	// Results are slow to write, and claims are not.
	env.Exec(`CREATE TRIGGER slow BEFORE INSERT ON wp_queuety_logs FOR EACH ROW SET @slept = IF(NEW.event = 'completed', SLEEP(0.05), 0)`)
	env.AddMany(5, `Handlers\Run`, snippet("job", `return (int) $wpdb->get_var("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'processing'");`))

	env.MustRun("flush", "--workers=1")

	for _, mark := range env.WaitForMarks(5) {
		assert.Equal(t, "1", string(mark.Data))
	}
}
