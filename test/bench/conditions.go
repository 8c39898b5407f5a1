package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"
)

// describeConditions lists the versions, the hardware and the method.
func (b *bench) describeConditions(ctx context.Context) (string, error) {
	var server string
	if err := b.db.SQL.GetContext(ctx, &server, "SELECT SUBSTRING_INDEX(VERSION(), '-', 1)"); err != nil {
		return "", fmt.Errorf("read the server's version: %w", err)
	}
	site, err := b.site.Eval(ctx, `echo 'PHP ', PHP_VERSION, ', WordPress ', $wp_version,
		defined('QUEUETY_VERSION') ? ', Queuety ' . QUEUETY_VERSION : '';`)
	if err != nil {
		return "", err
	}

	lines := []string{
		fmt.Sprintf("%s, %s %s with default durability, %s.", runtime.Version(), b.engine, server, site),
		fmt.Sprintf("%d cores (%s) and %.0f GB for the workers and the database together. Load before the first run: %.4s.",
			runtime.NumCPU(), cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH),
			megabytes(procField("/proc/meminfo", "MemTotal"))/1024, procField("/proc/loadavg", "")),
		"Unless a row says otherwise, our worker has `" + fourSlots + "`, and its jobs/s count the time from the start of `flush` " +
			"to its exit, start-up included. Its rows and logs were checked after each run.",
	}
	if b.hasPlugin {
		lines = append(lines, fmt.Sprintf("The plugin's worker is `Queuety::run_worker()`, restarted if it exits. Its jobs/s leave out start-up; "+
			"a large backlog is sampled for %s. A job that \"did not start\" was given %[1]s.", b.span(pluginSample)))
	} else {
		lines = append(lines, "The Queuety plugin is absent: its runs were skipped, and our PHP handlers were plain classes.")
	}
	if b.repeat > 1 {
		lines = append(lines, fmt.Sprintf("Each figure is the median of %d runs, or the run with the median ratio; counts that a promise bounds are the worst.", b.repeat))
	}
	if b.small {
		lines = append(lines, "**Run with `--small`: these figures say nothing about the targets.**")
	}
	return "- " + strings.Join(lines, "\n- ") + "\n", nil
}

func (b *bench) describeShop() string {
	if b.shopVersions == "" {
		return ""
	}
	return fmt.Sprintf("- The shop has %s, and a method of its own. All take turns of %s, after their boot and %s of work. "+
		"Our backlog is several seconds deep, and the plugin's is %s. "+
		"A rate is from the round with the median ratio of %d. A turn lasts until its processes have done their shutdown work: "+
		"ours do it whenever one ends, the bare loop and the plugin's worker once. Queries are all that the server was sent.\n",
		b.shopVersions, b.span(turnLength), turnWarmUp, grouped(pluginBacklog), b.rounds(shopRounds))
}

// disturbingPercent is how much of the CPU time the host must take from a run for the report to say so.
const disturbingPercent = 3

func describeDisturbances(runs []string) string {
	if len(runs) == 0 {
		return ""
	}
	return "- **The host of this virtual machine took CPU time from: " + strings.Join(runs, "; ") + ".** Measure those again.\n"
}
