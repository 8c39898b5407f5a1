package app

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

const (
	day = 24 * time.Hour
	// retentionDelay lets a worker that starts store the limits of its Go handlers before anything is deleted.
	retentionDelay = 3 * time.Second
	// retentionInterval is the longest rest between two purges of one worker.
	retentionInterval = 10 * time.Minute

	retentionTask attempt.UpkeepTask = "retention"
)

func retentionFlag() cli.Flag {
	return textFlag("retain", "delete completed jobs and log rows older than `DAYS`, or a time such as 12h (default: keep all)")
}

// parseRetention returns zero if nothing is to be deleted.
func parseRetention(c *cli.Context) (time.Duration, error) {
	if text(c, "retain") == "" {
		return 0, nil
	}
	return parseAge("--retain", text(c, "retain"))
}

var wholeDays = regexp.MustCompile(`^([0-9.]+) *(days?)?$`)

// parseAge takes a bare number for days, as the plugin does. Taking it for seconds would delete nearly everything.
func parseAge(what, value string) (time.Duration, error) {
	age, err := parseDuration(what, wholeDays.ReplaceAllString(strings.ToLower(value), "${1}d"))
	if err != nil {
		return 0, fmt.Errorf("%s is %q, but must be a number of days such as 30, or a time such as 30d or 12h", what, value)
	}
	return age, nil
}

// retain purges again and again, until ctx ends. The workers of a fleet take turns. With no age it only waits.
func (conn *connection) retain(ctx context.Context, age time.Duration) {
	if age == 0 {
		<-ctx.Done()
		return
	}
	interval := min(max(age, retentionDelay), retentionInterval)
	for rest := retentionDelay; ; rest = interval - rand.N(interval/2) {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return
		}
		if conn.pool != nil && conn.pool.InMaintenance() {
			continue // the site's limits cannot be read
		}
		err := conn.store.Alone(ctx, retentionTask, func() error { return conn.purgeOnce(ctx, age) })
		if err != nil && ctx.Err() == nil {
			conn.log.Warn("cannot delete old jobs and log rows; will try again", "error", err)
		}
	}
}

func (conn *connection) purgeOnce(ctx context.Context, age time.Duration) error {
	var logs int64
	jobs, err := conn.store.PurgeJobs(ctx, age)
	if err == nil {
		// This needs no Go handlers, whose limits the worker has stored.
		logs, err = new(program).purgeLogs(ctx, conn, age)
	}
	if jobs+logs > 0 {
		conn.log.Info("deleted old rows", "jobs", jobs, "log_rows", logs)
	}
	return err
}

// purgeLogs first asks today's code for its limits, so that it keeps what they will count.
func (p *program) purgeLogs(ctx context.Context, conn *connection, age time.Duration) (int64, error) {
	names, err := conn.store.LoggedHandlers(ctx)
	if err != nil {
		return 0, err
	}
	handlers := map[string]int64{}
	for _, name := range names {
		handlers[name] = 0
	}
	declared, err := p.declaredLimits(ctx, conn, handlers)
	if err != nil {
		return 0, fmt.Errorf("read the handlers' rate limits: %w", err)
	}
	return conn.store.PurgeLogs(ctx, rows.PurgeQuery{Age: conn.logAge(age), Declared: declared})
}

// logAge lets a site keep its log for longer than its jobs.
func (conn *connection) logAge(age time.Duration) time.Duration {
	return max(age, days(conn.info.Constants.LogRetentionDays))
}

func days(n int64) time.Duration {
	const most = 100_000 // a Duration holds little more
	return time.Duration(min(max(n, 0), most)) * day
}
