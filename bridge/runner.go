package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// engineGrace lets the plugin's own alarm end an engine job first, since the plugin then also tells the workflow.
const engineGrace = 2 * time.Second

// Describe implements attempt.Runner. A handler that breaks while it is described counts as not found:
// its job then fails with the cause when it is run.
func (p *Pool) Describe(ctx context.Context, name string) (attempt.Handler, error) {
	handler := attempt.Handler{Name: name}
	// A second try tells a handler that kills its process from a process that happened to die.
	for range 2 {
		rep, death, err := p.ask(ctx, purpose{handler: name}, request{Op: "describe", Handler: name})
		if err != nil {
			return handler, err
		}
		if d := rep.Description; d != nil {
			handler.Found, handler.Settings, handler.Defaults = true, d.settings(), d.Defaults
			handler.HasMiddleware, handler.HasFailedHook = d.HasMiddleware, d.HasFailedHook
			handler.Isolate, handler.BootBegan, handler.Quotas = d.Isolate, rep.bootBegan, policy.ReadQuotas(d.Quota)
		}
		if handler.Found || (death == nil && rep.Failure == nil) || (death != nil && death.interruption != nil) {
			break
		}
	}
	return handler, ctx.Err()
}

// Run implements attempt.Runner.
func (p *Pool) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	engine := job.BelongsToEngine()
	if engine && p.info.PluginVersion == "" {
		return attempt.Result{Verdict: attempt.Hopeless, Failure: attempt.Failure{
			Class: "RuntimeException", Message: "Workflows and state machines need the Queuety plugin, which this site does not have.",
		}}
	}
	req := request{
		Op: "run", Job: job.ID, Token: job.Token, Handler: job.Handler.Name, payload: job.Payload, Engine: engine,
		Declare: !engine && job.Handler.HasMiddleware,
		Hold:    !engine && job.IsLast() && (job.Handler.HasFailedHook || job.ChainCatch),
	}
	var beforeSending func()
	if job.Crashes > 0 && !req.Declare {
		beforeSending = func() { start(policy.Settings{}) }
	}
	want := purpose{handler: job.Handler.Name, sharing: p.sharingOf(job.Handler.Isolate), needsPlugin: engine}
	if engine && job.WorkflowID == nil {
		want.handler = "" // the actions of all state machines go by one name
	}
	proc, err := p.deliver(ctx, want, req, beforeSending)
	if err != nil && ctx.Err() != nil {
		return attempt.Result{Verdict: attempt.NotStarted}
	} else if err != nil {
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	}

	result, last := p.converse(ctx, proc, job, req.Declare, start)
	p.countJob(proc, result.Verdict == attempt.Failed || last.Caught)
	p.excuse(job, proc, &result)
	if !last.Held {
		p.release(proc)
		if want.sharing == isolated && result.Verdict != attempt.Failed {
			<-proc.exited // so that what waits for the job finds its deferred work done
		}
		return result
	}
	result.Release = func(ctx context.Context, buried bool) error {
		defer p.release(proc)
		rep, death := proc.ask(ctx, p.siteTimeout(), request{Op: "release", Buried: buried})
		return p.judgeCallback(ctx, job.ID, rep, death)
	}
	return result
}

// deliver gives a request to a process. One that turns out to be dead has not seen it, so the next is tried.
func (p *Pool) deliver(ctx context.Context, want purpose, req request, beforeSending func()) (*process, error) {
	for tries := 0; ; tries++ {
		proc, err := p.acquireAtRest(ctx, want)
		if err != nil {
			return nil, err
		}
		if beforeSending != nil {
			beforeSending()
		}
		if err = proc.send(req); err == nil {
			return proc, nil
		}
		p.release(proc)
		if tries > p.launcher.opts.Most { // the pool's own changes under its lock
			return nil, fmt.Errorf("no PHP process takes the job: %w", err)
		}
	}
}

// converse sees a delivered job to its end, and also returns the last reply.
func (p *Pool) converse(
	ctx context.Context, proc *process, job *attempt.Job, declares bool, start func(policy.Settings) bool,
) (attempt.Result, reply) {
	timeout := job.Settings.Timeout
	receive := func() (reply, *deathError) {
		ctx, cancel := p.jobDeadline(context.WithValue(ctx, holdKey{}, job.Hold), job, timeout)
		defer cancel()
		return proc.receive(ctx)
	}

	if !declares {
		start(policy.Settings{}) // with nothing declared there is no reason to refuse
	}
	rep, death := receive()
	if declares && rep.Declared == nil {
		start(policy.Settings{}) // the job failed while it was being built
	} else if declares {
		declared := rep.Declared.settings()
		timeout = cmp.Or(declared.Timeout, timeout)
		proceed := start(declared)
		_ = proc.send(request{Proceed: proceed}) // if the process is gone, receive says why
		if rep, death = receive(); !proceed {
			return attempt.Result{Verdict: attempt.NotStarted}, rep
		}
	}

	if result, failed := failureOf(rep, death, timeout); failed {
		return result, rep
	} else if job.BelongsToEngine() {
		return attempt.Result{Verdict: attempt.SettledByEngine}, rep
	}
	return attempt.Result{Verdict: attempt.Succeeded, Note: rep.Note, MemoryKB: rep.MemoryKB}, rep
}

