package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/options"
	"github.com/queuety-worker/queuety-worker/limiter"
	"github.com/queuety-worker/queuety-worker/worker"
)

func (p *program) workCommand() *cli.Command {
	return command{
		name: "work", usage: "run jobs until stopped", example: "work --path=/var/www/site --queue=critical,default --workers=8",
		flags:  slices.Concat(workFlags(), []cli.Flag{retentionFlag()}, listenFlags()),
		action: func(c *cli.Context) error { return p.work(c, options.Forever) },
	}.build()
}

func (p *program) flushCommand() *cli.Command {
	return command{
		name: "flush", usage: "run jobs until none can run now", example: "flush --queue=mail",
		flags: workFlags(), action: func(c *cli.Context) error { return p.work(c, options.Flush) },
	}.build()
}

func (p *program) work(c *cli.Context, mode options.Mode) error {
	settings, err := parseWorkSettings(c, mode)
	if err != nil {
		return err
	}
	signals := watchSignals(c.Context, settings.drainTime)
	defer signals.release()
	ctx := signals.ctx
	signals.watchers.Go(func() { reapOrphans(ctx) })

	server, err := listen(ctx, c)
	if err != nil {
		return err
	}
	if server != nil {
		defer server.Close()
	}
	settings.php.Abort = signals.abort
	conn, err := connect(ctx, c, settings.php)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.close()
	if err := p.prepareToWork(ctx, c, conn, settings.queues); err != nil {
		return unlessStopped(ctx, err)
	}

	signals.onHangUp(func() {
		if conn.pool != nil {
			conn.log.Info("reloading PHP")
			conn.pool.Reload()
		}
	})
	opts := p.workerOptions(conn)
	opts.Mode, opts.Slots, opts.Abort = settings.mode, settings.slots, signals.abort
	if server != nil {
		if opts.Observer, err = conn.publish(ctx, server, settings.queues); err != nil {
			return unlessStopped(ctx, err)
		}
		defer server.Close() // before the connection that its pages use
	}
	return conn.runWorker(ctx, opts, settings, c.Command.Name == "flush")
}

func (p *program) prepareToWork(ctx context.Context, c *cli.Context, conn *connection, queues []string) error {
	if conn.info.Unsupported != "" {
		return fmt.Errorf("the plugin's release %s is not supported, because its rate limits cannot be read (%s); upgrade queuety-worker",
			conn.info.PluginVersion, conn.info.Unsupported)
	}
	if err := conn.openStore(ctx, queues); err != nil {
		return err
	}
	if err := conn.store.CheckGrants(ctx); err != nil {
		return err
	}
	return p.giveNotices(ctx, c, conn, queues)
}

func (conn *connection) runWorker(ctx context.Context, opts options.Worker, settings workSettings, isFlush bool) error {
	if !isFlush {
		suffix := map[bool]string{true: " (once)"}[opts.Mode == options.Once]
		opts.Started = func() { conn.say("Starting worker on queue: %s%s", strings.Join(settings.queues, ","), suffix) }
	}
	clearProgress := func() {}
	if opts.Mode == options.Flush {
		opts.Progress, clearProgress = showProgress(ctx, conn)
	}
	defer context.AfterFunc(ctx, func() {
		conn.log.Info("stopping once the running jobs are done; a second signal stops them now", "at_most", settings.drainTime)
	})()
	retaining, stopRetaining := context.WithCancel(ctx)
	var retention sync.WaitGroup
	retention.Go(func() { conn.retain(retaining, settings.retention) })

	summary, err := worker.Run(limiter.NewContext(ctx, conn.limiter), conn.store, opts)
	stopRetaining()
	retention.Wait()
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
