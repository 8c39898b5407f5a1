package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/worker"
)

const (
	mostWorkers = 100_000
	// spareProcesses may be started beyond --workers, so that schedules, deadlines and descriptions never wait for a job.
	spareProcesses = 3
)

func workFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("queue", "the `QUEUES` to work, separated by commas, most important first (default: default)"),
		textFlag("workers", "run `N` jobs at once; with 1 they run in exactly the plugin's order (default: 4)"),
		textFlag("max-workers", "like --workers=`N`, but PHP processes come and go with demand"),
		textFlag("min-workers", "with --max-workers, keep `N` PHP processes when idle (default: 1)"),
		textFlag("shutdown-timeout", "the `TIME` that running jobs get after SIGTERM, before they are stopped and handed back (default: 25s)"),
		textFlag("max-process-age", "the `TIME` after which a PHP process is replaced (default: 10m)"),
		switchFlag("no-fork", "boot the site in each PHP process, instead of forking them from one"),
		switchFlag("once", "run one job, if any can run now, and exit"),
	}
}

func (p *program) workCommand() *cli.Command {
	return command{
		name: "work", usage: "run jobs until stopped", example: "work --path=/var/www/site --queue=critical,default --workers=8",
		flags: append(workFlags(), listenFlags()...), action: func(c *cli.Context) error { return p.work(c, options.Forever) },
	}.build()
}

func (p *program) flushCommand() *cli.Command {
	return command{
		name: "flush", usage: "run jobs until none can run now", example: "flush --queue=mail",
		flags: workFlags(), action: func(c *cli.Context) error { return p.work(c, options.Flush) },
	}.build()
}

func (p *program) work(c *cli.Context, mode options.Mode) error {
	least, slots, err := parseWorkers(c)
	if err != nil {
		return err
	}
	if c.Bool("once") {
		mode = options.Once
	}
	drainTime, badDrain := parseDuration("--shutdown-timeout", cmp.Or(text(c, "shutdown-timeout"), "25s"))
	maxAge, badAge := parseDuration("--max-process-age", cmp.Or(text(c, "max-process-age"), defaultProcessAge.String()))
	if err := cmp.Or(badDrain, badAge); err != nil {
		return err
	}
	if maxAge < time.Second {
		return errors.New("--max-process-age must be at least a second")
	}
	signals := watchSignals(c.Context, drainTime)
	defer signals.release()
	ctx := signals.ctx
	signals.watchers.Go(func() { reapOrphans(ctx) })

	php := options.Bridge{Most: slots + spareProcesses, Fork: !c.Bool("no-fork") && mode != options.Once, MaxAge: maxAge, Abort: signals.abort}
	if mode == options.Forever {
		php.Least = least
	}
	names := queues(c)
	if len(names) == 0 {
		names = []string{"default"}
	}

	server, err := listen(ctx, c)
	if err != nil {
		return err
	}
	if server != nil {
		defer server.Close()
	}
	conn, err := connect(ctx, c, php)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.close()
	if conn.info.Unsupported != "" {
		return fmt.Errorf("the plugin's release %s is not supported, because its rate limits cannot be read (%s); upgrade queuety-worker",
			conn.info.PluginVersion, conn.info.Unsupported)
	}
	if err := conn.openStore(ctx, names); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := conn.store.CheckGrants(ctx); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := p.giveNotices(ctx, c, conn, names); err != nil {
		return unlessStopped(ctx, err)
	}

	signals.onHangUp(func() {
		if conn.pool != nil {
			conn.log.Info("reloading PHP")
			conn.pool.Reload()
		}
	})

	opts := p.workerOptions(conn)
	opts.Mode, opts.Slots, opts.Abort = mode, slots, signals.abort
	if server != nil {
		if opts.Observer, err = conn.publish(ctx, server, names); err != nil {
			return unlessStopped(ctx, err)
		}
		defer server.Close() // before the connection that its pages use
	}
	isFlush := c.Command.Name == "flush"
	if !isFlush {
		conn.say("Starting worker on queue: %s%s", strings.Join(names, ","), map[bool]string{true: " (once)"}[mode == options.Once])
	}
	clearProgress := func() {}
	if mode == options.Flush {
		opts.Progress, clearProgress = showProgress(ctx, conn)
	}
	defer context.AfterFunc(ctx, func() {
		conn.log.Info("stopping once the running jobs are done; a second signal stops them now", "at_most", drainTime)
	})()

	summary, err := worker.Run(limiter.NewContext(ctx, conn.limiter), conn.store, opts)
	clearProgress()
	if err = unlessStopped(ctx, err); err != nil {
		return err
	}
	if isFlush {
		conn.succeed("Flushed %d jobs.", summary.Attempts)
	} else {
		conn.succeed("Worker stopped.")
	}
	for _, waiting := range summary.Waiting {
		conn.say("%s", describeWaiting(waiting))
	}
	return nil
}

// unlessStopped drops the error of a start-up that a signal cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// parseWorkers returns how many PHP processes are kept when idle, and how many jobs run at once.
func parseWorkers(c *cli.Context) (least, most int, err error) {
	fixed, lower, upper := text(c, "workers"), text(c, "min-workers"), text(c, "max-workers")
	switch {
	case lower == "" && upper == "":
		most, err = parseCount("--workers", cmp.Or(fixed, "4"), 1, mostWorkers)
		return most, most, err
	case fixed != "":
		return 0, 0, errors.New("give either --workers, or --min-workers and --max-workers")
	case upper == "":
		return 0, 0, errors.New("--min-workers needs --max-workers")
	}
	if most, err = parseCount("--max-workers", upper, 1, mostWorkers); err != nil {
		return 0, 0, err
	}
	least, err = parseCount("--min-workers", cmp.Or(lower, "1"), 1, most)
	return least, most, err
}

func describeWaiting(waiting options.Waiting) string {
	line := fmt.Sprintf("%d jobs of %s wait for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	if waiting.Jobs == 1 {
		line = fmt.Sprintf("1 job of %s waits for %s", waiting.Handler, waiting.Reason)
	}
	if waiting.For > 0 {
		line += fmt.Sprintf("; a place frees in %d s", (waiting.For+time.Second-1)/time.Second)
	}
	return line + "."
}
