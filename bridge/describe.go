package bridge

import (
	"context"
	"encoding/json"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Describe implements attempt.Runner.
func (s *Site) Describe(ctx context.Context, name string) (attempt.Handler, error) {
	return s.DescribeSince(ctx, name, time.Now().Add(-longestLife))
}

// DescribeSince implements attempt.Site. A handler that breaks while it is described counts as not found:
// its job then fails with the cause when it is run.
func (s *Site) DescribeSince(ctx context.Context, name string, since time.Time) (handler attempt.Handler, err error) {
	// A second try tells a handler that kills its process from a process that happened to die.
	for range 2 {
		proc, err := s.acquire(ctx, s.purpose(name, borrowed, attempt.Backlog{Since: since}))
		if err != nil {
			return attempt.Handler{Name: name}, err
		}
		var death *deathError
		handler, death = proc.describe(ctx, name, s.siteTimeout())
		if s.release(proc); death == nil || death.interruption != nil {
			break
		}
	}
	return handler, ctx.Err()
}

func (p *process) describe(ctx context.Context, name string, limit time.Duration) (attempt.Handler, *deathError) {
	handler := attempt.Handler{Name: name, BootBegan: p.began, DescribedAt: time.Now(), Version: p.version}
	if p.sharing == kept {
		handler.BootBegan = handler.DescribedAt // its handler has asked for an old boot
	}
	rep, death := p.ask(ctx, limit, request{Op: "describe", Handler: name})
	if d := rep.Description; d != nil {
		said, _ := json.Marshal(d) // it was JSON
		handler.Found, handler.Settings, handler.Defaults, handler.Version = true, d.settings(), d.Defaults, p.version+string(said)
		handler.HasMiddleware, handler.HasFailedHook, handler.IgnoresOutages = d.HasMiddleware, d.HasFailedHook, d.IgnoreOutages
		handler.Isolate, handler.Quotas = d.Isolate, policy.ReadQuotas(d.Quota)
	}
	p.described, p.done = handler, p.done || rep.Failure != nil
	return handler, death
}

// confirm holds the description under which a job was claimed against this process's, which is newer than the job.
// It returns the result of a job that is not to run as it was claimed.
func (p *process) confirm(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) *attempt.Result {
	if job.Handler.IsCurrent(job.Since) {
		return nil
	}
	var death *deathError
	if p.described.Name != job.Handler.Name || !p.described.IsCurrent(job.Since) {
		_, death = p.describe(ctx, job.Handler.Name, job.Settings.Timeout)
	}
	if p.described.Version != job.Handler.Version {
		return &attempt.Result{Verdict: attempt.NotStarted, Described: new(p.described)}
	}
	if result, failed := failureOf(reply{}, death, job.Settings.Timeout); failed {
		start(policy.Settings{})
		return &result
	}
	return nil
}
