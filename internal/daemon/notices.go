package daemon

import (
	"context"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// giveNotices tells the operator, before any job runs, what about this set-up may surprise them.
func (s *Site) giveNotices(ctx context.Context, queues []string) error {
	clock, err := admin.ReadClock(ctx, s.DB)
	if err != nil {
		return err
	}
	hasPHP := s.Pool != nil
	worksDefault := rows.HasQueue(queues, "default")

	if !hasPHP && len(s.GoHandlers) == 0 {
		s.Log.Warn("this worker can run no job: it has no Go handlers, and without --path no PHP")
	}
	if s.Info.PluginInactive {
		s.Log.Warn("the Queuety plugin is installed but not active, so PHP jobs wait; run `wp plugin activate queuety`")
	} else if hasPHP && s.Info.PluginVersion == "" {
		s.Log.Info("the Queuety plugin is not installed, so PHP handlers are plain classes with handle(array) and config()")
	}
	if s.RunsAsRoot() {
		s.Log.Warn("the site's PHP runs as root; run the worker as the web server's user, or give --allow-root")
	}
	if s.Info.KeepsCache {
		s.Log.Warn("the object cache cannot empty its memory (flush_runtime), so every PHP job needs a new process; update its drop-in")
	}
	if clock.Offset != 0 {
		s.Log.Warn("the database's clock is not UTC; this worker copes, but the plugin's own workers and its WP-Cron fallback misread their times",
			"offset_minutes", clock.Offset.Minutes())
	}
	if len(s.GoHandlers) > 0 && worksDefault && (s.Info.CronFallback || !hasPHP) {
		s.Log.Warn("the plugin's WP-Cron fallback and its own workers take jobs from the queue default, and fail those of Go handlers; " +
			"dispatch Go jobs to a queue of their own, or unhook queuety_cron_process")
	}
	if s.HasWordPress && bridge.CompanionDiffers(s.Info) {
		s.Log.Error("the companion is from another release, so limits given at dispatch may be ignored; run `queuety-worker companion update`")
	}
	return nil
}
