package app

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
)

// giveNotices tells the operator, before any job runs, what about this set-up may surprise them.
func (p *program) giveNotices(ctx context.Context, c *cli.Context, conn *connection, queues []string) error {
	clock, err := conn.store.ReadClock(ctx)
	if err != nil {
		return err
	}
	hasPHP := conn.pool != nil
	worksDefault := namesQueue(queues, "default")

	if !hasPHP && len(p.goHandlers) == 0 {
		conn.log.Warn("this worker can run no job: it has no Go handlers, and without --path no PHP")
	}
	if conn.info.PluginInactive {
		conn.log.Warn("the Queuety plugin is installed but not active, so PHP jobs wait; run `wp plugin activate queuety`")
	} else if hasPHP && conn.info.PluginVersion == "" {
		conn.log.Info("the Queuety plugin is not installed, so PHP handlers are plain classes with handle(array) and config()")
	}
	if runsAsRoot(c, conn) {
		conn.log.Warn("the site's PHP runs as root; run the worker as the web server's user, or give --allow-root")
	}
	if conn.info.KeepsCache {
		conn.log.Warn("the object cache cannot empty its memory (flush_runtime), so every PHP job needs a new process; update its drop-in")
	}
	if clock.Offset != 0 {
		conn.log.Warn("the database's clock is not UTC; this worker copes, but the plugin's own workers and its WP-Cron fallback misread their times",
			"offset_minutes", clock.Offset.Minutes())
	}
	if len(p.goHandlers) > 0 && worksDefault && (conn.info.CronFallback || !hasPHP) {
		conn.log.Warn("the plugin's WP-Cron fallback and its own workers take jobs from the queue default, and fail those of Go handlers; " +
			"dispatch Go jobs to a queue of their own, or unhook queuety_cron_process")
	}
	if conn.hasSite && bridge.CompanionDiffers(conn.info) {
		conn.log.Error("the companion is from another release, so limits given at dispatch may be ignored; run `queuety-worker companion update`")
	}
	return nil
}
