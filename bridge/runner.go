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

// Run implements attempt.Runner.
func (s *Site) Run(ctx context.Context, job *attempt.Job, start func(policy.Settings) bool) attempt.Result {
	engine := job.BelongsToEngine()
	req := request{
		Op: "run", Job: job.ID, Token: job.Token, Handler: job.Handler.Name, payload: job.Payload, Engine: engine,
		Declare: !engine && job.Handler.HasMiddleware,
		Retain:  !engine && job.IsLast() && (job.Handler.HasFailedHook || job.ChainCatch),
	}
	want := s.purpose(job.Handler.Name, s.sharingOf(job.Handler.Isolate), job.Backlog)
	if want.awaitsRest = engine; job.Crashes > 0 && want.sharing != kept {
		want.sharing = isolated
	}
	if want.sharing != kept {
		want.exclusive = job.Exclusive
	}
	var refusal *attempt.Result
	proc, err := s.deliver(ctx, want, req, func(proc *process) bool {
		if refusal = proc.confirm(ctx, job, start); refusal == nil && engine && proc.info.PluginVersion == "" {
			refusal = &attempt.Result{Verdict: attempt.FailedPermanently, Failure: attempt.Failure{
				Class: "RuntimeException", Message: "Workflows and state machines need the Queuety plugin, which this site does not have.",
			}}
		}
		if refusal == nil && job.Crashes > 0 && !req.Declare {
			start(policy.Settings{})
		}
		return refusal == nil
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return attempt.Result{Verdict: attempt.NotStarted}
	case err != nil:
		return attempt.Result{Verdict: attempt.NotStarted, Err: err}
	case refusal != nil:
		s.release(proc)
		s.handBackAfterDeploy(ctx, job, proc, refusal)
		return *refusal
	}

	if proc.holds == nil {
		proc.holds = map[string]func(attempt.Signal){}
	}
	proc.holds[job.HoldKey] = job.OnSignal
	result, last := s.converse(ctx, proc, job, req.Declare, start)
	proc.countJob(last, result.Verdict == attempt.Failed || last.Caught)
	result = s.conclude(proc, job, result, last.Retained)
	s.handBackAfterDeploy(ctx, job, proc, &result)
	return result
}

// conclude lets go of a job's process, and returns the job's result or the means to get it.
func (s *Site) conclude(proc *process, job *attempt.Job, result attempt.Result, isRetained bool) attempt.Result {
	switch {
	case isRetained:
		result.Release = func(ctx context.Context, buried bool) error {
			rep, death := proc.ask(ctx, s.siteTimeout(), request{Op: "release", Buried: buried})
			s.release(proc)
			return s.judgeCallback(ctx, job.ID, rep, death)
		}
	case proc.sharing == kept || result.Verdict == attempt.NotStarted:
		s.release(proc)
	case proc.sharing == isolated || job.Awaited || result.Verdict == attempt.Failed:
		return s.awaitEnd(proc, result)
	default:
		final := result
		result.Later = func(settle func(attempt.Result)) { s.releaseWith(proc, final, settle) }
	}
	return result
}

// deliver gives a request to a process, unless mayGo is set and refuses. One that turns out to be dead has not seen it, so the next is tried.
func (s *Site) deliver(ctx context.Context, want purpose, req request, mayGo func(*process) bool) (*process, error) {
	const mostTries = 100
	for tries := 1; ; tries++ {
		proc, err := s.acquire(ctx, want)
		if err != nil || (mayGo != nil && !mayGo(proc)) {
			return proc, err
		}
		if err = proc.send(req); err == nil {
			return proc, nil
		}
		if s.release(proc); tries == mostTries {
			return nil, fmt.Errorf("no PHP process takes the job: %w", err)
		}
	}
}

// converse sees a delivered job to its end, and also returns the last reply.
func (s *Site) converse(
	ctx context.Context, proc *process, job *attempt.Job, declares bool, start func(policy.Settings) bool,
) (attempt.Result, reply) {
	timeout := job.Settings.Timeout
	receive := func() (reply, *deathError) {
		ctx, cancel := s.jobDeadline(ctx, job, timeout)
		defer cancel()
		return proc.receive(ctx, job.OnSignal)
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
		return attempt.Result{Verdict: attempt.SettledByEngine, EngineFailed: rep.Caught}, rep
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
func (s *Site) jobDeadline(ctx context.Context, job *attempt.Job, timeout time.Duration) (context.Context, context.CancelFunc) {
	if job.EngineHasSettled == nil || timeout <= 0 {
		return withLimit(ctx, timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout+engineGrace, func() {
		if job.EngineHasSettled(ctx) {
			more, stop := withLimit(ctx, s.siteTimeout())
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