// failureOf returns the result of work that threw, died or ran past its timeout, if it did.
func failureOf(rep reply, death *deathError, timeout time.Duration) (result attempt.Result, failed bool) {
	switch {
	case death != nil && errors.As(death.interruption, new(timeoutError)):
		return attempt.TimedOut(timeout), true
	case death != nil:
		return attempt.Result{Verdict: attempt.Failed, Failure: death.Failure}, true
	case rep.Failure != nil:
		return attempt.Result{Verdict: attempt.Failed, Failure: *rep.Failure}, true
	}
	return result, false
}

// jobDeadline ends a context when a job's time is up. An engine job whose outcome has been written by then
// is running its compensations, and gets more time for those.
func (p *Pool) jobDeadline(ctx context.Context, job *attempt.Job, timeout time.Duration) (context.Context, context.CancelFunc) {
	if job.EngineHasSettled == nil || timeout <= 0 {
		return withLimit(ctx, timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout+engineGrace, func() {
		if job.EngineHasSettled(ctx) {
			more, stop := withLimit(ctx, p.siteTimeout())
			defer stop()
			<-more.Done()
		}
		cancel(timeoutError{timeout})
	})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// RunCallback implements attempt.Site.
func (p *Pool) RunCallback(ctx context.Context, callback attempt.Callback) error {
	rep, death, err := p.ask(ctx, purpose{needsPlugin: true}, request{Op: "callback", Callback: &callback, payload: callback.Payload})
	if err != nil {
		return err
	}
	return p.judgeCallback(ctx, callback.JobID, rep, death)
}

// FireBurialHook implements attempt.Site. The burials of one second share a fork, as a handler's jobs do.
func (p *Pool) FireBurialHook(ctx context.Context, burial attempt.Burial, payload []byte) error {
	if payload == nil {
		payload = []byte("[]")
	}
	rep, death, err := p.perform(ctx, purpose{handler: attempt.BurialHook}, request{Op: "burial", Burial: &burial, payload: payload})
	if err != nil {
		return err
	}
	rep.CutOff = false // no query leads up to the hook, so it has run
	return p.judgeCallback(ctx, burial.Job.ID, rep, death)
}

// Upkeep implements attempt.Site.
func (p *Pool) Upkeep(ctx context.Context, task attempt.UpkeepTask) (int, error) {
	rep, death, err := p.ask(ctx, purpose{needsPlugin: true}, request{Op: "upkeep", Task: task})
	switch {
	case err != nil:
		return 0, err
	case death != nil:
		return 0, death
	case rep.Failure != nil:
		return 0, fmt.Errorf("the plugin threw %s: %s", rep.Failure.Class, rep.Failure.Message)
	}
	return rep.Count, nil
}

// ask puts one request to a process. The error is that of finding one.
func (p *Pool) ask(ctx context.Context, want purpose, req request) (reply, *deathError, error) {
	proc, err := p.deliver(ctx, want, req, nil)
	if err != nil {
		return reply{}, nil, err
	}
	defer p.release(proc)
	ctx, cancel := withLimit(ctx, p.siteTimeout())
	defer cancel()
	rep, death := proc.receive(ctx)
	if rep.Description != nil && p.sharingOf(rep.Description.Isolate) == kept {
		proc.sharing = kept
	}
	proc.hasRun = proc.hasRun || want.handler == ""
	proc.done = rep.Failure != nil && proc.isFork
	return rep, death, nil
}

// perform is ask for the site's own hooks, which count towards the process's life as a job does.
func (p *Pool) perform(ctx context.Context, want purpose, req request) (reply, *deathError, error) {
	proc, err := p.deliver(ctx, want, req, nil)
	if err != nil {
		return reply{}, nil, err
	}
	defer p.release(proc)
	ctx, cancel := withLimit(ctx, p.siteTimeout())
	defer cancel()
	rep, death := proc.receive(ctx)
	p.countJob(proc, rep.Failure != nil)
	return rep, death, nil
}

func (p *Pool) siteTimeout() time.Duration {
	return policy.TimeoutSeconds(p.info.Constants.MaxExecutionTime)
}

// judgeCallback returns an error if the callback is still owed. PHP catches what the site's own hooks throw,
// so a failure on a lost connection is that of the queries which lead up to them.
func (p *Pool) judgeCallback(ctx context.Context, jobID int64, rep reply, death *deathError) error {
	switch {
	case death != nil && ctx.Err() != nil:
		return death
	case death != nil:
		rep.Failure = &death.Failure
	case rep.Failure != nil && rep.CutOff:
		return fmt.Errorf("%w: %s", attempt.ErrConnectionLost, rep.Failure.Message)
	}
	if rep.Failure != nil {
		p.opts.Log.Warn("a callback failed", "job", jobID, "error", rep.Failure.Message)
	}
	return nil
}
