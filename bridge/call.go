package bridge

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// Call has the site work WP-Cron or Action Scheduler, within the time of a job, and decodes what it returns into answer.
func (s *Site) Call(ctx context.Context, call attempt.Call, answer any) attempt.Result {
	want := s.purpose("", borrowed, call.Backlog)
	switch {
	case call.Polls:
		want.handler, want.sharing = call.Scheduler, kept
	case call.Hook != "":
		want.handler, want.sharing, want.awaitsRest = call.Scheduler+":"+call.Hook, s.sharingOf(nil), true
	}
	want.forCron = true
	args, _ := json.Marshal(call.Args) // they are plain data
	rep, death, err := s.perform(ctx, want, request{Op: call.Scheduler, Method: call.Method, payload: args})
	if err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	}
	if result, failed := failureOf(rep, death, s.siteTimeout()); failed {
		return result
	}
	if err := json.Unmarshal(rep.Answer, answer); err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: fmt.Errorf("%w: %w", errProtocol, err)}
	}
	return attempt.Result{Verdict: attempt.Succeeded}
}
