package harness

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// Columns are the values of a job's row that differ from the table's defaults.
type Columns map[string]any

// Job is a row of the jobs table.
type Job struct {
	ID           int64
	Queue        string
	Handler      string
	Payload      string
	Priority     int
	Status       string
	Attempts     int
	MaxAttempts  int        `db:"max_attempts"`
	AvailableAt  time.Time  `db:"available_at"`
	ReservedAt   *time.Time `db:"reserved_at"`
	CompletedAt  *time.Time `db:"completed_at"`
	FailedAt     *time.Time `db:"failed_at"`
	ErrorMessage *string    `db:"error_message"`
}

// Log is a row of the logs table.
type Log struct {
	Event        string
	Handler      string
	Queue        string
	Attempt      *int
	DurationMS   *int    `db:"duration_ms"`
	MemoryPeakKB *int    `db:"memory_peak_kb"`
	ErrorMessage *string `db:"error_message"`
	ErrorClass   *string `db:"error_class"`
	ErrorTrace   *string `db:"error_trace"`
	Context      *string
	CreatedAt    time.Time `db:"created_at"`
}

// Add inserts a job that is due, with its payload stored as given, and returns its id.
func (e *Env) Add(handler, payload string, columns ...Columns) int64 {
	e.T.Helper()
	return e.AddMany(1, handler, payload, columns...)
}

// AddMany inserts n equal jobs, and returns the id of the first.
func (e *Env) AddMany(n int, handler, payload string, columns ...Columns) (first int64) {
	e.T.Helper()
	row := Columns{"handler": handler, "payload": payload, "available_at": time.Now().UTC().Truncate(time.Second)}
	for _, more := range columns {
		maps.Copy(row, more)
	}
	names := slices.Sorted(maps.Keys(row))
	for ; n > 0; n -= 2000 {
		var args []any
		for range min(n, 2000) {
			for _, name := range names {
				args = append(args, row[name])
			}
		}
		values := strings.Repeat(",("+strings.Repeat(",?", len(names))[1:]+")", min(n, 2000))[1:]
		id := e.Exec("INSERT INTO wp_queuety_jobs ("+strings.Join(names, ",")+") VALUES "+values, args...)
		if first == 0 {
			first = id
		}
	}
	return first
}

// Exec runs a statement, and returns the id that it inserted, if any.
func (e *Env) Exec(query string, args ...any) int64 {
	e.T.Helper()
	result, err := e.DB.SQL.ExecContext(e.T.Context(), query, args...)
	require.NoError(e.T, err)
	id, err := result.LastInsertId()
	require.NoError(e.T, err)
	return id
}

// Int runs a query for one number.
func (e *Env) Int(query string, args ...any) (n int) {
	e.T.Helper()
	require.NoError(e.T, e.DB.SQL.GetContext(e.T.Context(), &n, query, args...))
	return n
}

// Column runs a query for one column of text.
func (e *Env) Column(query string, args ...any) (values []string) {
	e.T.Helper()
	require.NoError(e.T, e.DB.SQL.SelectContext(e.T.Context(), &values, query, args...))
	return values
}

// Count returns the number of jobs that have a status.
func (e *Env) Count(status string) int {
	e.T.Helper()
	return e.Int("SELECT COUNT(*) FROM wp_queuety_jobs WHERE status = ?", status)
}

// Job reads a job.
func (e *Env) Job(id int64) (job Job) {
	e.T.Helper()
	require.NoError(e.T, e.DB.SQL.Unsafe().GetContext(e.T.Context(), &job, "SELECT * FROM wp_queuety_jobs WHERE id = ?", id))
	return job
}

// WaitForStatus waits until a job has a status, and returns it.
func (e *Env) WaitForStatus(id int64, status string) (job Job) {
	e.T.Helper()
	e.WaitFor("a job to be "+status, func() bool {
		job = e.Job(id)
		return job.Status == status
	})
	return job
}

// Logs reads a job's log rows, in order.
func (e *Env) Logs(id int64) (logs []Log) {
	e.T.Helper()
	require.NoError(e.T, e.DB.SQL.Unsafe().SelectContext(e.T.Context(), &logs, "SELECT * FROM wp_queuety_logs WHERE job_id = ? ORDER BY id", id))
	return logs
}

// Events returns the events of a job's log rows, in order.
func (e *Env) Events(id int64) (events []string) {
	e.T.Helper()
	for _, log := range e.Logs(id) {
		events = append(events, log.Event)
	}
	return events
}
