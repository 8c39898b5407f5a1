package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

func limitCommands() *cli.Command {
	return group("limit", "see and set rate limits",
		command{
			name: "list", usage: "show each rate limit and its use", example: "limit list --format=json",
			flags: []cli.Flag{formatFlag()}, action: tabulated(bootedWithStore, listLimits),
		}.build(),
		command{
			name: "set", usage: "limit a handler in all workers, whatever its code says", arguments: []string{"HANDLER", "MAX", "WINDOW"},
			example: "limit set send_email 100 1m",
			action:  setLimit,
		}.build(),
		command{
			name: "unset", usage: "remove a handler's stored limit: the one from `limit set`, or from --source", arguments: []string{"HANDLER"},
			example: "limit unset send_email",
			flags:   []cli.Flag{textFlag("source", "remove the stored limit from this `SOURCE` instead, such as dispatch (default: operator)")},
			action:  connected(withStore(unsetLimit)),
		}.build(),
	)
}

func listLimits(c *cli.Context, conn *connection) (*table, error) {
	pending, err := admin.CountPending(c.Context, conn.site.DB)
	if err != nil {
		return nil, err
	}
	declared, err := conn.site.DeclaredLimits(c.Context, slices.Collect(maps.Keys(pending))...)
	if err != nil {
		return nil, err
	}
	live, err := fleet.Live(c.Context, conn.site.DB)
	if err != nil {
		return nil, err
	}
	holds, err := conn.site.Limiter.WholeHolds(c.Context)
	if err != nil {
		return nil, err
	}
	held := map[rows.Bucket]*admission.HoldState{}
	for _, hold := range holds {
		held[hold.Bucket] = hold
	}
	usages, err := conn.site.Limiter.All(c.Context, slices.Concat(fleet.MalformedLimits(live), declared))
	if err != nil {
		return nil, err
	}
	given, err := admission.RulesGiven(c.Context, conn.site.DB)
	if err != nil {
		return nil, err
	}
	waiting := map[string]int64{}
	for handler, jobs := range pending {
		waiting[rows.Fold(handler)] += jobs
	}

	result := &table{columns: []string{"handler", "max", "window", "source", "used", "running", "waiting", "frees_in", "last_given", "hold"}}
	for _, usage := range usages {
		rule, jobs := usage.Rule, waiting[rows.Fold(usage.Rule.Handler)]
		lastGiven := timeCell(given[rows.Rule{Handler: rule.Handler, Source: rule.Source}])
		hold := held[admission.HandlerBucket(rule.Handler)]
		delete(held, admission.HandlerBucket(rule.Handler))
		if err := rule.Limit.Check(rule.Handler); err != nil {
			conn.log.Warn(err.Error())
			result.add(rule.Handler, nil, nil, rule.Source, nil, nil, jobs, nil, lastGiven, nonZero(hold.Sentence()))
			continue
		}
		result.add(rule.Handler, rule.Limit.Max, rule.Limit.Window.Seconds(), rule.Source,
			usage.Completed, usage.Running, jobs, policy.WholeSeconds(max(usage.Wait, hold.Left())), lastGiven, nonZero(hold.Sentence()))
	}
	for _, hold := range holds {
		if kind, name, _ := hold.Subject(); kind == "handler" && held[hold.Bucket] != nil {
			result.add(name, nil, nil, nil, nil, nil, waiting[name], policy.WholeSeconds(hold.Left()), nil, hold.Sentence())
		}
	}
	return result, nil
}

func setLimit(c *cli.Context) error {
	rule := rows.Rule{Handler: strings.TrimSpace(c.Args().Get(0)), Source: rows.FromOperator}
	runs, badRuns := parseCount("MAX of "+rule.Handler, c.Args().Get(1), 1, math.MaxInt32)
	window, badWindow := parseDuration("WINDOW of "+rule.Handler, c.Args().Get(2))
	rule.Limit = policy.NewLimit(int64(runs), window)
	if err := cmp.Or(badRuns, badWindow, rule.Limit.Check(rule.Handler)); err != nil {
		return err
	}
	return connected(func(c *cli.Context, conn *connection) error {
		if conn.site.IsOnlyAHook(c.Context, rule.Handler) {
			return isAHook(rule.Handler, "handler", fmt.Sprintf("quota set NAME %d/%s --hooks=%s", runs, policy.FormatDuration(window), shellWord(rule.Handler)))
		}
		if err := conn.site.OpenStore(c.Context, nil); err != nil {
			return err
		}
		stored, err := storedLimits(c.Context, conn, rule.Handler)
		if err != nil {
			return err
		}
		if err := conn.site.Limiter.Set(c.Context, rule); err != nil {
			return err
		}
		conn.succeed("Limited %s to %s.", rule.Handler, rule.Limit)
		for _, old := range stored {
			if old.Source == rule.Source && old.Limit != rule.Limit {
				conn.say("That replaces %s. For two windows at once, use `quota set`.", old.Limit)
			}
		}
		conn.site.WarnOfUnknownHandlers(c.Context, rule.Handler)
		return nil
	})(c)
}

func storedLimits(ctx context.Context, conn *connection, handler string) ([]rows.Rule, error) {
	stored, err := admission.Rules(ctx, conn.site.DB)
	return slices.DeleteFunc(stored, func(r rows.Rule) bool { return rows.Fold(r.Handler) != rows.Fold(handler) }), err
}

func unsetLimit(c *cli.Context, conn *connection) error {
	rule := rows.Rule{Handler: strings.TrimSpace(c.Args().First()), Source: cmp.Or(rows.Source(strings.ToLower(text(c, "source"))), rows.FromOperator)}
	if !slices.Contains(rows.Precedence, rule.Source) {
		return fmt.Errorf("--source is %q, but must be one of %v", rule.Source, rows.Precedence)
	}
	stored, err := storedLimits(c.Context, conn, rule.Handler)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(stored, func(r rows.Rule) bool { return r.Source == rule.Source }) {
		advice := "see `limit list`, and --source"
		if len(stored) > 0 {
			advice = "to remove the one that it has, give --source=" + string(stored[0].Source)
		}
		return fmt.Errorf("%s has no %s limit; %s", rule.Handler, rule.Source, advice)
	}
	return conn.confirm(conn.site.Limiter.Set(c.Context, rule), "Removed the %s limit of %s.", rule.Source, rule.Handler)
}
