package bridge

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
)

// returned is a job whose handler has returned, and whose deferred work its process has yet to do.
type returned struct {
	result attempt.Result
	settle func(attempt.Result)
}

// releaseWith releases a process, which gives settle the job's result when it has ended.
func (s *Site) releaseWith(proc *process, result attempt.Result, settle func(attempt.Result)) {
	proc.returned = append(proc.returned, returned{result, settle})
	s.release(proc)
}

// awaitEnd releases a process that is to take no more work, and returns the job's result when it has ended.
func (s *Site) awaitEnd(proc *process, result attempt.Result) attempt.Result {
	settled := make(chan attempt.Result, 1)
	proc.done = true
	s.releaseWith(proc, result, func(result attempt.Result) { settled <- result })
	return <-settled
}

// settle passes on the results of a process that has ended, with the failure that cut its shutdown work short, if any.
func (s *Site) settle(proc *process, failure *attempt.Failure) {
	switch {
	case !proc.hasRun:
		s.noteUsual(proc, failure)
	case failure == nil:
	case failure.Class == exitedClass && proc.jobs == 1:
		failure = nil // a request may end so
	case len(proc.returned) > 0 && !proc.forCron && !proc.isLost && s.isUsual(*failure):
		failure = nil
	case !proc.isLost || !proc.spent || proc.jobs > 1: // or the failure of its only job says so
		s.opts.Log.Warn("a PHP process did not finish its shutdown work", "handler", proc.handler, "error", failure.Message)
	}
	for _, job := range proc.returned {
		if failure != nil && job.result.Verdict == attempt.Succeeded {
			job.result = attempt.Result{Verdict: attempt.Failed, Failure: *failure, Crashed: true}
		}
		job.settle(job.result)
	}
}

// isUsual reports that the site's shutdown work fails so in any request, so that no job is to blame, and no repeat would help.
func (s *Site) isUsual(failure attempt.Failure) bool {
	if usual := s.usualFailure.Load(); usual != nil && *usual == failure {
		return true
	}
	proc, err := s.next(s.ctx, s.purpose("", isolated, attempt.Backlog{Since: time.Now()}))
	if err != nil {
		return false
	}
	s.awaitEnd(proc, attempt.Result{})
	usual := s.usualFailure.Load()
	return usual != nil && *usual == failure
}

func (s *Site) noteUsual(proc *process, failure *attempt.Failure) {
	if proc.isLost || proc.spent || proc.forCron {
		return
	}
	if before := s.usualFailure.Swap(failure); failure != nil && (before == nil || *before != *failure) {
		s.opts.Log.Warn("the site's shutdown work is cut short even when no job has run", "error", failure.Message, "at", failure.Trace)
	}
}
