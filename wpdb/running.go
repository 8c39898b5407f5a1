package wpdb

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// longestList keeps an IN list below the length at which MariaDB turns it into a join.
const longestList = 900

// Renew refreshes reserved_at of running jobs, so that no stale recovery takes them,
// and returns those whose rows no longer show our claim.
func (s *Store) Renew(ctx context.Context, running []*attempt.Job) (lost []*attempt.Job, err error) {
	for chunk := range slices.Chunk(running, longestList) {
		ids := make([]int64, len(chunk))
		for i, job := range chunk {
			ids[i] = job.ID
		}
		held, err := s.runningJobs(ctx, ids, "")
		if err != nil {
			return nil, fmt.Errorf("check the running jobs: %w", err)
		}
		ids = ids[:0]
		for _, job := range chunk {
			if held[job.ID].attempt == job.Attempt {
				ids = append(ids, job.ID)
			} else {
				lost = append(lost, job)
			}
		}
		_, err = s.db.pool.ExecContext(ctx, `UPDATE `+s.db.table("jobs")+` FORCE INDEX (PRIMARY)
			SET reserved_at = NOW() WHERE id IN `+idList(ids)+` AND status = 'processing'`)
		if err != nil {
			return nil, fmt.Errorf("renew the running jobs: %w", err)
		}
	}
	return lost, nil
}

// SaveProgress stores JSON in the heartbeat_data of a job that is still ours.
func (s *Store) SaveProgress(ctx context.Context, job *attempt.Job, progress []byte) error {
	_, err := s.db.pool.ExecContext(ctx, `UPDATE `+s.db.table("jobs")+` SET reserved_at = NOW(), heartbeat_data = ?
		WHERE id = ? AND status = 'processing' AND attempts = ?`, string(progress), job.ID, job.Attempt)
	if err != nil {
		return fmt.Errorf("store the progress of job %d: %w", job.ID, err)
	}
	return nil
}

const staleCondition = `status = 'processing' AND reserved_at < NOW() - INTERVAL ? SECOND`

// Stale returns some of the running jobs above the given id, in any queue, whose claims are older than age.
func (s *Store) Stale(ctx context.Context, age time.Duration, after int64) ([]int64, error) {
	var ids []int64
	err := s.db.pool.SelectContext(ctx, &ids, `SELECT id FROM `+s.db.table("jobs")+` FORCE INDEX (idx_reserved)
		WHERE `+staleCondition+` AND id > ? ORDER BY id LIMIT 200`, policy.WholeSeconds(age), after)
	if err != nil {
		return nil, fmt.Errorf("find stale jobs: %w", err)
	}
	return ids, nil
}

// LockStale locks those of the jobs that are still stale.
func (c *Claim) LockStale(ctx context.Context, ids []int64, age time.Duration) (map[int64]*rows.Locked, error) {
	locked, err := c.lockWhere(ctx, ids, staleCondition, policy.WholeSeconds(age))
	if err != nil {
		return nil, fmt.Errorf("lock stale jobs: %w", err)
	}
	return locked, nil
}

// Prune removes the rows of the worker's own tables that have served their purpose. The exact time of a run
// is dropped after five minutes, when rounding to a second costs its limit no more than a third of a percent.
func (s *Store) Prune(ctx context.Context) error {
	if !s.ownTables {
		return nil
	}
	for _, query := range []string{
		`DELETE FROM ` + s.db.table("worker_finishes") + ` WHERE logged_at < NOW() - INTERVAL 5 MINUTE ORDER BY logged_at`,
		`DELETE FROM ` + s.db.table("worker_limits") + ` WHERE expires_at < UTC_TIMESTAMP() ORDER BY handler, source`,
	} {
		if err := s.deleteInSteps(ctx, query); err != nil {
			return fmt.Errorf("prune the worker's tables: %w", err)
		}
	}
	return nil
}

// deleteInSteps keeps each transaction short, so that nobody waits long for its locks.
func (s *Store) deleteInSteps(ctx context.Context, query string) error {
	const step = 1000
	for deleted := int64(step); deleted == step; {
		result, err := s.db.pool.ExecContext(ctx, query+` LIMIT ?`, step)
		if err != nil {
			return err
		}
		if deleted, err = result.RowsAffected(); err != nil {
			return err
		}
	}
	return nil
}
