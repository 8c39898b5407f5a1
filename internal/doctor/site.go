package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

const (
	oldestPHP = 80200
	// testedPlugin is the series of the plugin that the tests run against.
	testedPlugin = "0.22"
	// pluginInactive is no fault on a network.
	pluginInactive = "Queuety is not active on this site"
)

func (e *examination) checkPHP(ctx context.Context) (found findings) {
	php, err := bridge.ProbePHP(ctx, e.PHPBinary)
	if err != nil {
		e.loseSite("PHP does not run")
		return failure(err, "give --php the path of the PHP CLI")
	}
	name := fmt.Sprintf("PHP %s at %s", php.Version, php.Binary)
	if php.VersionID < oldestPHP {
		found.add(verdictBroken, name+" is too old", "install PHP 8.2 or later, and give --php its path")
	}
	if !php.HasMysqli {
		found.add(verdictBroken, name+" lacks the mysqli extension", "install it (on Debian, php-mysql), or give --php another PHP")
	}
	if len(found) > 0 {
		e.loseSite("this PHP cannot boot the site")
	}
	if len(php.CannotFork) > 0 {
		found.add(verdictWarning, fmt.Sprintf("%s lacks %s, so each process compiles the site instead of being forked", name, strings.Join(php.CannotFork, ", ")),
			"enable the extensions pcntl and posix, and take their functions out of disable_functions")
	}
	if php.Complaint != "" {
		found.add(verdictWarning, fmt.Sprintf("%s complains as it starts: %.300s", name, php.Complaint), "mend the file that `php --ini` names")
	}
	return found.orHealthy("%s, with mysqli, pcntl and posix", name)
}

// loseSite gives up the database too, unless there is another way to it than the site's word.
func (e *examination) loseSite(why string) {
	if e.noSite = why; e.DSN == "" {
		e.loseDatabase("without the site the database is unknown; give --dsn")
	}
}

func (e *examination) checkBoot(ctx context.Context) findings {
	php := daemon.OneProcess()
	php.MayBeInactive = true
	err := e.Boot(ctx, php)
	if err == nil && e.NetworkSite != nil {
		err = e.CheckIs(*e.NetworkSite)
	}
	if err != nil {
		e.loseSite("the site does not boot")
		return failure(err, "mend that, or check --path and --url")
	}
	found := healthy("WordPress %s boots, as %s", e.Info.WordPressVersion, e.Info.Home)
	if e.RunsAsRoot() {
		found.add(verdictWarning, "the site's PHP runs as root", "run the worker as the web server's user, or give --allow-root")
	}
	return found
}

func (e *examination) checkPlugin(ctx context.Context) (found findings) {
	switch version := e.Info.PluginVersion; {
	case e.Info.PluginInactive && e.NetworkSite != nil:
		e.noTables = pluginInactive
		found.add(verdictSkipped, pluginInactive, "")
	case e.lacksQueuety(ctx):
		e.noTables = noQueuety
		found.add(verdictSkipped, onlyHooks, "")
	case e.Info.PluginInactive:
		e.noTables = pluginInactive
		found.add(verdictWarning, "the Queuety plugin is installed but not active, so PHP jobs wait; events and actions run", "run `wp plugin activate queuety`")
	case version == "":
		found.add(verdictWarning, "the Queuety plugin is not installed, so PHP handlers are plain classes with handle(array) and config()",
			"install and activate Queuety, for job classes, workflows and schedules")
	case e.Info.Unsupported != "":
		found.add(verdictBroken, fmt.Sprintf("Queuety %s is not supported, because its rate limits cannot be read (%s)", version, e.Info.Unsupported),
			"upgrade queuety-worker, or install Queuety "+testedPlugin)
	case !strings.HasPrefix(version+".", testedPlugin+"."):
		found.add(verdictWarning, fmt.Sprintf("Queuety %s is active, but this worker is tested with %s", version, testedPlugin),
			"try your jobs on a copy of the site first, or install Queuety "+testedPlugin)
	}
	if e.Info.PluginVersion != "" && bridge.FindCompanion(e.Info) != bridge.CurrentCompanion && (e.DB != nil || e.OpenDatabase(ctx) == nil) {
		obstacle, err := e.CompanionObstacle(ctx, e.Info)
		if err != nil {
			obstacle = err.Error()
		} else if obstacle == "" {
			return found.orHealthy("Queuety %s is active; `work` will install its companion, if its user may write to %s", e.Info.PluginVersion, e.Info.MustUseDir)
		}
		found.add(verdictWarning, "Queuety "+e.Info.PluginVersion+" is active, but the site lacks this release's companion, "+
			"so a limit that a web request gives with ->rate_limit() may be ignored: "+obstacle,
			"run `companion install`, unless no code gives a limit as it dispatches")
	}
	return found.orHealthy("Queuety %s is active", e.Info.PluginVersion)
}

