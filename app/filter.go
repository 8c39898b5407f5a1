package app

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
)

// filterFlags read no variables: one that is meant for `work` or `log` would narrow a retry unseen.
func filterFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "queue", Usage: "only these `QUEUES`, separated by commas"},
		&cli.StringFlag{Name: "handler", Usage: "only this `HANDLER`; a class needs no namespace"},
		&cli.StringFlag{Name: "since", Usage: "only jobs that ended, or else were created, from this `TIME` on, such as 2h or '2026-01-31 09:00'"},
		&cli.StringFlag{Name: "until", Usage: "the same, up to this `TIME`"},
		&cli.StringFlag{Name: "search", Usage: "only jobs with this `TEXT` in their handler, payload or last error, in any letter case"},
		&cli.StringFlag{Name: "where", Usage: "only jobs whose payload has exactly this `FIELD=VALUE`, such as order.id=36"},
		&cli.StringFlag{Name: "cause", Usage: "only jobs with this `CAUSE`, as the command failures prints it"},
	}
}

func parseFilter(c *cli.Context, conn *connection, statuses ...string) (admin.JobQuery, error) {
	query := admin.JobQuery{Statuses: statuses, Queues: queues(c), Handler: text(c, "handler"), Search: text(c, "search"), Cause: text(c, "cause")}
	if typed := query.Handler + query.Search + query.Cause + text(c, "where"); !utf8.ValidString(typed) {
		return query, fmt.Errorf("--handler, --search, --where and --cause must be UTF-8, but have %q", typed)
	}
	clock, err := admin.ReadClock(c.Context, conn.site.DB)
	if err == nil {
		err = query.SetPeriod("--", text(c, "since"), text(c, "until"), clock)
	}
	if err == nil {
		query.Where, err = admin.ParseField("--where", text(c, "where"))
	}
	if err == nil {
		query.Handler, err = admin.FullHandlerName(c.Context, conn.site.DB, query.Handler)
	}
	return query, err
}

// refuseEmptyFilter keeps a script's unset variable from picking every job.
func refuseEmptyFilter(c *cli.Context) error {
	for _, flag := range filterFlags() {
		if name := flag.Names()[0]; c.IsSet(name) && strings.Trim(text(c, name), ", ") == "" {
			return fmt.Errorf("--%s is empty; to pick all jobs, leave the flag out", name)
		}
	}
	return nil
}

func parseLimit(c *cli.Context) (int, error) {
	return parseCount("--limit", cmp.Or(text(c, "limit"), "50"), 1, mostRows)
}
