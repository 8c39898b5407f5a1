package main

import (
	"context"
	"fmt"
	"strings"
)

// Each worker that starts has to find its way past fullKeys keys that have used their 1/1d, each with a job that must not run.
const (
	fullKeys = 3000
	// parkedFrom is above the ids of any plan.
	parkedFrom = 1_000_000_000
)

// parkJobs needs the worker's own tables. The jobs come before all others.
func (s *stage) parkJobs(ctx context.Context) error {
	jobs := make([]string, fullKeys)
	for key := range jobs {
		jobs[key] = fmt.Sprintf(`(%d, 'parked', '{"key":%[1]d}', 4)`, parkedFrom+key)
	}
	for _, statement := range []string{
		`INSERT INTO wp_queuety_jobs (id, handler, payload, priority) VALUES ` + strings.Join(jobs, ","),
		`INSERT INTO wp_queuety_worker_quota_keys (meter, series, spent, units, ended_at, keep_ms)
			SELECT CONCAT('full:', id), id, 1, 1, UTC_TIMESTAMP(), 86400000 FROM wp_queuety_jobs`,
		`INSERT INTO wp_queuety_worker_quota_spends (series, ended_at, spent, units, expires_at)
			SELECT series, ended_at, spent, units, ended_at + INTERVAL 1 DAY FROM wp_queuety_worker_quota_keys`,
	} {
		if _, err := s.db.SQL.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("park jobs in full keys: %w", err)
		}
	}
	return nil
}
