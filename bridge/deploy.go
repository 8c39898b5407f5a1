package bridge

import (
	"context"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/options"
)

const (
	// mostExcuses is how often one job may blame a deploy, since it could itself be writing the code that it fails on.
	mostExcuses = 3
	// mostExcused bounds the memory for that.
	mostExcused = 10_000
)

// codeErrors are what PHP raises when a file is cut short, is missing or does not fit the others. A handler's own exception is never excused.
var codeErrors = []string{
	"Error", "ParseError", "CompileError", "TypeError", "ArgumentCountError", "ReflectionException", `QueuetyWorker\FatalError`,
}

// bootAtRest is boot, but not during a deploy. It has the boot's code watched.
func bootAtRest(ctx context.Context, opts options.Bridge) (*process, booted, error) {
	opts.Watcher.Look()
	if err := opts.Watcher.AwaitRest(ctx); err != nil {
		return nil, booted{}, err
	}
	proc, result, err := boot(ctx, opts)
	if err == nil {
		opts.Watcher.Booted(result.code, result.began)
	}
	return proc, result, err
}

// acquireAtRest is acquire, but not during a deploy, when a process could load a file that is half copied.
func (p *Pool) acquireAtRest(ctx context.Context, want purpose) (*process, error) {
	for {
		if err := p.opts.Watcher.AwaitRest(ctx); err != nil {
			return nil, err
		}
		proc, err := p.acquire(ctx, want)
		if err != nil || !p.opts.Watcher.Changing() {
			return proc, err
		}
		p.release(proc)
	}
}

// excuse hands back a job whose failure may be due to the code of its process being out of date.
func (p *Pool) excuse(job *attempt.Job, proc *process, result *attempt.Result) {
	if result.Verdict != attempt.Failed || job.BelongsToEngine() {
		return
	}
	failure := result.Failure
	isUnknown := strings.HasPrefix(failure.Message, "Handler not found: ") || strings.HasPrefix(failure.Message, "Job class not found: ")
	switch {
	case isUnknown && job.Handler.Found && proc.bootBegan.Before(job.Handler.BootBegan):
		proc.done = true // a later boot has the handler
	case (isUnknown || slices.Contains(codeErrors, failure.Class)) && p.opts.Watcher.ChangedSince(proc.bootBegan) && p.countExcuse(job.ID):
	default:
		return
	}
	p.opts.Log.Info("a job failed on code that has changed, and will run again", "job", job.ID, "error", failure.Message)
	result.Verdict, result.Failure = attempt.NotStarted, attempt.Failure{}
}

func (p *Pool) countExcuse(jobID int64) (allowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.excuses == nil || len(p.excuses) >= mostExcused {
		p.excuses = map[int64]int{}
	}
	p.excuses[jobID]++
	return p.excuses[jobID] <= mostExcuses
}
