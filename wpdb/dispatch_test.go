package wpdb_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

func mustDispatch(t *testing.T, db *wpdb.DB, request jobs.Request) int64 {
	t.Helper()
	id, err := db.Dispatch(t.Context(), request)
	require.NoError(t, err)
	return id
}

func TestDispatchFillsTheRow(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	// created_at then follows the session's zone, and available_at must not.
	db, err := wpdb.Open(t.Context(), wpdb.Config{DSN: env.DB.DSN + "?time_zone=%27-05%3A00%27"})
	require.NoError(t, err)
	defer db.Close()

	for want, request := range map[string]jobs.Request{
		`default mail [] 0 pending 0 3 18000 1`: {Handler: "mail"},
		`почта App\Mail {"to":"it's"} 3 pending 0 255 18002 9 api 2 5`: {
			Handler: `App\Mail`, Payload: map[string]string{"to": "it's"}, Queue: "почта", Priority: jobs.PriorityUrgent,
			MaxAttempts: 255, Delay: 1001 * time.Millisecond, DependsOn: 9, Group: "api", GroupLimit: 2, Cost: 5,
		},
	} {
		var got string
		// CONCAT_WS leaves out what is NULL.
		require.NoError(t, env.DB.SQL.GetContext(t.Context(), &got, `SELECT CONCAT_WS(' ', queue, handler, payload, payload_hash,
			priority, status, attempts, max_attempts, TIMESTAMPDIFF(SECOND, created_at, available_at),
			depends_on, concurrency_group, concurrency_limit, cost_units) FROM wp_queuety_jobs WHERE id = ?`, mustDispatch(t, db, request)))
		assert.Equal(t, want, got)
	}
}

func TestUniqueDispatchFindsOnlyALiveTwin(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	db := env.Open()
	request := jobs.Request{Handler: "mail", Payload: json.RawMessage(`{"tag": "a/é", "n": 1}`), Unique: true}
	first := mustDispatch(t, db, request)
	const pluginsHash = "d9c850c96733965167a3d30ac50b5314ac57f045dd28daa2057102eb8697dfe3"
	assert.Equal(t, 1, env.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE payload_hash = ?", pluginsHash))

	for name, other := range map[string]jobs.Request{
		"handler":    {Handler: "post", Payload: request.Payload, Unique: true},
		"key order":  {Handler: "mail", Payload: json.RawMessage(`{"n": 1, "tag": "a/é"}`), Unique: true},
		"not unique": {Handler: "mail", Payload: request.Payload},
	} {
		assert.NotEqual(t, first, mustDispatch(t, db, other), name)
	}

	request.Queue = "another"
	for status, found := range map[string]bool{"pending": true, "processing": true, "completed": false, "buried": false} {
		env.Exec("DELETE FROM wp_queuety_jobs WHERE id <> ?", first)
		env.Exec("UPDATE wp_queuety_jobs SET status = ?", status)
		assert.Equal(t, found, mustDispatch(t, db, request) == first, status)
	}
}

func TestDispatchRefusesWhatTheRowCannotHold(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	db := env.Open()

	for want, request := range map[string]jobs.Request{
		"handler":       {},
		"queue":         {Handler: "mail", Queue: strings.Repeat("é", 65)},
		"priority":      {Handler: "mail", Priority: 4},
		"attempt limit": {Handler: "mail", MaxAttempts: 256},
		"group limit":   {Handler: "mail", Group: "api"},
		"scalar":        {Handler: "mail", Payload: 7},
		"chan":          {Handler: "mail", Payload: []any{make(chan int)}},
	} {
		_, err := db.Dispatch(t.Context(), request)
		require.ErrorContains(t, err, want)
	}
	assert.Zero(t, env.Count("pending"))

	longest := strings.Repeat("é", 64)
	assert.Equal(t, longest, env.Job(mustDispatch(t, db, jobs.Request{Handler: "mail", Queue: longest})).Queue)
}
