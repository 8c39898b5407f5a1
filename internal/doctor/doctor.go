// Package doctor checks PHP, a site and its database, and says how to fix what is wrong. It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/alert"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

// checkTimeout keeps a locked table or a PHP that hangs from holding up the other checks. The boot has its own.
const checkTimeout = 30 * time.Second

// Plan is the worker that the site is checked for.
type Plan struct {
	Queues []string
	Slots  int
	// NetworkSite is set if that worker serves a whole network.
	NetworkSite *network.ListedSite
	// AlertTo, if set, is sent a test.
	AlertTo *alert.Receiver
}

// Report is the findings in the order of the checks, and their numbers.
type Report struct {
	Findings                 []Finding
	Passed, Warnings, Broken int
	// Obstacle is why the site, its database or its jobs could not be checked, if so.
	Obstacle string
}

// examination is one run of doctor. Each check leaves behind what the later ones need.
type examination struct {
	*daemon.Site
	Plan

	// noPHP, noSite, noDatabase and noTables say why the checks that need one cannot be made.
	noPHP, noSite, noDatabase, noTables string

	server Server
	demand []Demand
	supply Supply
	hooks  *admin.Hooks
}

// ExamineNetwork reports on each site of a network in turn.
func ExamineNetwork(ctx context.Context, opts daemon.Options, plan Plan, report func(address string, report Report)) error {
	root := daemon.NewSite(opts)
	var sites []network.ListedSite
	err := root.OpenNetwork(ctx)
	if err == nil {
		sites, err = root.NetworkTables().Sites(ctx)
	}
	root.Close() // or the checks would count its connections
	for i := 0; err == nil && i < len(sites); i++ {
		plan.NetworkSite = &sites[i]
		report(sites[i].Address, Examine(ctx, opts.ForSite(sites[i]), plan))
		plan.AlertTo = nil // one is enough
	}
	return err
}

// Examine makes all checks that can be made.
func Examine(ctx context.Context, opts daemon.Options, plan Plan) Report {
	e := &examination{Site: daemon.NewSite(opts), Plan: plan}
	defer e.Close()
	if !opts.UsesPHP() {
		e.noPHP = "no PHP is used with --dsn alone"
		e.noSite = e.noPHP
	}
	all := e.run(ctx)
	obstacle := cmp.Or(e.noSite, e.noDatabase)
	if e.Info.PluginInactive {
		obstacle = cmp.Or(obstacle, pluginInactive)
	} else if e.noTables == noQueuety {
		obstacle = cmp.Or(obstacle, onlyHooks)
	}
	return Report{
		Findings: all, Obstacle: obstacle,
		Passed: all.count(verdictOK), Warnings: all.count(verdictWarning), Broken: all.count(verdictBroken),
	}
}

func (e *examination) run(ctx context.Context) (all findings) {
	for _, check := range []struct {
		name    string
		unless  *string
		examine func(context.Context) findings
	}{
		{"php", &e.noPHP, e.checkPHP},
		{"boot", &e.noSite, func(context.Context) findings { return e.checkBoot(ctx) }},
		{"plugin", &e.noSite, e.checkPlugin},
		{"object-cache", &e.noSite, e.checkObjectCache},
		{"database", &e.noDatabase, e.checkDatabase},
		{"time-zone", &e.noDatabase, e.checkClock},
		{"connections", &e.noDatabase, e.checkConnections},
		{"grants", &e.noDatabase, e.checkGrants},
		{"tables", &e.noDatabase, e.checkTables},
		{"handlers", &e.noTables, e.checkHandlers},
		{"queues", &e.noTables, e.checkQueues},
		{"wp-cron", &e.noSite, e.checkCron},
		{"events", &e.noSite, e.checkEvents},
		{"actions", &e.noSite, e.checkActions},
		{"alert", new(""), e.checkAlert},
	} {
		found := findings{{Verdict: verdictSkipped, Text: *check.unless}}
		if *check.unless == "" {
			timed, cancel := context.WithTimeout(ctx, checkTimeout)
			found = check.examine(timed)
			cancel()
		}
		for _, one := range found {
			one.Check = check.name
			all = append(all, one)
		}
	}
	return all
}

func (e *examination) checkAlert(ctx context.Context) findings {
	if e.AlertTo == nil {
		return nil
	} else if err := e.AlertTo.Test(ctx); err != nil {
		return failure(err, "check --alert-url, and that this host may reach it")
	}
	return healthy("the receiver has accepted a test alert")
}
