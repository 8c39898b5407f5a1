package admin

import (
	"context"
	"database/sql"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// HandlerMetrics sum up a handler's attempts. The times are those of the completed ones.
type HandlerMetrics struct {
	Handler   string
	Completed int64
	Failed    int64
	AverageMS float64
	P95MS     int64
}

// MeasureHandlers sums up the attempts that have ended since a time on the database's clock, by handler.
// It reads the log rows of that time once, whatever the number of handlers.
func MeasureHandlers(ctx context.Context, db *database.DB, since time.Time) ([]HandlerMetrics, error) {
	first, err := firstLogSince(ctx, db, since)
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
				FROM ` + db.Table("logs") + ` FORCE INDEX (PRIMARY)
				WHERE id >= ? AND event IN ('completed', 'failed', 'buried') AND created_at >= ? AND handler <> ''
				GROUP BY handler, ms) histogram) ranked
		GROUP BY handler ORDER BY handler`
	var all []HandlerMetrics
	err = db.Each(ctx, query, []any{first, since}, func(row *sql.Rows) error {
		var m HandlerMetrics
		err := row.Scan(&m.Handler, &m.Completed, &m.Failed, &m.AverageMS, &m.P95MS)
		all = append(all, m)
		return err
	})
	return all, database.Wrap(err, "sum up the log")
}
