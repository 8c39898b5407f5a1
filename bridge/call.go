package bridge

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Call has the site work WP-Cron or Action Scheduler, within the time of a job, and decodes what it returns into answer.
// Unlike a job, a call that a deploy has broken is not excused: neither scheduler runs anything twice.
func (p *Pool) Call(ctx context.Context, call attempt.Call, answer any) attempt.Result {
	want := purpose{handler: call.Scheduler + ":" + call.Hook}
	switch {
	case call.Polls:
		want.sharing = kept
	case call.Hook == "":
	case call.Scheduler == attempt.Cron:
		want.sharing, want.doingCron = p.sharingOf(nil), true
	case p.opts.Isolate:
		want.sharing = isolated
	default:
		want.sharing = inBatch
	}
	args, _ := json.Marshal(call.Args) // they are plain data
	rep, death, err := p.perform(ctx, want, request{Op: call.Scheduler, Method: call.Method, payload: args})
	if err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	}
	if result, failed := failureOf(rep, death, p.siteTimeout()); failed {
		return result
	}
	if err := json.Unmarshal(rep.Answer, answer); err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: fmt.Errorf("%w: %w", errProtocol, err)}
	}
	return attempt.Result{Verdict: attempt.Succeeded}
}
