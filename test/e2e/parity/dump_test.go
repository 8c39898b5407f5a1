package parity_test

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/test/e2e/parity/hooksink"
)

// dumpQueries replace the plain SELECT of a table that needs another order or a time compared.
var dumpQueries = map[string]string{
	// wait is the delay from the last retry, or else from the dispatch, to the nearest 20 seconds.
	"jobs": `SELECT j.*, GREATEST(0, ROUND(TIMESTAMPDIFF(SECOND, COALESCE(
			(SELECT MAX(created_at) FROM wp_queuety_logs WHERE job_id = j.id AND event = 'retried'), j.created_at
		), j.available_at) / 20)) * 20 AS wait FROM wp_queuety_jobs j ORDER BY id`,
	// The trace has the order between jobs.
	"logs":      `SELECT * FROM wp_queuety_logs ORDER BY job_id, id`,
	"schedules": `SELECT *, next_run > NOW() AS advanced FROM wp_queuety_schedules ORDER BY id`,
}

var ignoredColumns = map[string][]string{
	"logs": {"id"},
	// The plugin's worker fills these from its cache of a workflow's state, which may be out of date.
	"workflow_events": {"input", "state_before"},
}

var (
	// Of these columns only the presence is compared.
	unstableColumn = regexp.MustCompile(`_at$|_run$|^duration_ms$|^memory_peak_kb$|^error_trace$`)
	// These are the places of calls, and the times and traces inside the engine's JSON.
	unstableText = regexp.MustCompile(` in \S+ on line \d+|"(trace|\w+_at|duration_ms)": ?("(\\.|[^"\\])*"|\d+)`)
)

// dump returns, a line each, every row, every mark of the trace and every webhook.
func (s *scene) dump() string {
	var out strings.Builder
	for _, table := range tables {
		if table == "webhooks" {
			continue
		}
		for _, r := range s.rows(cmp.Or(dumpQueries[table], "SELECT * FROM wp_queuety_"+table+" ORDER BY 1")) {
			for _, column := range ignoredColumns[table] {
				delete(r, column)
			}
			fmt.Fprintln(&out, table, r)
		}
	}
	for _, mark := range s.Trace() {
		fmt.Fprintf(&out, "trace job=%s %s\n", mark.Data, mark.Tag)
	}
	// Ours keep their order only within a job.
	requests := s.sink.Requests("")
	slices.SortStableFunc(requests, func(a, b hooksink.Request) int {
		return cmp.Or(cmp.Compare(a.JobID, b.JobID), cmp.Compare(a.Path, b.Path))
	})
	for _, r := range requests {
		fmt.Fprintln(&out, "webhook", r.Method, r.Path, r.Header.Get("Content-Type"), r.Header.Get("Authorization"), r.Timeless())
	}
	return unstableText.ReplaceAllString(out.String(), "*")
}

func (r row) String() string {
	var fields []string
	for _, column := range slices.Sorted(maps.Keys(r)) {
		switch {
		case r[column] == nil:
		case unstableColumn.MatchString(column):
			fields = append(fields, column)
		default:
			fields = append(fields, fmt.Sprintf("%s=%v", column, r[column]))
		}
	}
	return strings.Join(fields, " ")
}
