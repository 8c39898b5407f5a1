package wpdb

import (
	"context"
	"database/sql"
	"regexp"
	"strconv"
	"time"
)

// firstEvent matches the start of the option cron, which WordPress keeps in the order of time.
var firstEvent = regexp.MustCompile(`^a:\d+:\{(?:i:|s:\d+:")(\d+)`)

// HasDueEvent looks into a site's options for an event of WP-Cron. It is of no use outside this module.
func (db *DB) HasDueEvent(ctx context.Context, table string) (due bool, err error) {
	query := `SELECT LEFT(option_value, 64) FROM ` + quoteName(table) + ` WHERE option_name = 'cron'`
	err = Reader{q: db.reserved}.each(ctx, query, nil, func(row *sql.Rows) error {
		var start []byte
		err := row.Scan(&start)
		if match := firstEvent.FindSubmatch(start); match != nil {
			at, _ := strconv.ParseInt(string(match[1]), 10, 64) // too large a number becomes the largest
			due = at <= time.Now().Unix()
		}
		return err
	})
	return due, wrap(err, "read %s", table)
}

// Schedule returns WP-Cron's whole option, serialized. It is of no use outside this module.
func (db *DB) Schedule(ctx context.Context, table string) (stored []byte, err error) {
	err = db.pool.GetContext(ctx, &stored, `SELECT (SELECT option_value FROM `+quoteName(table)+` WHERE option_name = 'cron')`)
	return stored, wrap(err, "read %s", table)
}

// HasDueAction looks into Action Scheduler's table, by this machine's clock as its PHP does, and also returns the highest id there.
// It is of no use outside this module.
func (db *DB) HasDueAction(ctx context.Context, table string) (due bool, newest int64, err error) {
	err = db.reserved.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM `+quoteName(table)+`
			WHERE status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= ?), (SELECT IFNULL(MAX(action_id), 0) FROM `+quoteName(table)+`)`,
		time.Now().UTC().Format(time.DateTime)).Scan(&due, &newest)
	return due, newest, wrap(err, "read %s", table)
}
