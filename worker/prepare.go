package worker

import (
	"context"
	"fmt"
	"math"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
	"github.com/queuety-worker/queuety-worker/jobs"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// slowPayload is the size from which reading a payload may take seconds on a starved machine.
const slowPayload = 1 << 20

func rowSettings(maxAttempts int) policy.Settings {
	return policy.Settings{MaxAttempts: max(maxAttempts, 1)}
}

// prepared is a locked row, made ready to run.
type prepared struct {
	job *attempt.Job
	// carried is the rate limit in the payload.
	carried policy.Limit
	// refusal, if set, is the job's result: it is not to be run at all.
	refusal *attempt.Result
}

// prepare reads a row's payload and works out the settings of the attempt with that number:
// the payload's, else the handler's, else the row's and the site's.
func prepare(ctx context.Context, claim *wpdb.Claim, row *rows.Locked, number int, h attempt.Handler, constants site.Constants) (prepared, error) {
	var payload []byte
	var unreadable error
	if row.PayloadSize > jobs.MaxPayloadSize {
		unreadable = fmt.Errorf("unreadable payload: it has %d bytes, and the size limit is %d", row.PayloadSize, jobs.MaxPayloadSize)
	} else if err := claim.LoadPayload(ctx, row); err != nil {
		return prepared{}, err
	} else {
		if row.PayloadSize > slowPayload {
			defer claim.KeepAlive(ctx)()
		}
		payload, unreadable = jobs.DecodePayload(row.Payload)
	}

	reserved := policy.ReadReserved(payload)
	fallback := rowSettings(row.MaxAttempts)
	fallback.Timeout = policy.TimeoutSeconds(constants.MaxExecutionTime)
	p := prepared{carried: reserved.Settings.RateLimit, job: &attempt.Job{
		ID: row.ID, Queue: row.Need.Queue, Handler: h, Payload: payload, Priority: row.Priority,
		Attempt: min(number, math.MaxUint8), Created: row.Created, Crashes: row.Crashes,
		Settings:   reserved.Settings.Or(h.Settings).Or(fallback),
		WorkflowID: row.WorkflowID, StepIndex: row.StepIndex, BatchID: row.BatchID, ChainCatch: reserved.ChainCatch,
	}}

	p.job.RetryDelay = p.job.Settings.Backoff.Delay(p.job.Attempt, constants.RetryBackoff)

	if unreadable != nil {
		p.refusal = new(attempt.Unreadable(unreadable))
	} else if err := p.carried.Check(h.Name); err != nil {
		p.refusal = refusal("MalformedRateLimit", "Not run: "+err.Error())
	} else if row.Attempts >= math.MaxUint8 {
		p.refusal = refusal("OutOfAttempts", "Not run: the job has had 255 attempts, which is all that its row can count.")
	}
	return p, nil
}

func refusal(class, message string) *attempt.Result {
	return &attempt.Result{Verdict: attempt.Hopeless, Failure: attempt.Failure{Class: `QueuetyWorker\` + class, Message: message}}
}
