package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	completed := env.Add("go", `{}`, harness.Columns{"status": "completed"})
	buried := env.Add("go", `{}`, harness.Columns{"status": "buried"})
	worker := serve(env)

	for _, bad := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", fmt.Sprintf("api/jobs/%d/retry", completed), "", http.StatusConflict, "is completed"},
		{"GET", fmt.Sprintf("api/jobs/%d/retry", buried), "", http.StatusMethodNotAllowed, ""},
		{"POST", "api/jobs/999/retry", "", http.StatusNotFound, "Job #999 not found."},
		{"GET", "api/jobs/99999999999999999999", "", http.StatusNotFound, "not found"},
		{"GET", "api/jobs?status=lost", "", http.StatusBadRequest, "pending"},
		{"GET", "api/jobs?status=buried&before=x", "", http.StatusBadRequest, "id"},
		{"GET", "api/history/1y", "", http.StatusNotFound, "24h"},
		{"POST", "api/queues/pause", "default", http.StatusBadRequest, "must name a queue"},
		{"POST", "api/queues/pause", `{}`, http.StatusBadRequest, "must name a queue"},
		{"POST", "api/queues/pause", `{"queue":"` + strings.Repeat("q", 65) + `"}`, http.StatusBadRequest, "64"},
		{"GET", "assets/none.js", "", http.StatusNotFound, ""},
	} {
		status, answer, err := worker.send(bad.method, bad.path, bad.body)
		require.NoError(t, err)
		assert.Equal(t, bad.status, status, bad.path)
		assert.Contains(t, answer, bad.says, bad.path)
	}

	assert.Equal(t, "buried", env.Job(buried).Status)
	assert.Empty(t, env.Events(completed))
	assert.Zero(t, env.Int(`SELECT COUNT(*) FROM wp_queuety_queue_states`))
}

func TestStuckRequestsLeaveTheWorkerItsConnections(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	locked := env.Add("go", `{}`, harness.Columns{"status": "buried"})
	worker := serve(env)
	tx, err := env.DB.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `UPDATE wp_queuety_jobs SET attempts = 1 WHERE id = ?`, locked)
	require.NoError(t, err)
	stuck := func() int {
		return env.Int(`SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT status FROM %FOR UPDATE'`)
	}

	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() {
			_, _, err := worker.send(http.MethodPost, fmt.Sprintf("api/jobs/%d/retry", locked), "")
			assert.NoError(t, err)
		})
	}
	env.WaitFor("requests to wait for the row", func() bool { return stuck() >= 2 })
	env.WaitForStatus(env.Add("go", `{}`), "completed")

	assert.LessOrEqual(t, stuck(), 2)
	require.NoError(t, tx.Rollback())
	requests.Wait()
}