func (e *examination) checkObjectCache(context.Context) (found findings) {
	if e.Info.CacheUsesAPCu {
		found.add(verdictWarning, "the drop-in can keep its data in APCu, which is not shared with the web server; "+
			"if it does, the site serves stale copies of what jobs change", "use an object cache in Redis or Memcached, or none")
	}
	if !e.Info.HasObjectCache {
		return found.orHealthy("WordPress's own, which is emptied before each job")
	}
	if e.Info.KeepsCache {
		found.add(verdictWarning, "the drop-in cannot empty its memory, so every PHP job needs a new process",
			"update wp-content/object-cache.php to a release that supports flush_runtime")
	}
	return found.orHealthy("a drop-in, whose memory is emptied before each job")
}

func (e *examination) checkCron(context.Context) (found findings) {
	if !e.Info.CronFallback {
		return healthy("the plugin's fallback is off")
	}
	const (
		fallback = "the plugin's fallback runs one job from the queue default each minute"
		turnOff  = "put add_action('plugins_loaded', fn () => remove_all_actions('queuety_cron_process'), 20); in a must-use plugin"
	)
	goJobsOnDefault := slices.ContainsFunc(e.demand, func(d Demand) bool {
		_, inFleet := e.supply.GoHandlers[d.Handler]
		return rows.Fold(d.Queue) == "default" && (inFleet || slices.Contains(e.GoHandlers, d.Handler))
	})
	if goJobsOnDefault || (len(e.GoHandlers) > 0 && rows.HasQueue(e.Queues, "default")) {
		found.add(verdictWarning, fallback+", and fails those of Go handlers", "dispatch Go jobs to a queue of their own, or "+turnOff)
	}
	if e.server.Offset != 0 {
		found.add(verdictWarning, fallback+", and misreads delays on this database's clock", turnOff)
	}
	return found.orHealthy("%s, wherever WP-Cron runs; it obeys only the plugin's own rate limits", fallback)
}

// overdueAfter leaves room for a cron line that comes every five minutes.
const overdueAfter = 10 * time.Minute

func (e *examination) checkEvents(ctx context.Context) findings {
	// These stay due on a network's idle site, and what they would run has its own check.
	args := map[string]any{"seconds": overdueAfter.Seconds(), "except": []string{admin.PluginRunnerHook, actions.RunnerHook}}
	return e.checkScheduler(ctx, attempt.Cron, args, "WP-Cron", history.Event)
}

func (e *examination) checkActions(ctx context.Context) findings {
	return e.checkScheduler(ctx, attempt.Actions, map[string]any{"seconds": overdueAfter.Seconds()}, "Action Scheduler", history.Action)
}

func (e *examination) checkScheduler(ctx context.Context, scheduler string, args map[string]any, name string, kind history.Kind) findings {
	found, longestWait := e.checkRuns(ctx, kind)
	flag, fix := admin.FlagOf(kind), "run the worker with "+admin.FlagOf(kind)
	if longestWait != "" {
		fix = longestWait + "; `hook list` shows them all"
	}
	var overdue *int
	call := attempt.Call{Scheduler: scheduler, Method: "overdue", Args: args}
	switch err := hooks.Ask(ctx, e.Pool, call, &overdue); {
	case err != nil:
		found.add(verdictWarning, fmt.Sprintf("%s does not answer: %v", name, err), "mend that before you give the worker "+flag)
	case overdue == nil:
		return healthy("the site has no %s", name)
	case *overdue > 0:
		found.add(verdictWarning, fmt.Sprintf("%s of %s more than %.0f minutes overdue", words.Count(*overdue, string(kind), string(kind)+"s"),
			name+map[bool]string{true: " is", false: " are"}[*overdue == 1], overdueAfter.Minutes()), fix)
	}
	return found.orHealthy("no %s of %s is overdue, or has failed in the last day", kind, name)
}
