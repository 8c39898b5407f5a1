package actions

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// The classes of failures that bridge/php gives.
const (
	fatalClass           = `QueuetyWorker\FatalError`
	exitedClass          = `QueuetyWorker\Exited`
	openTransactionClass = `QueuetyWorker\OpenTransaction`
)

// ending is an action that PHP may not have seen to its end.
type ending struct {
	ID int64 `json:"id"`
	// Cause is why it has failed, or nil if its callbacks have returned.
	Cause *string `json:"cause"`
	// IsWorkersFault keeps the failure from ending its series.
	IsWorkersFault bool `json:"is_workers_fault"`
}

func (s *scheduler) Run(ctx context.Context, claim *hooks.Claim, run *hooks.Run) attempt.Result {
	id, fire := claimID(claim.Note), run.Call
	fire.Scheduler, fire.Method = attempt.Actions, "run"
	if fire.Args = (map[string]any{"hook": run.Hook, "group": run.Group, "claim": id}); run.IsRetry() {
		fire.Method, fire.Args["arguments"] = "retry", string(run.Arguments)
	} else {
		fire.Args["id"] = run.Entry.ID
	}
	ended := make(chan struct{})
	fire.Ended = func(failure *attempt.Failure) {
		close(ended)
		run.Call.Ended(failure)
	}
	defer s.keepRenewing(ctx, id)()

	var answer string
	result := s.PHP.Call(ctx, fire, &answer)
	switch {
	case result.Verdict == attempt.Failed:
		if run.Began && result.Failure.Class == fatalClass {
			<-ended // its shutdown work marks it as failed
		}
		return s.judgeFailure(claim, run, result)
	case result.Verdict == attempt.NotStarted || run.Began:
		return result
	case answer == "gone":
		return attempt.Result{Err: hooks.ErrGone}
	case answer == "absent":
		s.isInDoubt.Store(true)
	}
	return attempt.Result{Err: hooks.ErrOtherRunner}
}

// judgeFailure leaves the action to the release of its claim, and returns what has really become of it.
func (s *scheduler) judgeFailure(claim *hooks.Claim, run *hooks.Run, result attempt.Result) attempt.Result {
	failure := result.Failure
	end := ending{ID: run.ActionID, Cause: &failure.Message, IsWorkersFault: failure.Class == attempt.StoppedClass}
	switch {
	case run.Returned && failure.Class != openTransactionClass:
		end.Cause, result = nil, attempt.Result{Verdict: attempt.Succeeded}
	case run.Began:
	case failure.Class == exitedClass || failure.Class == attempt.TimedOut(0).Failure.Class:
		return result // it would do so again at once, and hold up every other hook
	default:
		return attempt.Result{Err: fmt.Errorf("PHP failed before the hook %s: %s", run.Hook, failure.Message)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endings[claim] = append(s.endings[claim], end)
	return result
}

// keepRenewing goes on through a stop, as the run does.
func (s *scheduler) keepRenewing(ctx context.Context, claimID int64) (stop func()) {
	site := s.setup.Load()
	if claimID == 0 || site.Table == "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for timing.Sleep(ctx, site.renewInterval()) {
			if err := renew(ctx, s.DB, site, claimID); err != nil && ctx.Err() == nil && s.Fleet.ReachesDatabase() {
				s.Log.Warn("Action Scheduler may take a running action for dead", "error", err)
			}
		}
	})
	return func() {
		cancel()
		renewer.Wait()
	}
}

// renewInterval leaves room for several renewals to fail.
func (s *setup) renewInterval() time.Duration {
	return max(min(period(s.FailurePeriod), period(s.TimeoutPeriod), 5*time.Minute)/10, 250*time.Millisecond)
}
