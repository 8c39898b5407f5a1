package handlers

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// filledColumns names, for each log row of a job, the columns that are not NULL.
func filledColumns(t *testing.T, env *harness.Env, id int64) (filled [][]string) {
	t.Helper()
	rows, err := env.DB.SQL.QueryxContext(t.Context(), "SELECT * FROM wp_queuety_logs WHERE job_id = ? ORDER BY id", id)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		row := map[string]any{}
		require.NoError(t, rows.MapScan(row))
		maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
		filled = append(filled, slices.Sorted(maps.Keys(row)))
	}
	require.NoError(t, rows.Err())
	return filled
}

func usualColumnsAnd(more ...string) []string {
	return slices.Sorted(slices.Values(append(more, "id", "job_id", "event", "handler", "queue", "attempt", "created_at")))
}

func TestRowsOfEachOutcome(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		longAgo := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
		mail := columns{"queue": "mail", "available_at": longAgo}
		completed := env.Add(k.act, `{"sleep_ms":30}`, mail, columns{"failed_at": longAgo})
		retried := env.Add(k.act, `{"fail":"not now"}`, mail, columns{"error_message": "old"})
		buried := env.Add(k.act, `{"sleep_ms":30,"fail":"never"}`, mail, columns{"attempts": 2})

		assert.Contains(t, env.MustRun("flush", "--queue=mail", "--workers=1"), "Flushed 3 jobs.")

		ofSuccess, ofFailure := []string{"duration_ms"}, []string{"duration_ms", "error_message", "error_class"}
		if k == phpKind {
			ofSuccess, ofFailure = append(ofSuccess, "memory_peak_kb"), append(ofFailure, "error_trace")
			assert.Regexp(t, `^\S+plain\.php\(\d+\)\n#0 .*plain\.php\(\d+\): Plain\\act\(`, burialOf(t, env, buried).trace)
		}
		plain := usualColumnsAnd()
		require.Equal(t, [][]string{plain, usualColumnsAnd(ofSuccess...)}, filledColumns(t, env, completed))
		require.Equal(t, [][]string{plain, usualColumnsAnd(ofFailure...), plain}, filledColumns(t, env, retried))
		require.Equal(t, [][]string{plain, usualColumnsAnd(ofFailure...)}, filledColumns(t, env, buried))
		for id, attempt := range map[int64]int{completed: 1, retried: 1, buried: 3} {
			assert.Equal(t, attempt, env.Job(id).Attempts)
			for _, log := range env.Logs(id) {
				assert.Equal(t, []any{k.act, "mail", attempt}, []any{log.Handler, log.Queue, *log.Attempt})
			}
		}

		job := env.Job(completed)
		assert.Equal(t, []string{"started", "completed"}, env.Events(completed))
		assert.GreaterOrEqual(t, *env.Logs(completed)[1].DurationMS, 30)
		assert.Equal(t, []any{"completed", longAgo, &longAgo}, []any{job.Status, job.AvailableAt, job.FailedAt})
		assert.NotNil(t, job.ReservedAt)
		assert.NotNil(t, job.CompletedAt)

		job, failed := env.Job(retried), env.Logs(retried)[1]
		assert.Equal(t, []string{"started", "failed", "retried"}, env.Events(retried))
		assert.Equal(t, []string{k.errorClass, "not now"}, []string{*failed.ErrorClass, *failed.ErrorMessage})
		assert.Equal(t, []*time.Time{nil, nil, nil}, []*time.Time{job.ReservedAt, job.CompletedAt, job.FailedAt})
		assert.Nil(t, job.ErrorMessage)
		assertPutOff(t, env, retried, 60)

		job, cause := env.Job(buried), burialOf(t, env, buried)
		assert.Equal(t, []string{"started", "buried"}, env.Events(buried))
		assert.Equal(t, []string{k.errorClass, "never"}, []string{cause.class, cause.message})
		assert.GreaterOrEqual(t, *env.Logs(buried)[1].DurationMS, 30)
		assert.NotNil(t, job.ReservedAt)
		assert.NotNil(t, job.FailedAt)
		assert.Nil(t, job.CompletedAt)
	})
}

func TestJobBuriedOrDeletedWhileItRunsStaysSo(t *testing.T) {
	t.Parallel()
	forBothKinds(t, func(t *testing.T, env *harness.Env, k kind) {
		succeeds := env.Add(k.act, `{"until":"changed"}`)
		fails := env.Add(k.act, `{"until":"changed","fail":"no"}`)
		deleted := env.Add(k.act, `{"until":"changed"}`)
		flush := env.Start("flush", "--workers=3")
		env.WaitForMarks(3)

		env.Exec("DELETE FROM wp_queuety_jobs WHERE id = ?", deleted)
		env.Exec("UPDATE wp_queuety_jobs SET status = 'buried', error_message = 'by hand'")
		env.Release("changed")

		require.Zero(t, flush.Wait().Code)
		assert.Equal(t, 2, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = 'buried' AND error_message = 'by hand'"))
		for _, id := range []int64{succeeds, fails, deleted} {
			assert.Equal(t, []string{"started"}, env.Events(id))
		}
	})
}

func TestMemberOfACancelledBatchIsBuriedUnrun(t *testing.T) {
	t.Parallel()
	env := goOnly(t)
	batch := env.Exec(`INSERT INTO wp_queuety_batches (total_jobs, pending_jobs, failed_job_ids, options, cancelled_at, finished_at)
		VALUES (1, 1, '[]', '[]', NOW(), NOW())`)
	member := env.Add("go", "[]", columns{"batch_id": batch})

	env.MustRun("flush")

	assert.Contains(t, burialOf(t, env, member).message, "was cancelled")
	assert.Empty(t, env.Trace())
}

func TestDatabaseOutsideUTC(t *testing.T) {
	t.Parallel()
	server := rigtest.Server(t, rig.ServerOptions{})
	for zone, offset := range map[string]time.Duration{"+05:30": 330 * time.Minute, "-05:00": -5 * time.Hour} {
		t.Run(zone, func(t *testing.T) {
			_, err := server.Root.ExecContext(t.Context(), "SET GLOBAL time_zone = "+strconv.Quote(zone))
			require.NoError(t, err)
			db, err := server.NewDatabase(t.Context())
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, db.Close()) })
			env := harness.On(t, db, nil)
			env.Program = program
			completed := env.Add("go", "[]")
			delayed := env.Add("go", "[]", dueIn(time.Hour))
			retried := env.Add("go", failing(`"backoff":[3600]`))
			buried := env.Add("go", failing(""), oneAttempt)
			env.Add("dispatch", `{"Handler":"go","Payload":{"tag":"child"}}`)

			result := env.Run("flush")

			assert.Contains(t, result.Stderr, "not UTC")
			assertUntouched(t, env, delayed)
			finish(t, env, completed)
			assert.Contains(t, env.Tags(), "child")
			const slack = 10 * time.Minute
			assert.WithinDuration(t, time.Now().Add(time.Hour), env.Job(retried).AvailableAt, slack)
			job := env.Job(completed)
			for _, local := range []time.Time{*job.ReservedAt, *job.CompletedAt, *env.Job(buried).FailedAt, env.Logs(completed)[1].CreatedAt} {
				assert.WithinDuration(t, time.Now().Add(offset), local, slack)
			}
		})
	}
}
