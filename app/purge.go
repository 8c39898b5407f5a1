package app

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
)

const day = 24 * time.Hour

func (p *program) purgeCommand() *cli.Command {
	return command{
		name: "purge", usage: "delete the old completed jobs and log rows that nothing needs", example: "purge --older-than=30",
		flags: []cli.Flag{
			textFlag("older-than", "the age in `DAYS`, or a time such as 12h (default: the site's QUEUETY_RETENTION_DAYS, or 7)"),
			switchFlag("keep-logs", "delete only jobs, as the plugin's purge does"),
		},
		action: p.purge,
	}.build()
}

func (p *program) purge(c *cli.Context) error {
	given := text(c, "older-than")
	age, err := parseAge("--older-than", given)
	if err != nil {
		return err
	}
	return booted(withStore(func(c *cli.Context, conn *connection) error {
		if siteDays := conn.site.Info.Constants.RetentionDays; given == "" && siteDays < 0 {
			return fmt.Errorf("the site's QUEUETY_RETENTION_DAYS is %d; make it 0 or more, or give --older-than", siteDays)
		} else if given == "" {
			age = daemon.Days(siteDays)
		}
		jobs, err := admin.PurgeJobs(c.Context, conn.site.DB, age)
		if err != nil {
			return afterDeleting(jobs, "jobs", err)
		}
		conn.succeed("Purged %d completed jobs.", jobs)
		if c.Bool("keep-logs") {
			return nil
		}
		logs, err := conn.site.PurgeLogs(c.Context, age)
		if err != nil {
			return afterDeleting(logs, "log entries", err)
		}
		conn.succeed("Purged %d log entries older than %s.", logs, describeAge(conn.site.LogAge(age)))
		return nil
	}))(c)
}

func afterDeleting(deleted int64, what string, err error) error {
	if deleted == 0 {
		return err
	}
	return fmt.Errorf("%w; %d %s were deleted by then, and another purge goes on from there", err, deleted, what)
}

func describeAge(age time.Duration) string {
	switch {
	case age%day == 0:
		return fmt.Sprintf("%d days", age/day)
	case age%time.Hour == 0:
		return fmt.Sprintf("%dh", age/time.Hour)
	}
	return age.String()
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
