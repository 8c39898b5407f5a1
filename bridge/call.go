package bridge

import (
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// RunCallback implements attempt.Site.
func (s *Site) RunCallback(ctx context.Context, callback attempt.Callback) error {
	rep, death, err := s.perform(ctx, s.alone(), request{Op: "callback", Callback: &callback, payload: callback.Payload})
	if err != nil {
		return err
	}
	return s.judgeCallback(ctx, callback.JobID, rep, death)
}

// FireBurialHook implements attempt.Site. A backlog of burials shares a process, as a handler's jobs do.
func (s *Site) FireBurialHook(ctx context.Context, burial attempt.Burial, payload []byte, backlog attempt.Backlog) error {
	if payload == nil {
		payload = []byte("[]")
	}
	want := s.purpose(attempt.BurialHook, shared, backlog)
	want.awaitsRest = true
	rep, death, err := s.perform(ctx, want, request{Op: "burial", Burial: &burial, payload: payload})
	if err != nil {
		return err
	}
	rep.CutOff = false // no query leads up to the hook, so it has run
	return s.judgeCallback(ctx, burial.Job.ID, rep, death)
}

// Upkeep implements attempt.Site.
func (s *Site) Upkeep(ctx context.Context, task attempt.UpkeepTask) (int, error) {
	rep, death, err := s.perform(ctx, s.alone(), request{Op: "upkeep", Task: task})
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

// alone is the purpose of the callbacks and the plugin's tasks.
func (s *Site) alone() purpose {
	return purpose{site: s, sharing: isolated, since: time.Now(), awaitsRest: true}
}

// perform puts one request to a process. The error is that of finding one.
func (s *Site) perform(ctx context.Context, want purpose, req request) (reply, *deathError, error) {
	proc, err := s.deliver(ctx, want, req, nil)
	if err != nil {
		return reply{}, nil, err
	}
	ctx, cancel := withLimit(ctx, s.siteTimeout())
	defer cancel()
	rep, death := proc.receive(ctx, nil)
	if want.sharing == borrowed {
		proc.done = proc.done || rep.Failure != nil
	} else {
		proc.countJob(rep, rep.Failure != nil)
	}
	if want.sharing == isolated {
		s.awaitEnd(proc, attempt.Result{})
	} else {
		s.release(proc)
	}
	return rep, death, nil
}

func (s *Site) siteTimeout() time.Duration {
	return policy.TimeoutSeconds(s.Info().Constants.MaxExecutionTime)
}

// judgeCallback returns an error if the callback is still owed. PHP catches what the site's own hooks throw,
// so a failure on a lost connection is that of the queries which lead up to them.
func (s *Site) judgeCallback(ctx context.Context, jobID int64, rep reply, death *deathError) error {
	switch {
	case death != nil && ctx.Err() != nil:
		return death
	case death != nil:
		rep.Failure = &death.Failure
	case rep.Failure != nil && rep.CutOff:
		return fmt.Errorf("%w: %s", attempt.ErrConnectionLost, rep.Failure.Message)
	}
	if rep.Failure != nil {
		s.opts.Log.Warn("a callback failed", "job", jobID, "error", rep.Failure.Message)
	}
	return nil
}
