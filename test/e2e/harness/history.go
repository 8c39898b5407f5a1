package harness

import (
	"time"

	"github.com/stretchr/testify/require"
)

// Ago is a time in UTC, in whole seconds as the tables keep it.
func Ago(age time.Duration) time.Time {
	return time.Now().UTC().Add(-age).Truncate(time.Second)
}

// Completed makes a job one that completed that long ago.
func Completed(age time.Duration) Columns {
	return Columns{"status": "completed", "completed_at": Ago(age)}
}

// AddLog writes a log row whose job is gone, and returns its id.
func (e *Env) AddLog(handler, event string, age time.Duration) int64 {
	e.T.Helper()
	return e.Exec("INSERT INTO wp_queuety_logs (job_id, handler, event, created_at) VALUES (999999, ?, ?, ?)", handler, event, Ago(age))
}

// AddHistory writes n completed jobs, with two log rows each.
func (e *Env) AddHistory(n int, age time.Duration) {
	e.T.Helper()
	first := e.AddMany(n, "go", `{}`, Completed(age))
	e.Exec(`INSERT INTO wp_queuety_logs (job_id, handler, event, created_at) SELECT id, handler, event, completed_at
		FROM wp_queuety_jobs, (SELECT 'started' AS event UNION SELECT 'completed') events WHERE id >= ?`, first)
}

// IDs returns those of a table that is given by its short name, in order.
func (e *Env) IDs(table string) (found []int64) {
	e.T.Helper()
	require.NoError(e.T, e.DB.SQL.SelectContext(e.T.Context(), &found, "SELECT id FROM wp_queuety_"+table+" ORDER BY id"))
	return found
}
