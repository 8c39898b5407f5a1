package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// Removal is what uninstall would remove.
type Removal struct {
	root *Site
	// sites go by their --url.
	sites     map[string]*schema.Installation
	companion bool
	// fenced are those whose Action Scheduler has our placeholders.
	fenced []*database.DB
}

// PlanRemoval refuses while a worker is alive.
func (s *Site) PlanRemoval(ctx context.Context, wholeNetwork bool) (plan Removal, err error) {
	tables := map[string]*database.DB{s.URL: s.DB}
	// All sites of a network load the one companion.
	isShared, isServed := s.Info.Network != nil, false
	if isShared {
		whole := s.NetworkTables()
		members, err := whole.Workers(ctx)
		if err == nil && wholeNetwork {
			tables, isShared, err = whole.EverySite(ctx)
		}
		if err != nil {
			return plan, err
		}
		isServed = slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Alive })
	}
	plan = Removal{root: s, sites: map[string]*schema.Installation{}}
	if s.HasWordPress && !isShared {
		found := bridge.FindCompanion(s.Info)
		plan.companion = found == bridge.CurrentCompanion || found == bridge.OutdatedCompanion
	}
	for url, db := range tables {
		if plan.sites[url], err = schema.FindInstallation(ctx, db); err != nil {
			return plan, err
		}
		isServed = isServed || plan.sites[url].Alive > 0
		if hasFence, err := actions.HasFence(ctx, db); err != nil {
			return plan, err
		} else if hasFence {
			plan.fenced = append(plan.fenced, db)
		}
	}
	if isServed {
		return plan, fmt.Errorf("a worker is alive; stop those that `workers` lists, or wait %s if one was killed", fleet.Grace)
	}
	return plan, nil
}

// Losses describes it for people.
func (r Removal) Losses() (losses []string) {
	var tables []string
	var limits, quotas, claims, owed, markers, runs, hookRules int
	for _, site := range r.sites {
		tables = append(tables, site.Tables...)
		limits, quotas, claims, owed = limits+site.Limits, quotas+site.Quotas, claims+site.Claims, owed+site.Owed
		runs, hookRules = runs+site.Runs, hookRules+site.HookRules
		if site.HasCronMarker {
			markers++
		}
	}
	if len(tables) > 0 {
		losses = append(losses, fmt.Sprintf("%s such as %s, with %s and %s", words.Count(len(tables), "table", "tables"), slices.Min(tables),
			words.Count(limits, "rate limit", "rate limits"), words.Count(quotas, "quota", "quotas")))
	}
	if runs+hookRules > 0 {
		losses = append(losses, fmt.Sprintf("%s of events and actions, any retries that wait among them, and %s",
			words.Count(runs, "run", "runs"), words.Count(hookRules, "hook's rule", "hooks' rules")))
	}
	if owed > 0 {
		losses = append(losses, words.Count(owed, "callback", "callbacks")+" that `flush` would still run")
	}
	if claims > 0 {
		losses = append(losses, "the claims on "+words.Count(claims, "job", "jobs")+" of dead workers, which `recover` would free at once")
	}
	if markers > 0 {
		losses = append(losses, "the event queuety_worker_cron_taken, and the options that go with it")
	}
	if len(r.fenced) > 0 {
		losses = append(losses, "the actions "+actions.FenceHook)
	}
	if r.companion {
		losses = append(losses, "the companion")
	}
	return losses
}

// Remove leaves the plugin's data alone. Afterwards Losses are what it has removed.
func (r Removal) Remove(ctx context.Context) error {
	for _, url := range slices.Sorted(maps.Keys(r.sites)) {
		if err := r.sites[url].DropTables(ctx); err != nil {
			return err
		}
		if r.sites[url].HasCronMarker {
			if err := removeCronMarker(ctx, r.root.Options, url); err != nil {
				r.root.Log.Warn("the event queuety_worker_cron_taken and its options are left, and do no harm", "site", url, "error", err)
				r.sites[url].HasCronMarker = false
			}
		}
	}
	for _, db := range r.fenced {
		if err := actions.RemoveFence(ctx, db); err != nil {
			return err
		}
	}
	if r.companion {
		if _, err := r.root.RemoveCompanion(ctx); err != nil {
			return fmt.Errorf("the tables are gone, but not the companion: %w", err)
		}
	} else if !r.root.HasWordPress {
		r.root.Log.Warn("without --path a companion is left, if the site has one")
	}
	return nil
}

// removeCronMarker goes through the site, whose object cache has the schedule too.
func removeCronMarker(ctx context.Context, opts Options, url string) error {
	if opts.URL = url; !opts.UsesPHP() {
		return errors.New("only the site can remove them; add --path")
	}
	s := NewSite(opts)
	defer s.Close()
	if err := s.Boot(ctx, evenIfInactive()); err != nil {
		return err
	}
	return hooks.Ask(ctx, s.Pool, attempt.Call{Scheduler: attempt.Cron, Method: "uninstall"}, new(any))
}
