package handlers

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
)

func TestEachOfManyJobsRunsOnceUnderSeveralWorkers(t *testing.T) {
	t.Parallel()
	env := withSite(t, rig.SiteOptions{})
	total := 4000
	if testing.Short() {
		total = 1000
	}
	for i := range 20 {
		env.AddMany(total/20, []string{goKind.act, phpKind.act}[i%2], "[]", columns{"priority": i % 3})
	}
	env.Exec(`UPDATE wp_queuety_jobs SET payload = CONCAT('{"tag":"', id, '"}')`)

	for _, flush := range []*harness.Process{env.Start("flush"), env.Start("flush", "--workers=2"), env.WithoutPHP().Start("flush")} {
		require.Zero(t, flush.Wait().Code)
	}

	tags, distinct := env.Tags(), map[string]bool{}
	for _, tag := range tags {
		distinct[tag] = true
	}
	assert.Equal(t, []int{total, total}, []int{len(tags), len(distinct)})
	assert.Equal(t, total, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'completed' AND attempts = 1"))
	assert.Equal(t, total, env.Int(`SELECT COUNT(*) FROM (SELECT 1 FROM wp_queuety_logs
		GROUP BY job_id HAVING GROUP_CONCAT(event ORDER BY id) = 'started,completed') AS whole`))
}

// recordChanges keeps each change of a job's status, so that a test sees even the shortest claim.
// It returns a function that counts a job's changes to a status.
func recordChanges(t *testing.T, env *harness.Env) func(id int64, status string) int {
	t.Helper()
	env.Exec("CREATE TABLE changes (job_id BIGINT, status VARCHAR(16))")
	_, err := env.DB.Server.Root.ExecContext(t.Context(), fmt.Sprintf(`CREATE TRIGGER %[1]s.changed AFTER UPDATE ON %[1]s.wp_queuety_jobs
		FOR EACH ROW INSERT INTO %[1]s.changes SELECT NEW.id, NEW.status FROM DUAL WHERE NEW.status <> OLD.status`, env.DB.Name))
	require.NoError(t, err)
	return func(id int64, status string) int {
		return env.Int("SELECT COUNT(*) FROM changes WHERE job_id = ? AND status = ?", id, status)
	}
}

func TestJobsClaimedAheadAreHandedBackAndNeverLastAttemptsOrConstrained(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		changes := recordChanges(t, env)
		needASlot := []struct {
			name, payload string
			row           columns
		}{
			{"last by its row", "[]", columns{"attempts": 2}},
			{"grouped", "[]", columns{"concurrency_group": "g", "concurrency_limit": 5}},
			{"last by its payload", `{"__queuety_runtime":{"max_attempts":1}}`, nil},
		}
		if k == phpKind && testing.Short() {
			needASlot = needASlot[:1] // the rule is the same for both kinds
		}
		for _, c := range needASlot {
			// The handler proves quick, and then holds both slots.
			const quickRuns = 200
			before := len(env.Trace())
			env.AddMany(quickRuns, k.act, "[]")
			env.AddMany(2, k.act, fmt.Sprintf(`{"until":%q}`, c.name))
			ahead := env.Add(k.act, "[]")
			last := env.Add(k.act, c.payload, c.row)
			stuck := env.Work("--workers=2")

			env.WaitForMarks(before + quickRuns + 2)
			env.WaitFor("the job claimed ahead to be handed back", func() bool {
				return changes(ahead, "pending") > 0 && env.Job(ahead).Status == "pending"
			})
			assert.Zero(t, changes(last, "processing"), "claims of the job that is %s", c.name)
			assert.Empty(t, env.Events(ahead))

			env.MustRun("flush", "--workers=1")
			finish(t, env, ahead)
			finish(t, env, last)
			assert.Equal(t, 1, env.Job(ahead).Attempts)
			env.Release(c.name)
			stuck.Stop()
		}
	})
}

func TestJobsOfASlowHandlerAreNotClaimedAhead(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	changes := recordChanges(t, env)
	env.AddMany(4, "go", `{"sleep_ms":80}`)
	env.Add("go", `{"until":"the end"}`)
	env.Add("go", `{"until":"the end"}`)
	behind := env.Add("go", "[]")
	worker := env.Work("--workers=2")

	env.WaitForMarks(6)
	env.WaitFor("the first results", func() bool { return env.Count("completed") == 4 })

	assert.Zero(t, changes(behind, "processing"))
	env.Release("the end")
	finish(t, env, behind)
	worker.Stop()
}
