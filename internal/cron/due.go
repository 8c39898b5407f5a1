package cron

import (
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/jobs"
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

// UntilNext returns, without PHP, how long it is until a site has an event whose hook counts. It is zero if one is due.
func UntilNext(ctx context.Context, db *database.DB, table string, counts func(hook string) bool) (time.Duration, error) {
	var stored []byte
	err := db.Reserved().Pool().GetContext(ctx, &stored, `SELECT (SELECT option_value FROM `+database.QuoteName(table)+` WHERE option_name = 'cron')`)
	if err != nil {
		return 0, database.Wrap(err, "read %s", table)
	}
	var schedule map[string]json.RawMessage
	if decoded, err := jobs.DecodePayload(stored); err != nil || json.Unmarshal(decoded, &schedule) != nil {
		return 0, nil // PHP may make more of it
	}
	wait := time.Duration(math.MaxInt64)
	for key, events := range schedule {
		at, err := strconv.ParseInt(key, 10, 64)
		var hooks map[string]json.RawMessage
		if err != nil || json.Unmarshal(events, &hooks) != nil {
			continue // the schedule's version
		}
		for hook := range hooks {
			if counts(hook) {
				wait = min(wait, max(time.Until(time.Unix(at, 0)), 0))
			}
		}
	}
	return wait, nil
}
