package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/cron"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Schedulers are those that a worker runs beside Queuety.
type Schedulers struct {
	Cron, Actions bool
}

func (chosen Schedulers) any() bool {
	return chosen.Cron || chosen.Actions
}

// addSchedulers gives a site its sources beside its queue. They must drain before that closes the site's PHP.
// The metrics may be nil.
func (r *run) addSchedulers(s *servedSite, chosen Schedulers, metrics *monitor.Metrics) {
	config := hooks.Config{PHP: s.Pool, DB: s.DB, Fleet: s.fleet, HasQueue: s.Store != nil, Flush: r.Mode != queue.Forever, Log: s.Log}
	if metrics != nil {
		config.Ran = metrics.HookRan
	}
	if chosen.Actions {
		s.hooks = append(s.hooks, hooks.New(config, history.Action, actions.New(config)))
	}
	if chosen.Cron {
		s.hooks = append(s.hooks, hooks.New(config, history.Event, cron.New(config, chosen.leftOutEvents(r.Queues))))
	}
	for _, source := range s.hooks {
		s.sources = append(s.sources, source)
	}
}

// leftOutEvents only start a runner for work that this worker does itself.
func (chosen Schedulers) leftOutEvents(queues []string) (leftOut []string) {
	if rows.HasQueue(queues, "default") {
		leftOut = append(leftOut, admin.PluginRunnerHook)
	}
	if chosen.Actions {
		leftOut = append(leftOut, actions.RunnerHook)
	}
	return leftOut
}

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
		var listing struct {
			Table  string `json:"table"`
			Absent bool   `json:"absent"`
		}
		if err := hooks.Ask(ctx, s.Pool, attempt.Call{Scheduler: one.scheduler, Method: "where"}, &listing); err != nil {
			return chosen, fmt.Errorf("find %s: %w", one.name, err)
		}
		if *one.table, *one.isOn = listing.Table, listing.Table != ""; !*one.isOn && !listing.Absent && warns {
			s.Log.Warn(one.name + " are not run, since a plugin keeps them where an idle site cannot be watched; give the site a worker of its own with --url")
		}
	}
	db, leftOut := s.DB, chosen.leftOutEvents(queues)
	known.Hooks = network.Hooks{DB: db, OptionsTable: events, ActionsTable: actions}
	known.Hooks.UntilEvent = func(ctx context.Context, counts func(string) bool) (time.Duration, error) {
		return cron.UntilNext(ctx, db, events, func(hook string) bool { return !slices.Contains(leftOut, hook) && counts(hook) })
	}
	known.WorkQuery.AddHooks(known.Hooks)
	return chosen, nil
}
