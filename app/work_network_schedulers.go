package app

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

// watchSchedulers has those of a site's schedulers watched that can be without PHP, and returns settings with only those.
func (conn *connection) watchSchedulers(ctx context.Context, settings workSettings, known *network.Known, warns bool) (workSettings, error) {
	var events, actions string
	for _, s := range []struct {
		isOn            *bool
		table           *string
		scheduler, name string
	}{
		{&settings.schedulers.cron, &events, attempt.Cron, "WP-Cron's events"},
		{&settings.schedulers.actions, &actions, attempt.Actions, "Action Scheduler's actions"},
	} {
		if !*s.isOn {
			continue
		}
		var listing hooks.Listing
		if err := hooks.Ask(ctx, conn.pool, attempt.Call{Scheduler: s.scheduler, Method: "where"}, &listing); err != nil {
			return settings, fmt.Errorf("find %s: %w", s.name, err)
		}
		if *s.table, *s.isOn = listing.Table, listing.Table != ""; !*s.isOn && !listing.Absent && warns {
			conn.log.Warn(s.name + " are not run, since a plugin keeps them where an idle site cannot be watched; give the site a worker of its own with --url")
		}
	}
	if actions != "" {
		known.Lookout.AddActions(actions)
	}
	if db, leftOut := conn.db, settings.leftOutEvents(); events != "" {
		known.Lookout.AddEvents(events)
		known.UntilEvent = func(ctx context.Context) (time.Duration, error) { return cron.UntilNext(ctx, db, events, leftOut) }
	}
	return settings, nil
}
