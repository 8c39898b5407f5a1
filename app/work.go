package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/process"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func (p *program) workCommand() *cli.Command {
	return command{
		name: "work", usage: "run jobs until stopped", example: "work --path=/var/www/site --queue=critical,default --workers=8",
		flags:  slices.Concat(workFlags(), []cli.Flag{textFlag("retain", "delete completed jobs and log rows older than `DAYS`, or a time such as 12h (default: keep all)")}, listenFlags()),
		action: func(c *cli.Context) error { return work(c, queue.Forever) },
	}.build()
}

func (p *program) flushCommand() *cli.Command {
	return command{
		name: "flush", usage: "run jobs until none can run now", example: "flush --queue=mail",
		flags: workFlags(), action: func(c *cli.Context) error { return work(c, queue.Flush) },
	}.build()
}

func work(c *cli.Context, mode queue.Mode) error {
	out, w, err := parseWork(c, mode)
	if err != nil {
		return err
	}
	signals := watchSignals(c.Context, w.DrainTime, text(c, "shutdown-timeout") != "")
	defer signals.release()
	ctx := signals.ctx
	signals.watchers.Go(func() { process.ReapOrphans(ctx) })
	if w.Server, err = listen(ctx, c, out); err != nil {
		return err
	}

	w.Abort, w.Cut, w.Reloads, w.DroppedLines = signals.abort, signals.cut, signals.hangUps, droppedLines
	w.Progress = func(store *queue.Store) func(int, *rows.Entry) { return out.trackProgress(ctx, store) }
	if mode != queue.Flush {
		w.Started = func() { out.say("Starting worker on queue: %s%s", strings.Join(w.Queues, ","), describeScope(w)) }
	}
	summary, err := daemon.Run(ctx, w)
	if out.showProgress(""); summary == nil {
		return err
	}
	return cmp.Or(err, out.sumUp(summary, mode == queue.Flush))
}

func describeScope(w daemon.Work) string {
	switch {
	case w.Network:
		return " (all sites of the network)"
	case w.Mode == queue.Once:
		return " (once)"
	}
	return ""
}

// sumUp fails a flush that could not drain every site.
func (c *console) sumUp(summary *daemon.Summary, isFlush bool) error {
	if !isFlush {
		c.succeed("Worker stopped.")
	} else if len(summary.Failed) == 0 {
		c.succeed("Flushed %d jobs.", summary.Attempts)
	}
	for _, address := range slices.Sorted(maps.Keys(summary.Waiting)) {
		for _, waiting := range summary.Waiting[address] {
			if address == "" {
				c.say("%s", describeWaiting(waiting))
			} else {
				c.say("%s: %s", address, describeWaiting(waiting))
			}
		}
	}
	if failed := summary.Failed; len(failed) > 0 {
		return fmt.Errorf("flushed %d jobs, but %s; the log says why: %.400s",
			summary.Attempts, words.Count(len(failed), "site could not be served", "sites could not be served"), strings.Join(failed, ", "))
	}
	return nil
}

func describeWaiting(waiting queue.Waiting) string {
	line := fmt.Sprintf("%d jobs of %s wait for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	if waiting.Jobs == 1 {
		line = fmt.Sprintf("1 job of %s waits for %s", waiting.Handler, waiting.Reason)
	} else if waiting.ByKey {
		line = fmt.Sprintf("%d jobs of %s wait, the oldest for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	}
	if waiting.For > 0 {
		line += fmt.Sprintf("; a place frees in %d s", policy.WholeSeconds(waiting.For))
	}
	return line + "."
}
