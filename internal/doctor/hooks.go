package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

const (
	noQueuety = "the site has no Queuety"
	onlyHooks = noQueuety + ", so a worker needs --cron or --action-scheduler, and runs only its events and actions"
)

// lacksQueuety connects, if that is yet to be done. A failure is left to the check of the database.
func (e *examination) lacksQueuety(ctx context.Context) bool {
	if !e.HasWordPress || e.Info.PluginVersion != "" || (e.DB == nil && e.OpenDatabase(ctx) != nil) {
		return false
	}
	return schema.LacksQueuety(ctx, e.DB)
}

// mostNamed is how many hooks a finding names.
const mostNamed = 3

// checkRuns warns of failures and pauses. It also returns what the hook that is longest overdue waits for, if that is known.
func (e *examination) checkRuns(ctx context.Context, kind history.Kind) (found findings, longestWait string) {
	if e.noDatabase != "" {
		return nil, ""
	}
	var err error
	if e.hooks == nil {
		e.hooks, err = e.ExplainHooks(ctx)
	}
	var inScheduler int64
	if kind == history.Action && err == nil {
		inScheduler, err = admin.CountFailedActions(ctx, e.DB)
	}
	if err != nil {
		found.add(verdictWarning, fmt.Sprintf("the %ss cannot be counted: %v", kind, err), askTheServer)
		return found, ""
	}
	if kind == history.Event && e.hooks.Problem != "" {
		found.add(verdictWarning, e.hooks.Problem, "restore the option from a backup, or delete it and activate each plugin again")
	}

	var failing, paused []string
	longest := overdueAfter
	for _, h := range e.hooks.All {
		if h.Kind != kind {
			continue
		}
		if h.Failures > 0 {
			failing = append(failing, h.Name)
		}
		if h.PausedBy() != "" {
			paused = append(paused, h.Name)
		}
		if wait, isKnown := h.Wait(e.hooks.Now); isKnown && wait > longest && len(h.Waits) > 0 {
			if longest, longestWait = wait, ""; h.Waits[0].Reason != "no_worker" {
				longestWait = h.Name + " waits for " + h.Waits[0].Subject
			}
		}
	}
	noun := string(kind)
	if failures := e.hooks.Total(kind).Failures; failures > 0 {
		found.add(verdictWarning, fmt.Sprintf("%s failed in the last day, of %s", words.Count(failures, noun, noun+"s"), someOf(failing)),
			"see why with `queuety-worker hook log --failed`, and run one again with `hook retry RUN`")
	} else if inScheduler > 0 {
		found.add(verdictWarning, words.Count(inScheduler, noun, noun+"s")+" failed in the last day, under another runner",
			"see why in WordPress, under Tools, Scheduled Actions")
	}
	if len(paused) > 0 {
		found.add(verdictWarning, fmt.Sprintf("the %ss of %s are paused", kind, someOf(paused)), "end that with `hook resume HOOK`, once it has served its purpose")
	}
	return found, longestWait
}

func someOf(names []string) string {
	if more := len(names) - mostNamed; more > 0 {
		return strings.Join(names[:mostNamed], ", ") + " and " + words.Count(more, "other hook", "other hooks")
	}
	return strings.Join(names, ", ")
}
