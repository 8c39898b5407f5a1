package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestOverdueJobsAreFoundBehindBacklogsThatAreNotRead(t *testing.T) {
	t.Parallel()
	env, db := newDatabase(t)
	add := func(n int, handler, queue string, age time.Duration) int64 {
		return env.AddMany(n, handler, `{}`, harness.Columns{"queue": queue, "available_at": harness.Ago(age)})
	}
	const delayed = 8000
	add(delayed, "remind", "mail", -time.Hour)
	want := []int64{add(1, "remind", "mail", time.Hour), add(1100, "limited", "sync", 2*time.Hour), add(1, "behind", "sync", time.Hour)}
	add(1, "young", "sync", 0)
	env.Exec(`ANALYZE TABLE wp_queuety_jobs`) // without statistics, the server does not skip from handler to handler
	db.Pool().SetMaxOpenConns(1)              // the counter is a connection's
	rowsRead := func() (n int) {
		require.NoError(t, db.Pool().QueryRowContext(t.Context(), `SHOW SESSION STATUS LIKE 'Handler_read_next'`).Scan(new(string), &n))
		return n
	}
	before := rowsRead()

	ids, err := admin.FirstOverdue(t.Context(), db, []string{"mail", "sync"}, 30*time.Minute)

	require.NoError(t, err)
	assert.Equal(t, want, ids)
	read := rowsRead() - before
	assert.Positive(t, read)
	assert.Less(t, read, delayed)
}
