package wpdb

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// HandlerMetrics sums up the attempts that have ended since a time on the database's clock, by handler.
// It reads the log rows of that time once, whatever the number of handlers.
func (s *Store) HandlerMetrics(ctx context.Context, since time.Time) ([]rows.HandlerMetrics, error) {
	first, err := s.firstLogSince(ctx, since)
	if err != nil || first == 0 {
		return nil, err
	}
	// The inner query is a histogram. The 95th percentile is the least time that 95 in 100 runs do not exceed.
	query := `SELECT handler, SUM(completed), SUM(failed), IFNULL(SUM(ms * completed) / MAX(timed), 0),
			IFNULL(MIN(IF(100 * no_longer >= 95 * timed, ms, NULL)), 0)
		FROM (SELECT handler, ms, completed, failed,
				SUM(IF(ms IS NULL, 0, completed)) OVER (PARTITION BY handler) AS timed,
				SUM(IF(ms IS NULL, 0, completed)) OVER (PARTITION BY handler ORDER BY ms) AS no_longer
			FROM (SELECT handler, IF(event = 'completed', duration_ms, NULL) AS ms,
					SUM(event = 'completed') AS completed, SUM(event <> 'completed') AS failed
				FROM ` + s.db.table("logs") + ` FORCE INDEX (PRIMARY)
				WHERE id >= ? AND event IN ('completed', 'failed', 'buried') AND created_at >= ? AND handler <> ''
				GROUP BY handler, ms) histogram) ranked
		GROUP BY handler ORDER BY handler`
	var all []rows.HandlerMetrics
	err = s.each(ctx, query, []any{first, since}, func(row *sql.Rows) error {
		var m rows.HandlerMetrics
		err := row.Scan(&m.Handler, &m.Completed, &m.Failed, &m.AverageMS, &m.P95MS)
		all = append(all, m)
		return err
	})
	return all, wrap(err, "sum up the log")
}
