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

	"github.com/queuety-worker/queuety-worker/internal/monitor"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/worker"
)

func (p *program) workCommand() *cli.Command {
	return command{
		name: "work", usage: "run jobs until stopped", example: "work --path=/var/www/site --queue=critical,default --workers=8",
		flags:  slices.Concat(workFlags(), []cli.Flag{retentionFlag()}, listenFlags()),
		action: func(c *cli.Context) error { return p.work(c, queue.Forever) },
	}.build()
}

func (p *program) flushCommand() *cli.Command {
	return command{
		name: "flush", usage: "run jobs until none can run now", example: "flush --queue=mail",
		flags: workFlags(), action: func(c *cli.Context) error { return p.work(c, queue.Flush) },
	}.build()
}

func (p *program) work(c *cli.Context, mode queue.Mode) error {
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
	if c.Bool("network") {
		return unlessStopped(ctx, p.workNetwork(c, settings, signals, server))
	}
	conn, err := connect(ctx, c, settings.php)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer conn.close()
	if err := conn.prepareToWork(ctx, settings.queues); err != nil {
		return unlessStopped(ctx, err)
	}
	if err := p.giveNotices(ctx, c, conn, settings.queues); err != nil {
		return unlessStopped(ctx, err)
	}

	rationing := conn.newRationing(settings.slots)
	mostSlots, err := rationing.start(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	if len(p.goHandlers) == 0 {
		settings.slots = mostSlots // Go handlers need no connection, and would keep theirs
	}

	signals.onHangUp(func() {
		if conn.pool != nil {
			conn.log.Info("reloading PHP")
			conn.pool.Reload()
		}
	})
	var metrics *monitor.Metrics
	if server != nil {
		if metrics, err = conn.publish(ctx, server, settings.queues); err != nil {
			return unlessStopped(ctx, err)
		}
		defer server.Close() // before the connection that its pages use
	}
	return p.runWorker(signals, rationing, settings, metrics, c.Command.Name == "flush")
}

func (conn *connection) prepareToWork(ctx context.Context, queues []string) error {
	if conn.info.Unsupported != "" {
		return fmt.Errorf("the plugin's release %s is not supported, because its rate limits cannot be read (%s); upgrade queuety-worker",
			conn.info.PluginVersion, conn.info.Unsupported)
	}
	if err := conn.openStore(ctx, queues); err != nil {
		return err
	}
	return conn.store.CheckGrants(ctx)
}

// runWorker takes nil for the metrics of a worker that is not monitored.
func (p *program) runWorker(signals *signals, rationing *rationing, settings workSettings, metrics *monitor.Metrics, isFlush bool) error {
	ctx, conn := signals.ctx, rationing.conn
	config := p.queueConfig(conn)
	config.Mode, config.Slots, config.PHPSlots = settings.mode, settings.slots, &rationing.phpSlots
	config.SharesWorker = settings.schedulers != schedulers{}
	if !isFlush {
		suffix := map[bool]string{true: " (once)"}[config.Mode == queue.Once]
		config.Started = func() { conn.say("Starting worker on queue: %s%s", strings.Join(settings.queues, ","), suffix) }
	}
	clearProgress := func() {}
	if metrics != nil {
		config.Ended = metrics.Ended
	} else if config.Mode == queue.Flush {
		config.Ended, clearProgress = showProgress(ctx, conn)
	}
	source := queue.New(config)
	engine := worker.New(settings.slots, append(conn.schedulerSources(settings, metrics), source)...)
	if metrics != nil {
		metrics.Watch(func() monitor.Vitals {
			busy, slots := engine.Slots()
			return monitor.Vitals{Vitals: source.Vitals(), Slots: slots, BusySlots: busy}
		})
	}
	err := runEngine(ctx, engine, signals, rationing, settings)
	clearProgress()
	if err = unlessStopped(ctx, err); err != nil {
		return err
	}
	return unlessStopped(ctx, conn.sumUp(ctx, source, isFlush))
}

// runEngine runs a worker with its helpers. On a network, each site does its own retention.
func runEngine(ctx context.Context, engine *worker.Worker, signals *signals, rationing *rationing, settings workSettings) error {
	conn := rationing.conn
	defer context.AfterFunc(ctx, func() {
		conn.log.Info("stopping once the running jobs are done; a second signal stops them now", "at_most", settings.drainTime)
	})()
	var helpers sync.WaitGroup
	defer helpers.Wait()
	working, stopHelpers := context.WithCancel(ctx)
	defer stopHelpers()
	if conn.store != nil {
		helpers.Go(func() { conn.retain(working, settings.retention) })
	}
	helpers.Go(func() { rationing.follow(working) })
	return engine.Run(ctx, signals.abort)
}

func (conn *connection) sumUp(ctx context.Context, source *queue.Source, isFlush bool) error {
	attempts, _ := source.Totals()
	if isFlush {
		conn.succeed("Flushed %d jobs.", attempts)
	} else {
		conn.succeed("Worker stopped.")
	}
	if source.Mode == queue.Forever || (source.Mode == queue.Once && attempts > 0) {
		return nil
	}
	left, err := source.Waiting(ctx)
	for _, waiting := range left {
		conn.say("%s", describeWaiting(waiting))
	}
	return err
}

// unlessStopped drops the error of a start-up that a signal cut short.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func describeWaiting(waiting queue.Waiting) string {
	line := fmt.Sprintf("%d jobs of %s wait for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	if waiting.Jobs == 1 {
		line = fmt.Sprintf("1 job of %s waits for %s", waiting.Handler, waiting.Reason)
	} else if waiting.ByKey {
		line = fmt.Sprintf("%d jobs of %s wait, the oldest for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	}
	if waiting.For > 0 {
		line += fmt.Sprintf("; a place frees in %d s", (waiting.For+time.Second-1)/time.Second)
	}
	return line + "."
}
