package wpdb

import (
	"context"
	"fmt"
)

// Prune removes the rows of the worker's own tables that have served their purpose. The exact time of a run
// is dropped after five minutes, when rounding to a second costs its limit no more than a third of a percent.
func (s *Store) Prune(ctx context.Context) error {
	type deletion struct{ table, key, condition string }
	deletions := []deletion{
		{"worker_finishes", "job_id", `logged_at < NOW() - INTERVAL 5 MINUTE`},
		{"worker_limits", "handler, source", `expires_at < UTC_TIMESTAMP()`},
		{"worker_handlers", "name", fmt.Sprintf(`seen_at < UTC_TIMESTAMP() - INTERVAL %d DAY`, goHandlerDays)},
		{"worker_quota_spends", "expires_at", `expires_at < UTC_TIMESTAMP()`},
		{"worker_quota_keys", "meter", fmt.Sprintf(`(%s > UTC_TIMESTAMP() OR held_until > UTC_TIMESTAMP() - INTERVAL %.0f SECOND) IS NOT TRUE`,
			keyExpiry, longestBackoff.Seconds())},
	}
	if err := s.SpendAbandoned(ctx, 0, nil); err != nil {
		return err
	}
	if err := s.pruneBurials(ctx); err != nil {
		return fmt.Errorf("prune %s: %w", s.db.tableName("worker_burials"), err)
	}
	for _, obsolete := range deletions {
		if err := s.deleteInSteps(ctx, `DELETE FROM `+s.db.table(obsolete.table)+` WHERE `+obsolete.condition+` ORDER BY `+obsolete.key); err != nil {
			return fmt.Errorf("prune %s: %w", s.db.tableName(obsolete.table), err)
		}
	}
	// The count of a job's crashes is left behind if one of the plugin's workers, or a person, ends the job.
	var ended []int64
	err := s.db.pool.SelectContext(ctx, &ended, `SELECT claim.job_id FROM `+s.db.table("worker_claims")+` claim
		LEFT JOIN `+s.db.table("jobs")+` job ON `+sameJob+` AND job.status IN ('pending', 'processing')
		WHERE claim.worker_id = 0 AND job.id IS NULL LIMIT ?`, LongestList)
	// One by one, since a DELETE with a list may scan this small table and lock the claims of running jobs.
	for i := 0; err == nil && i < len(ended); i++ {
		_, err = s.db.pool.ExecContext(ctx, `DELETE FROM `+s.db.table("worker_claims")+` WHERE job_id = ? AND worker_id = 0`, ended[i])
	}
	return wrap(err, "prune %s", s.db.tableName("worker_claims"))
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
