package cron

import (
	"context"
	"database/sql"
	"regexp"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// firstEvent matches the start of the option cron, which WordPress keeps in the order of time.
var firstEvent = regexp.MustCompile(`^a:\d+:\{(?:i:|s:\d+:")(\d+)`)

// hasDueEvent looks into a site's options for an event of WP-Cron.
func hasDueEvent(ctx context.Context, db *database.DB, table string) (due bool, err error) {
	query := `SELECT LEFT(option_value, 64) FROM ` + database.QuoteName(table) + ` WHERE option_name = 'cron'`
	err = db.Reserved().Each(ctx, query, nil, func(row *sql.Rows) error {
		var start []byte
		err := row.Scan(&start)
		if match := firstEvent.FindSubmatch(start); match != nil {
			at, _ := strconv.ParseInt(string(match[1]), 10, 64) // too large a number becomes the largest
			due = at <= time.Now().Unix()
		}
		return err
	})
	return due, database.Wrap(err, "read %s", table)
}
