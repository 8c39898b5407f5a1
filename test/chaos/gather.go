package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/queuety-worker/queuety-worker/test/chaos/audit"
)

// gather reads the tables and the handlers' records.
func (s *stage) gather(ctx context.Context, rounds plan) (e *audit.Evidence, err error) {
	e = &audit.Evidence{
		Absences: s.absences, Deaths: s.deaths, KilledPHP: s.killedPHP, Rate: rateLimit, GroupLimit: groupLimit, Quota: quota,
		Spells: rounds.spells(), MostRefused: mostRefused, Leftovers: map[string]int{},
	}
	for _, round := range rounds {
		for _, j := range round {
			e.Jobs = append(e.Jobs, j.Job)
		}
	}
	if e.Runs, err = s.readRuns(); err != nil {
		return nil, err
	}
	if e.Rows, err = s.readRows(ctx); err != nil {
		return nil, fmt.Errorf("read the jobs: %w", err)
	}
	if e.Batches, err = s.readBatches(ctx); err != nil {
		return nil, fmt.Errorf("read the batches: %w", err)
	}
	if e.LeftFullKeys, err = s.count(ctx, "jobs WHERE handler = 'parked' AND (status <> 'pending' OR attempts > 0)"); err != nil {
		return nil, fmt.Errorf("read the parked jobs: %w", err)
	}
	for _, table := range []string{"worker_claims", "worker_workers", "worker_callbacks"} {
		if e.Leftovers[table], err = s.count(ctx, table); err != nil {
			return nil, fmt.Errorf("read %s: %w", table, err)
		}
	}
	return e, nil
}

// count takes the short name of a table, which a condition may follow.
func (s *stage) count(ctx context.Context, from string) (n int, err error) {
	err = s.db.SQL.GetContext(ctx, &n, "SELECT COUNT(*) FROM wp_queuety_"+from)
	return n, err
}

func (s *stage) readRuns() ([]audit.Run, error) {
	records, err := os.Open(s.path("records"))
	if err != nil {
		return nil, err
	}
	defer records.Close()
	return audit.ReadRuns(records, s.origin)
}

func (s *stage) readRows(ctx context.Context) (map[int64]audit.Row, error) {
	var rows []audit.Row
	err := s.db.SQL.SelectContext(ctx, &rows, `SELECT job.id, status, attempts, IFNULL(error_message, '') AS error,
			IFNULL(started, 0) AS started, IFNULL(completed, 0) AS completed, IFNULL(buried, 0) AS buried
		FROM wp_queuety_jobs job LEFT JOIN (
			SELECT job_id, SUM(event = 'started') AS started, SUM(event = 'completed') AS completed, SUM(event = 'buried') AS buried
			FROM wp_queuety_logs GROUP BY job_id) logs ON logs.job_id = job.id`)
	byID := make(map[int64]audit.Row, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	return byID, err
}

func (s *stage) readBatches(ctx context.Context) (map[int64]audit.Batch, error) {
	var rows []struct {
		audit.Batch
		ID   int64
		List []byte
	}
	err := s.db.SQL.SelectContext(ctx, &rows, `SELECT id, pending_jobs AS pending, failed_jobs AS failed, failed_job_ids AS list,
		finished_at IS NOT NULL AS finished FROM wp_queuety_batches`)
	batches := map[int64]audit.Batch{}
	for _, row := range rows {
		if err := json.Unmarshal(row.List, &row.FailedIDs); err != nil {
			return nil, fmt.Errorf("batch %d: %w", row.ID, err)
		}
		batches[row.ID] = row.Batch
	}
	return batches, err
}

// stories returns the runs and log rows of the jobs that the violations name, since the database is about to go.
func (s *stage) stories(ctx context.Context, e *audit.Evidence, violations []audit.Violation) (map[int64][]string, error) {
	stories := map[int64][]string{}
	for _, violation := range violations {
		var lines []string
		err := s.db.SQL.SelectContext(ctx, &lines, `SELECT CONCAT_WS(' ', 'log:', event, 'attempt', attempt,
				'in second', UNIX_TIMESTAMP(created_at) - ?, error_message)
			FROM wp_queuety_logs WHERE job_id = ? ORDER BY id`, s.origin.Unix(), violation.Job)
		if err != nil {
			return nil, fmt.Errorf("read the log of job %d: %w", violation.Job, err)
		}
		for _, run := range e.Runs {
			if run.Job == violation.Job {
				line := fmt.Sprintf("run: %s in worker %d, process %d, from %.3f to %.3f s",
					run.Outcome, run.Worker, run.PID, run.Start.Seconds(), run.End.Seconds())
				if run.Deferred > 0 {
					line += fmt.Sprintf(", deferred work at %.3f s", run.Deferred.Seconds())
				}
				if e.KilledPHP[run.PID] {
					line += "; that process or its parent was killed"
				}
				lines = append(lines, line)
			}
		}
		stories[violation.Job] = lines
	}
	return stories, nil
}
