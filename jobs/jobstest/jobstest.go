// Package jobstest runs a Go handler as a worker would, with its options and middleware, but with no database.
package jobstest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/native"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// Job is an attempt to make, and the site that it finds. Only Handler is required.
type Job struct {
	Handler string
	// Payload is JSON or PHP-serialized data, as in the jobs table.
	Payload string
	// Attempt defaults to 1. A job has 3, unless its handler or its payload says otherwise.
	Attempt int
	// Options are what [jobs.GetOption] finds. A string is the text in the database, and so may be PHP-serialized.
	// Any other value goes through encoding/json, and is then stored as WordPress would store it.
	Options map[string]any
	// PostMeta is the same for [jobs.GetPostMeta], by the post's id.
	PostMeta map[int64]map[string]any
}

// Outcome is what a worker would do with the job.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "completed"
	// Retried follows an error, a panic or a timeout, if attempts are left.
	Retried Outcome = "retried"
	// Buried follows those on the last attempt, [jobs.Bury], or a payload that does not fit.
	Buried Outcome = "buried"
	// Snoozed follows [jobs.Snooze].
	Snoozed Outcome = "snoozed"
	// Held follows [jobs.RetryAfter], or an error after [jobs.Transport] has heard that an API says stop or is down.
	Held Outcome = "held"
)

// Result is what came of an attempt.
type Result struct {
	Outcome Outcome
	// Err is what the handler returned, or else describes the panic, the timeout or the payload's fault.
	Err error
	// Delay is the backoff of a job that is Retried, what the handler gave to Snooze or RetryAfter, or what an API asked for.
	Delay time.Duration
	// Dispatched are the requests given to [jobs.Dispatch], with the defaults of the registry's handlers. Their ids count from 2.
	Dispatched []jobs.Request
}

// Run makes one attempt, as job 1 of the queue "default". An error is a mistake in the registry or in job, never the handler's.
//
// The handler's context comes from ctx. If it needs a database or a limiter, add one with wpdb.NewContext or limiter.NewContext.
// Without that, its queries fail with an error that says so.
func Run(ctx context.Context, registry *jobs.Registry, job Job) (Result, error) {
	if _, err := registry.Names(); err != nil {
		return Result{}, err
	}
	host, err := newHost(job)
	if err != nil {
		return Result{}, err
	}
	runner := native.Runner[jobs.Request]{Registry: (*native.Registry)(registry), Host: host}
	handler, err := runner.Describe(ctx, job.Handler)
	if err != nil || !handler.Found {
		return Result{}, cmp.Or(err, fmt.Errorf("the handler %q is not registered", job.Handler))
	}
	payload, err := jobs.DecodePayload([]byte(job.Payload))
	if err != nil {
		return Result{Outcome: Buried, Err: err}, nil //nolint:nilerr // a worker buries such a job
	}

	if wpdb.FromContext(ctx) == nil {
		db := sql.OpenDB(noDatabase{})
		defer db.Close()
		ctx = wpdb.NewContext(ctx, &wpdb.Site{DB: db, Prefix: "wp_"})
	}
	constants := site.DefaultConstants()
	fallback := policy.Settings{MaxAttempts: 3, Timeout: policy.TimeoutSeconds(constants.MaxExecutionTime)}
	var trouble attempt.Trouble
	running := &attempt.Job{
		ID: 1, Queue: "default", Handler: handler, Payload: payload, Attempt: max(job.Attempt, 1), OnSignal: trouble.Note,
		Settings: policy.ReadReserved(payload).Settings.Or(handler.Settings).Or(fallback),
	}
	ended := runner.Run(ctx, running, func(policy.Settings) bool { return true })
	if ended.Overrun != nil {
		ended = ended.Overrun()
	}

	result := Result{Err: ended.Returned, Dispatched: host.requests()}
	switch {
	case ended.Verdict == attempt.Succeeded:
		result.Outcome = Completed
	case ended.Verdict == attempt.Snoozed:
		result.Outcome, result.Delay = Snoozed, ended.Delay
	case ended.RetryAfter != nil:
		result.Outcome, result.Delay = Held, ended.RetryAfter.Delay
	case ended.Verdict == attempt.Failed && handler.Excuses(trouble.Worst()):
		result.Outcome, result.Delay = Held, trouble.Worst().Delay
	case ended.Verdict == attempt.FailedPermanently || running.IsLast():
		result.Outcome = Buried
	default:
		result.Outcome, result.Delay = Retried, running.Settings.Backoff.Delay(running.Attempt, constants.RetryBackoff)
	}
	if result.Err == nil && result.Outcome != Completed {
		result.Err = errors.New(ended.Failure.Message)
	}
	return result, nil
}
