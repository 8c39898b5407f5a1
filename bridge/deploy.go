package bridge

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

const (
	// mostHandBacks is how often one job may blame a deploy, since it could itself be writing the code that it fails on.
	mostHandBacks = 3
	// mostCountedJobs bounds the memory for that.
	mostCountedJobs = 10_000
)

// codeErrors are what PHP raises when a file is cut short, is missing or does not fit the others. A handler's own exception is never among them.
var codeErrors = []string{
	"Error", "ParseError", "CompileError", "TypeError", "ArgumentCountError", "ReflectionException", `QueuetyWorker\FatalError`,
}

// handBackAfterDeploy hands back a job whose failure may be due to a deploy that was half copied, once the copy has ended.
func (s *Site) handBackAfterDeploy(ctx context.Context, job *attempt.Job, proc *process, result *attempt.Result) {
	failure := result.Failure
	// These are the plugin's words. It throws a plain RuntimeException, so nothing else tells.
	isUnknown := strings.HasPrefix(failure.Message, "Handler not found: ") || strings.HasPrefix(failure.Message, "Job class not found: ")
	if result.Verdict != attempt.Failed || job.BelongsToEngine() || (!isUnknown && !slices.Contains(codeErrors, failure.Class)) ||
		!s.code.DeployedSince(proc.began) || !s.countHandBack(job.ID) {
		return
	}
	s.opts.Log.Info("a job failed on code that has changed, and will run again", "job", job.ID, "error", failure.Message)
	_ = s.code.AwaitRest(ctx, time.Time{}) // a stop hands it back all the sooner
	result.Verdict, result.Failure = attempt.NotStarted, attempt.Failure{}
}

func (s *Site) countHandBack(jobID int64) (allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handBacks == nil || len(s.handBacks) >= mostCountedJobs {
		s.handBacks = map[int64]int{}
	}
	s.handBacks[jobID]++
	return s.handBacks[jobID] <= mostHandBacks
}
