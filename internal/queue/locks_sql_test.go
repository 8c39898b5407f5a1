package queue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func addLock(env *harness.Env, key string, id, token int64) {
	env.T.Helper()
	env.Exec("INSERT INTO wp_queuety_locks (lock_key, owner) VALUES (?, ?)", key, fmt.Sprintf("%016x%016x%032x", id, token, 1))
}

func lockKeys(env *harness.Env) []string {
	env.T.Helper()
	return env.Column("SELECT lock_key FROM wp_queuety_locks ORDER BY lock_key")
}

func TestResultFreesOnlyTheLocksOfItsOwnClaim(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	addLock(env, "later claim, or a job that took the id", 1, 8)
	addLock(env, "other job of the claim", 2, 7)
	env.Exec("INSERT INTO wp_queuety_locks (lock_key, owner) VALUES ('plugin', ?)", fmt.Sprintf("%016x%016x", 1, 7))
	others := lockKeys(env)
	busy := env.DB.SQL.MustBeginTx(t.Context(), nil)
	defer func() { require.NoError(t, busy.Rollback()) }()
	busy.MustExecContext(t.Context(), "UPDATE wp_queuety_locks SET expires_at = NOW() WHERE lock_key = 'plugin'")

	// The job has no row, as after a truncation, so none of these is applied.
	for _, event := range []rows.Event{rows.Retried, rows.Buried, rows.Snoozed, rows.HandedBack, rows.Dropped, rows.StaleRetried, rows.StaleBuried} {
		addLock(env, "first", 1, 7)
		addLock(env, "second", 1, 7)
		require.NoError(t, store.Record(t.Context(), &rows.Write{Entries: []*rows.Entry{
			{Event: event, Job: &attempt.Job{ID: 1, Token: 7}}, {Event: rows.Started, Job: &attempt.Job{ID: 2, Token: 7}},
		}}))
		require.Equal(t, others, lockKeys(env), "event %d", event)
	}
}

func TestStaleRecoveryFreesTheLocksOfTheJobsThatItTakes(t *testing.T) {
	t.Parallel()
	env, store := newStore(t)
	write := rows.Write{StaleAfter: new(time.Minute)}
	for key, age := range map[string]int{"stale": 3600, "renewed": 0} {
		id := env.Add("h", "{}", harness.Columns{"status": "processing", "attempts": 1})
		env.Exec("UPDATE wp_queuety_jobs SET reserved_at = NOW() - INTERVAL ? SECOND WHERE id = ?", age, id)
		addLock(env, key, id, 7)
		write.Entries = append(write.Entries, &rows.Entry{Event: rows.StaleRetried, Job: &attempt.Job{ID: id, Attempt: 1}})
	}

	require.NoError(t, store.Record(t.Context(), &write))

	assert.Equal(t, []string{"renewed"}, lockKeys(env))
}

func TestResultIsWrittenWithoutTheRightToFreeItsLock(t *testing.T) {
	t.Parallel()
	env, _ := newStore(t)
	id := env.Add("h", "{}", harness.Columns{"status": "processing", "attempts": 1})
	addLock(env, "k", id, 7)
	env.Exec(`INSERT INTO wp_queuety_worker_claims SELECT id, TO_SECONDS(created_at), 1, 7, 1, 0, TRUE, 0, FALSE, NOW(), FALSE FROM wp_queuety_jobs`)
	env.GrantOnly("SELECT, INSERT, UPDATE")
	env.DB.Server.Root.MustExecContext(t.Context(), "GRANT DELETE ON "+env.DB.Name+".wp_queuety_worker_claims TO ?@'%'", env.DB.User)
	store, err := queue.NewStore(t.Context(), env.Database(), nil)
	require.NoError(t, err)

	require.NoError(t, store.Record(t.Context(), &rows.Write{Entries: []*rows.Entry{{Event: rows.Buried, Job: &attempt.Job{ID: id, Attempt: 1, Token: 7}}}}))

	assert.Equal(t, "buried", env.Job(id).Status)
	assert.Equal(t, []string{"k"}, lockKeys(env))
}
