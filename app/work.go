package app

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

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
		flags:  slices.Concat(workFlags(), []cli.Flag{textFlag("retain", "delete completed jobs and log rows older than `DAYS`, or a time such as 12h (default: keep all)")}, listenFlags(), alertFlags()),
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
	removeLink := out.handOverLink(w.Server)
	defer removeLink()

	w.Abort, w.Cut, w.Reloads, w.DroppedLines = signals.abort, signals.cut, signals.hangUps, droppedLines
	w.Progress = func(store *queue.Store) func(int, *rows.Entry) { return out.trackProgress(ctx, store) }
	if mode != queue.Flush {
		w.Started = func() { out.say("Starting worker on queue: %s%s", strings.Join(w.Queues, ","), describeScope(w)) }
	}
	summary, err := daemon.Run(ctx, w)
	if out.showProgress(""); summary == nil {
		return err
	}
	return cmp.Or(err, out.sumUp(summary, mode == queue.Flush, w.Schedulers))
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
func (c *console) sumUp(summary *daemon.Summary, isFlush bool, schedulers daemon.Schedulers) error {
	flushed, hasFailedRuns := describeFlushed(summary, schedulers)
	switch {
	case !isFlush:
		c.succeed("Worker stopped.")
	case len(summary.Failed) > 0:
	case hasFailedRuns:
		c.say("Warning: Flushed %s. `hook log --failed` says why.", flushed)
	default:
		c.succeed("Flushed %s.", flushed)
	}
	for _, address := range slices.Sorted(maps.Keys(summary.Waiting)) {
		for _, waiting := range summary.Waiting[address] {
			c.sayOf(address, describeWaiting(waiting))
		}
	}
	for _, scope := range slices.SortedFunc(maps.Keys(summary.WaitingHooks), func(a, b daemon.HookScope) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(b.Kind, a.Kind))
	}) {
		for _, waiting := range summary.WaitingHooks[scope] {
			subject := fmt.Sprintf("%d %ss of %s wait", waiting.Count, scope.Kind, waiting.Hook)
			if waiting.Count == 1 {
				subject = fmt.Sprintf("1 %s of %s waits", scope.Kind, waiting.Hook)
			}
			c.sayOf(scope.Address, subject+" for "+cmp.Or(waiting.For, "the next run")+".")
		}
	}
	if failed := summary.Failed; len(failed) > 0 {
		return fmt.Errorf("flushed %s, but %s; the log says why: %.400s",
			flushed, words.Count(len(failed), "site could not be served", "sites could not be served"), strings.Join(failed, ", "))
	}
	return nil
}

// sayOf names the site, if it is one of a network.
func (c *console) sayOf(address, line string) {
	if address != "" {
		line = address + ": " + line
	}
	c.say("%s", line)
}

func describeFlushed(summary *daemon.Summary, schedulers daemon.Schedulers) (flushed string, hasFailedRuns bool) {
	flushed = fmt.Sprintf("%d jobs", summary.Attempts)
	for _, kind := range schedulers.Kinds() {
		totals := summary.Runs[kind]
		if flushed += ", " + words.Count(totals.Succeeded+totals.Failed, string(kind), string(kind)+"s"); totals.Failed > 0 {
			flushed, hasFailedRuns = fmt.Sprintf("%s (%d failed)", flushed, totals.Failed), true
		}
	}
	return flushed, hasFailedRuns
}

func describeWaiting(waiting queue.Waiting) string {
	line := fmt.Sprintf("%d jobs of %s wait for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	if waiting.Jobs == 1 {
		line = fmt.Sprintf("1 job of %s waits for %s", waiting.Handler, waiting.Reason)
	} else if waiting.ByKey {
		line = fmt.Sprintf("%d jobs of %s wait, the oldest for %s", waiting.Jobs, waiting.Handler, waiting.Reason)
	}
	if waiting.For > 0 {
		line += "; a place frees in " + words.Duration(time.Duration(policy.WholeSeconds(waiting.For))*time.Second)
	}
	return line + "."
}
