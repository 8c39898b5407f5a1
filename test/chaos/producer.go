package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// produce dispatches a round every second.
func (s *stage) produce(ctx context.Context, rounds plan) error {
	for second, round := range rounds {
		if err := pause(ctx, time.Duration(second)*time.Second-s.now()); err != nil {
			return err
		}
		var err error
		if !poll(ctx, patience, func() bool { err = s.dispatch(ctx, round); return err == nil }) {
			return fmt.Errorf("dispatch jobs: %w", err)
		}
	}
	return nil
}

// dispatch can be repeated after a crash, because the plan has the ids and the round is one transaction.
func (s *stage) dispatch(ctx context.Context, round []job) error {
	tx, err := s.db.SQL.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var done bool
	if err := tx.GetContext(ctx, &done, "SELECT COUNT(*) FROM wp_queuety_jobs WHERE id = ?", round[0].ID); err != nil || done {
		return err
	}

	batchSizes := map[int64]int{}
	for chunk := range slices.Chunk(round, 1000) {
		var args []any
		for _, j := range chunk {
			var group, limit any
			if j.Grouped {
				group, limit = "chaos", groupLimit
			}
			if j.Batch != 0 {
				batchSizes[j.Batch]++
			}
			payload := fmt.Sprintf(`{"id":%d,"wait_ms":%d,"fails":%q,"key":%d,"units":%d}`, j.ID, j.wait.Milliseconds(), j.fails, j.Key, j.Units)
			args = append(args, j.ID, j.Handler, payload, j.priority, j.MaxAttempts, j.Parent, j.Batch, group, limit)
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO wp_queuety_jobs
			(id, handler, payload, priority, max_attempts, depends_on, batch_id, concurrency_group, concurrency_limit)
			VALUES `+strings.Repeat(",(?,?,?,?,?,NULLIF(?, 0),NULLIF(?, 0),?,?)", len(chunk))[1:], args...)
		if err != nil {
			return err
		}
	}
	for id, size := range batchSizes {
		_, err := tx.ExecContext(ctx, `INSERT INTO wp_queuety_batches (id, total_jobs, pending_jobs, failed_job_ids, options)
			VALUES (?, ?, ?, '[]', '{}')`, id, size, size)
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}
