package wpdb

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// trafficSample is the most log rows of a stretch of time that are read one by one.
const trafficSample = 1000

// Traffic sums up the log from one Unix second to just before another.
//
// Beyond trafficSample rows the waits are those of the first rows, and the rest is counted in the index of events alone.
// That takes a range of ids for a range of times, which can move a few rows into a neighbouring stretch.
func (s *Store) Traffic(ctx context.Context, from, to int64) (traffic rows.Traffic, err error) {
	logs := s.db.table("logs")
	stretch := ` FROM ` + logs + ` FORCE INDEX (idx_created) WHERE created_at >= FROM_UNIXTIME(?) AND created_at < FROM_UNIXTIME(?)`
	// A retry moves available_at, so only the wait of a job's latest attempt is known.
	waited := `UNIX_TIMESTAMP(log.created_at) - GREATEST(` + dueSince + `, UNIX_TIMESTAMP(job.created_at))`
	var sampled, firstID int64
	err = s.db.pool.QueryRowContext(ctx, `SELECT COUNT(*), IFNULL(MIN(log.id), 0),
			IFNULL(SUM(event = 'completed'), 0), IFNULL(SUM(event IN ('failed', 'buried')), 0),
			COUNT(job.id), IFNULL(SUM(`+waited+`), 0), IFNULL(MAX(`+waited+`), 0)
		FROM (SELECT id, event, IF(event = 'started', job_id, NULL) AS job_id, attempt, created_at`+stretch+` ORDER BY created_at LIMIT ?) log
		LEFT JOIN `+s.db.table("jobs")+` job FORCE INDEX (PRIMARY) ON job.id = log.job_id AND job.attempts = log.attempt
			AND job.status <> 'pending' AND `+waited+` >= 0`, from, to, trafficSample).
		Scan(&sampled, &firstID, &traffic.Completed, &traffic.Failed, &traffic.Starts, &traffic.Waited, &traffic.LongestWait)

	var lastID int64
	if err == nil && sampled == trafficSample {
		err = s.db.pool.GetContext(ctx, &lastID, `SELECT IFNULL((SELECT id`+stretch+` ORDER BY created_at DESC, id DESC LIMIT 1), 0)`, from, to)
	}
	if err == nil && lastID > firstID {
		count := `SELECT COUNT(*) FROM ` + logs + ` FORCE INDEX (idx_event) WHERE id BETWEEN ? AND ? AND event `
		err = s.db.pool.QueryRowContext(ctx, `SELECT (`+count+`= 'completed'), (`+count+`IN ('failed', 'buried'))`,
			firstID, lastID, firstID, lastID).Scan(&traffic.Completed, &traffic.Failed)
	}
	return traffic, wrap(err, "sum up the log")
}
