package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

// watchSchedulers has those of a site's schedulers watched that can be without PHP, and returns only those.
func (s *Site) watchSchedulers(ctx context.Context, chosen Schedulers, queues []string, known *network.Known, warns bool) (Schedulers, error) {
	var events, actions string
	for _, one := range []struct {
		isOn            *bool
		table           *string
		scheduler, name string
	}{
		{&chosen.Cron, &events, attempt.Cron, "WP-Cron's events"},
		{&chosen.Actions, &actions, attempt.Actions, "Action Scheduler's actions"},
	} {
		if !*one.isOn {
			continue
		}
		var listing hooks.Listing
		if err := hooks.Ask(ctx, s.Pool, attempt.Call{Scheduler: one.scheduler, Method: "where"}, &listing); err != nil {
			return chosen, fmt.Errorf("find %s: %w", one.name, err)
		}
		if *one.table, *one.isOn = listing.Table, listing.Table != ""; !*one.isOn && !listing.Absent && warns {
			s.Log.Warn(one.name + " are not run, since a plugin keeps them where an idle site cannot be watched; give the site a worker of its own with --url")
		}
	}
	if actions != "" {
		known.WorkQuery.AddActions(actions)
	}
	if db, leftOut := s.DB, chosen.leftOutEvents(queues); events != "" {
		known.WorkQuery.AddEvents(events)
		known.UntilEvent = func(ctx context.Context) (time.Duration, error) { return cron.UntilNext(ctx, db, events, leftOut) }
	}
	return chosen, nil
}
