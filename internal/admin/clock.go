package admin

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Shown is the time of day that the database writes into its rows, labelled as UTC like those.
func (clock Clock) Shown() time.Time {
	return time.Unix(clock.Now, 0).UTC().Add(clock.Offset)
}

// spelledUnit matches the units of PHP's relative times, as in "-2 hours", which `wp queuety log` takes.
var spelledUnit = regexp.MustCompile(`(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)our|(d)ay)s?\b`)

// Parse returns a time on the database's clock, which is also that of a time given without a zone.
func (clock Clock) Parse(what, value string) (time.Time, error) {
	const day = 24 * time.Hour
	spelled := strings.ToLower(value)
	switch spelled {
	case "today":
		return clock.Shown().Truncate(day), nil
	case "yesterday":
		return clock.Shown().Truncate(day).Add(-day), nil
	}
	date := strings.Replace(strings.ToUpper(value), "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, date); err == nil && !at.IsZero() { // zero would mean no bound
			return at, nil
		}
		if at, err := time.Parse(layout+"Z07:00", date); err == nil && !at.IsZero() {
			return at.UTC().Add(clock.Offset), nil
		}
	}
	span := strings.TrimSuffix(strings.TrimPrefix(spelled, "-"), " ago")
	scale := time.Duration(1)
	if weeks := weekSuffix.ReplaceAllString(span, "d"); weeks != span {
		span, scale = weeks, 7
	}
	if ago, err := policy.ParseDuration("", spelledUnit.ReplaceAllString(span, "$1$2$3$4")); err == nil && span != "" && ago < longestSpan {
		return clock.Shown().Add(-ago * scale), nil
	}
	return time.Time{}, fmt.Errorf("%s is %q, but must be a time such as 2h, '3 days ago', yesterday or '2026-01-31 09:00'", what, value)
}

var weekSuffix = regexp.MustCompile(`w(eeks?)?$`)

// longestSpan is far enough back for any log, and can be multiplied by the days of a week.
const longestSpan = 40 * 365 * 24 * time.Hour

// SetPeriod reads Since and Until, either of which may be empty. An error names them with the prefix.
func (q *JobQuery) SetPeriod(prefix, since, until string, clock Clock) (err error) {
	if since != "" {
		q.Since, err = clock.Parse(prefix+"since", since)
	}
	if until == "" || err != nil {
		return err
	}
	if q.Until, err = clock.Parse(prefix+"until", until); err == nil && q.Until.Before(q.Since) {
		return fmt.Errorf("%ssince is %s, which is after %[1]suntil, %[3]s", prefix, q.Since.Format(time.DateTime), q.Until.Format(time.DateTime))
	}
	return err
}

// Clock is the database's time.
type Clock struct {
	// Now is in Unix seconds.
	Now int64
	// Offset is how far its zone is ahead of UTC.
	Offset time.Duration
}

// ReadClock returns the database's time.
func ReadClock(ctx context.Context, db *database.DB) (clock Clock, err error) {
	var minutes int64
	err = db.Pool().QueryRowContext(ctx, `SELECT UNIX_TIMESTAMP(), TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())`).Scan(&clock.Now, &minutes)
	clock.Offset = time.Duration(minutes) * time.Minute
	return clock, database.Wrap(err, "read the database's clock")
}
