package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/network"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func uninstallCommand() *cli.Command {
	return command{
		name: "uninstall", usage: "remove the worker's tables and companion, and leave the plugin's data", example: "uninstall --path=/var/www/site",
		// No variable sets --yes, so that no leftover setting answers the question.
		flags: []cli.Flag{&cli.BoolFlag{Name: "yes", Usage: "do not ask", DisableDefaultText: true}, networkFlag("remove them from")},
		action: func(c *cli.Context) error {
			if c.Bool("network") {
				return connectedBy(openNetwork, uninstall)(c)
			}
			return connected(uninstall)(c)
		},
	}.build()
}

func openNetwork(site *daemon.Site, ctx context.Context) error { //nolint:revive // it has the shape of the site's methods
	_, err := site.OpenNetwork(ctx, nil)
	return err
}

// removal is what uninstall would remove.
type removal struct {
	// sites go by their --url.
	sites     map[string]*schema.Installation
	companion bool
}

func uninstall(c *cli.Context, conn *connection) error {
	plan, err := planRemoval(c, conn)
	if err != nil {
		return err
	}
	losses := plan.describe()
	if len(losses) == 0 {
		conn.succeed("There is nothing to remove.")
		return nil
	}
	if !c.Bool("yes") {
		fmt.Fprintf(conn.stderr, "This removes for good:\n  %s\nThe plugin's jobs, logs and other data stay. Go on? [y/N] ", strings.Join(losses, "\n  "))
		if !isConfirmed(c) {
			return errors.New("nothing was removed; answer y, or give --yes")
		}
		// A worker may have started meanwhile.
		if plan, err = planRemoval(c, conn); err != nil {
			return err
		}
	}

	for _, url := range slices.Sorted(maps.Keys(plan.sites)) {
		if err := plan.sites[url].DropTables(c.Context); err != nil {
			return err
		}
		if plan.sites[url].HasCronMarker {
			if err := removeCronMarker(c, conn, url); err != nil {
				conn.log.Warn("the option and the event queuety_worker_cron_taken are left, and do no harm", "site", url, "error", err)
			}
		}
	}
	if plan.companion {
		if _, err := bridge.RemoveCompanion(conn.site.Info); err != nil {
			return fmt.Errorf("the tables are gone, but not the companion: %w", err)
		}
	} else if !conn.site.HasWordPress {
		conn.log.Warn("without --path a companion is left, if the site has one")
	}
	conn.succeed("Removed %s.", strings.Join(losses, "; "))
	return nil
}

// planRemoval refuses while a worker is alive.
func planRemoval(c *cli.Context, conn *connection) (plan removal, err error) {
	tables := map[string]*database.DB{text(c, "url"): conn.site.DB}
	// All sites of a network load the one companion.
	isShared, isServed := conn.site.Info.Network != nil, false
	if isShared {
		whole := network.NewTables(conn.site.DB, *conn.site.Info.Network, nil)
		members, err := whole.Workers(c.Context)
		if err == nil && c.Bool("network") {
			tables, isShared, err = whole.EverySite(c.Context)
		}
		if err != nil {
			return plan, err
		}
		isServed = slices.ContainsFunc(members, func(m fleet.Member) bool { return m.Alive })
	}
	plan = removal{sites: map[string]*schema.Installation{}, companion: conn.site.HasWordPress && !isShared && bridge.HasCompanion(conn.site.Info)}
	for url, db := range tables {
		if plan.sites[url], err = schema.FindInstallation(c.Context, db); err != nil {
			return plan, err
		}
		isServed = isServed || plan.sites[url].Alive > 0
	}
	if isServed {
		return plan, fmt.Errorf("a worker is alive; stop those that `workers` lists, or wait %s if one was killed", fleet.Grace)
	}
	return plan, nil
}

func (r removal) describe() (losses []string) {
	var tables []string
	var limits, quotas, claims, owed, markers int
	for _, site := range r.sites {
		tables = append(tables, site.Tables...)
		limits, quotas, claims, owed = limits+site.Limits, quotas+site.Quotas, claims+site.Claims, owed+site.Owed
		if site.HasCronMarker {
			markers++
		}
	}
	if len(tables) > 0 {
		losses = append(losses, fmt.Sprintf("%s such as %s, with %s and %s", words.Count(len(tables), "table", "tables"), slices.Min(tables),
			words.Count(limits, "rate limit", "rate limits"), words.Count(quotas, "quota", "quotas")))
	}
	if owed > 0 {
		losses = append(losses, words.Count(owed, "callback", "callbacks")+" that `flush` would still run")
	}
	if claims > 0 {
		losses = append(losses, "the claims on "+words.Count(claims, "job", "jobs")+" of dead workers, which `recover` would free at once")
	}
	if markers > 0 {
		losses = append(losses, "the option and the event queuety_worker_cron_taken")
	}
	if r.companion {
		losses = append(losses, "the companion")
	}
	return losses
}

func isConfirmed(c *cli.Context) bool {
	answer, _ := bufio.NewReader(c.App.Reader).ReadString('\n') // no answer is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// removeCronMarker goes through the site, whose object cache has the schedule too.
func removeCronMarker(c *cli.Context, conn *connection, url string) error {
	if !conn.site.UsesPHP() {
		return errors.New("only the site can remove them; add --path")
	}
	if err := c.Set("url", url); err != nil {
		return err
	}
	return booted(func(c *cli.Context, conn *connection) error {
		return hooks.Ask(c.Context, conn.site.Pool, attempt.Call{Scheduler: attempt.Cron, Method: "uninstall"}, new(any))
	})(c)
}
