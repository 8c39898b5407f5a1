package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/actions"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/daemon"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

// overdueAfter leaves room for a cron line that comes every five minutes.
const overdueAfter = 10 * time.Minute

func (e *examination) checkEvents(ctx context.Context) findings {
	// These stay due on a network's idle site, and what they would run has its own check.
	args := map[string]any{"seconds": overdueAfter.Seconds(), "except": []string{daemon.PluginRunnerHook, actions.RunnerHook}}
	return e.checkOverdue(ctx, attempt.Cron, args, "WP-Cron", "event", "--cron")
}

func (e *examination) checkActions(ctx context.Context) findings {
	return e.checkOverdue(ctx, attempt.Actions, map[string]any{"seconds": overdueAfter.Seconds()}, "Action Scheduler", "action", "--action-scheduler")
}

func (e *examination) checkOverdue(ctx context.Context, scheduler string, args map[string]any, name, kind, flag string) (found findings) {
	var overdue *int
	call := attempt.Call{Scheduler: scheduler, Method: "overdue", Args: args}
	switch err := hooks.Ask(ctx, e.Pool, call, &overdue); {
	case err != nil:
		found.add(verdictWarning, fmt.Sprintf("%s does not answer: %v", name, err), "mend that before you give the worker "+flag)
	case overdue == nil:
		return healthy("the site has no %s", name)
	case *overdue > 0:
		found.add(verdictWarning, fmt.Sprintf("%s of %s more than %.0f minutes overdue", words.Count(*overdue, kind, kind+"s"),
			name+map[bool]string{true: " is", false: " are"}[*overdue == 1], overdueAfter.Minutes()), "run the worker with "+flag)
	}
	return found.orHealthy("no %s of %s is overdue", kind, name)
}
