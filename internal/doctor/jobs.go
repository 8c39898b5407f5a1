package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// goHandlerSilence is a few times the minute in which a worker renews the record of its Go handlers.
const goHandlerSilence = 3 * time.Minute

func (e *examination) checkHandlers(ctx context.Context) (found findings) {
	var err error
	if e.demand, err = readDemand(ctx, e.DB); err == nil {
		e.supply, err = readSupply(ctx, e.DB)
	}
	if err != nil {
		e.noTables = "the pending jobs cannot be read"
		return failure(err, askTheServer)
	}
	pending := map[string]int64{}
	for _, demand := range e.demand {
		if !demand.OfWorkflow {
			pending[demand.Handler] += demand.Jobs
		}
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		subject := fmt.Sprintf("%s (%s)", name, describeDemand(pending[name]))
		silence, inFleet := e.supply.GoHandlers[name]
		switch {
		case slices.Contains(e.GoHandlers, name) || (inFleet && silence < goHandlerSilence && len(e.supply.Queues) > 0):
		case inFleet:
			found.add(verdictWarning, fmt.Sprintf("%s is kept for a Go worker that last reported %s ago", subject, silence),
				"start that worker, or give the name to PHP with `queuety-worker handler forget NAME`")
		case e.Pool == nil:
			unknown = append(unknown, name)
		default:
			handler, err := e.Pool.Describe(ctx, name)
			if err != nil {
				return append(found, failure(err, "mend that, and run doctor again")...)
			}
			if !handler.Found {
				found.add(verdictWarning, "nobody serves "+subject+": the site does not know it, or its config() fails, and no worker has it in Go",
					"load or register the handler on the site, or start the Go worker that has it, before its attempts are spent")
			} else if err := handler.Settings.RateLimit.Check(name); err != nil {
				found.add(verdictWarning, err.Error(), "mend rate_limit in its config(); its jobs wait until then")
			}
			for _, quota := range handler.Quotas {
				if quota.Malformed != "" {
					found.add(verdictWarning, name+": "+quota.Malformed, "mend quota in its config(); its jobs wait until then")
				}
			}
		}
	}
	if len(unknown) > 0 {
		found.add(verdictWarning, fmt.Sprintf("no worker has %.300q in Go, and PHP was not asked", unknown),
			"if they are PHP handlers, run doctor and a worker with --path; if not, start the Go worker that has them")
	}
	return found.abridged("mend those above, and run doctor again").orHealthy("each handler of a pending job or a schedule is served (%d in all)", len(pending))
}

func (e *examination) checkQueues(context.Context) (found findings) {
	worked := slices.Clone(e.Queues)
	for _, queues := range e.supply.Queues {
		worked = append(worked, strings.Split(queues, ",")...)
	}
	pending := map[string]int64{}
	for _, demand := range e.demand {
		if !rows.HasQueue(worked, demand.Queue) {
			pending[demand.Queue] += demand.Jobs
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(pending)) {
		found.add(verdictWarning, fmt.Sprintf("the queue %s (%s) is not in --queue, and no live queuety-worker works it", queue, describeDemand(pending[queue])),
			"add it to a worker's --queue, unless the plugin's own workers have it")
	}
	return found.abridged("`queuety-worker status` lists all queues").orHealthy("each queue with pending jobs is in --queue or has a worker (%s)", words.Count(len(e.supply.Queues), "is alive", "are alive"))
}

func describeDemand(jobs int64) string {
	if jobs == 0 {
		return "a schedule"
	}
	return words.Count(jobs, "pending job", "pending jobs")
}
