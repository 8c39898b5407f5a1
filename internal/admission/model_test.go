package admission

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

var errOutage = errors.New("the database is away")

// modelRow is a log row that knows when it was really written.
type modelRow struct {
	id, job   int64
	completed bool
	at        time.Duration
	// coarse rows are those of the plugin's workers, whose times have whole seconds.
	coarse bool
}

// latest is the last moment at which the tables say that the row can have been written.
func (r modelRow) latest() time.Duration {
	if r.coarse {
		return r.at.Truncate(time.Second) + time.Second
	}
	return r.at
}

// model is one handler's part of the jobs and logs tables, kept in the plainest way. It is a window's history.
type model struct {
	now             time.Duration
	lastLog, lastID int64
	logs            []modelRow // committed, by id
	running         map[int64]bool
	// uncommitted results have their ids and times, but their jobs still show as running.
	uncommitted []modelRow
	// beforeQuery lets the world change, or fail, between the statements of one sync.
	beforeQuery func() error
}

func newModel() *model {
	return &model{running: map[int64]bool{}, beforeQuery: func() error { return nil }}
}

func (m *model) clock() time.Duration {
	return m.now
}

func (m *model) newRow(job int64, completed, coarse bool) modelRow {
	m.lastLog++
	return modelRow{id: m.lastLog, job: job, completed: completed, at: m.now, coarse: coarse}
}

func (m *model) claim() int64 {
	m.lastID++
	m.running[m.lastID] = true
	return m.lastID
}

// chatter adds rows that are no results, such as started and debug.
func (m *model) chatter(n int) {
	for range n {
		m.logs = append(m.logs, m.newRow(0, false, true))
	}
}

// unfinished returns the running jobs that have no result yet.
func (m *model) unfinished() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.running)), func(job int64) bool {
		return slices.ContainsFunc(m.uncommitted, func(row modelRow) bool { return row.job == job })
	})
}

func (m *model) finish(job int64, succeeded, coarse bool) {
	m.uncommitted = append(m.uncommitted, m.newRow(job, succeeded, coarse))
}

func (m *model) commit(i int) {
	row := m.uncommitted[i]
	m.uncommitted = slices.Delete(m.uncommitted, i, i+1)
	m.logs = slices.Insert(m.logs, m.indexOf(row.id), row)
	delete(m.running, row.job)
}

// truncate waits for the open transactions, as TRUNCATE does, and starts the ids again.
func (m *model) truncate() {
	for len(m.uncommitted) > 0 {
		m.commit(0)
	}
	m.logs, m.lastLog = nil, 0
}

// held is the rule itself: the running jobs, and the completed rows whose time, by when, is within the window.
func (m *model) held(window time.Duration, when func(modelRow) time.Duration) int {
	held := len(m.running)
	for _, row := range m.logs {
		if row.completed && when(row)+window > m.now {
			held++
		}
	}
	return held
}

func (m *model) indexOf(id int64) int {
	i, _ := slices.BinarySearchFunc(m.logs, id, func(row modelRow, id int64) int { return int(row.id - id) })
	return i
}

func (m *model) view(row modelRow) LogRow {
	return LogRow{ID: row.id, JobID: row.job, Completed: row.completed, Stamp: int64(row.at / time.Second), Age: m.now - row.latest()}
}

func (m *model) Activity(_ context.Context, ask ActivityQuery) (Activity, error) {
	if err := m.beforeQuery(); err != nil {
		return Activity{}, err
	}
	activity := Activity{Running: slices.Sorted(maps.Keys(m.running))}
	from := m.indexOf(ask.FromID)
	for i, row := range m.logs[:min(from+ask.Most, len(m.logs))] {
		if i >= from || (row.completed && slices.Contains(ask.WereRunning, row.job)) {
			activity.Logs = append(activity.Logs, m.view(row))
		}
	}
	return activity, nil
}

func (m *model) NthNewestLog(_ context.Context, _ string, n int) (int64, error) {
	if err := m.beforeQuery(); err != nil || len(m.logs) < n {
		return 0, err
	}
	return m.logs[len(m.logs)-n].id, nil
}

func (m *model) Completions(_ context.Context, _ string, window time.Duration, below int64, most int, visit func(LogRow)) error {
	if err := m.beforeQuery(); err != nil {
		return err
	}
	for _, row := range slices.Backward(m.logs[:m.indexOf(below)]) {
		if row.completed && row.at > m.now-window-2*time.Second && most > 0 {
			visit(m.view(row))
			most--
		}
	}
	return nil
}
