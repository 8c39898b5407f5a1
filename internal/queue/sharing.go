package queue

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// A PHP handler's jobs share a process, and their results wait for its end. So it has to end as soon as no job is left for it.

// supply is what is known of a PHP handler's next jobs.
type supply struct {
	// inLine counts those that are claimed and have not started, and those that have returned and may yet free a place for one.
	inLine atomic.Int64
	// unclaimed reports that the last round left one behind that could run.
	unclaimed atomic.Bool

	// The rest belongs to the claiming. jobs counts the handler's jobs that have no result yet.
	jobs int
	// claimed is the id of the last that was claimed, and newest that of the newest which was pending when that was last asked.
	claimed, newest int64
}

// place tells a PHP job which processes may run it.
func (r *round) place(j *job) {
	ties, next := j.row.Ties, j.handler.supply
	if ties.ReadySeconds != nil { // a job that was retried, or that waited for another, is as young as that
		if ready := time.Now().Add(-policy.Seconds(max(*ties.ReadySeconds-1, 0))); ready.After(j.Since) {
			j.Since = ready
		}
	}
	if before := r.redescribed[j.ID]; before != nil && before.Created == j.Created {
		j.Since = before.Since // or a config() that never says the same would have it handed back for ever
	}
	claiming := r.claiming
	j.More = func() bool { return claiming.Err() == nil && (next.inLine.Load() > 0 || next.unclaimed.Load()) }
	if len(j.charges) > 0 {
		j.HoldKey = fmt.Sprint(j.buckets())
	}
	isStep := j.BelongsToEngine() && !bytes.Contains(j.Payload, []byte(`"__for_each"`))
	// With one slot, the order would change if the next job had to wait for this one's units.
	j.Awaited = ties.Awaited || isStep || r.Mode == Once ||
		(r.Slots == 1 && slices.ContainsFunc(j.charges, func(c rows.Charge) bool { return c.Quota.Concurrent > 0 }))
}

// noteSupply tells the handlers that are at work whether the round has left them a job.
func (r *round) noteSupply() (err error) {
	for name, next := range r.supplies {
		isLeft := !r.exhausted && !r.waiting[name]
		if isLeft && next.claimed >= next.newest && err == nil {
			next.newest, err = r.Store.newestPending(r.ctx, name)
			next.claimed = 0
		}
		next.unclaimed.Store(isLeft && next.newest > 0)
	}
	return err
}

// endSupply has the processes end that have no claimed job left, while nothing more is claimed.
func (s *Source) endSupply() {
	for _, next := range s.supplies {
		next.unclaimed.Store(false)
	}
}

// addSupply and dropSupply keep supplies to the handlers that have jobs here.
func (s *Source) addSupply(j *job) {
	if next := j.handler.supply; next != nil {
		s.supplies[j.Handler.Name] = next
		next.jobs, next.claimed = next.jobs+1, j.ID
		j.joinLine()
	}
	s.lastWasAwaited = j.Awaited
}

func (s *Source) dropSupply(j *job) {
	if next := j.handler.supply; next != nil {
		if next.jobs--; next.jobs == 0 {
			delete(s.supplies, j.Handler.Name)
		}
		j.leaveLine()
	}
}

func (j *job) joinLine() {
	if !j.isInLine.Swap(true) {
		j.handler.supply.inLine.Add(1)
	}
}

func (j *job) leaveLine() {
	if j.isInLine.Swap(false) {
		j.handler.supply.inLine.Add(-1)
	}
}

// awaitProcess is Finish for a job whose handler has returned, and whose process goes on.
func (j *job) awaitProcess(ctx context.Context, later func(func(attempt.Result))) {
	s := j.source
	rec := record{entry: &rows.Entry{Event: rows.Returned, Job: &j.Job, Unique: j.row.Ties.Unique}, urgent: j.row.Ties.Unique && s.Slots == 1}
	if j.decision.FreesOnEnd() {
		rec.frees, rec.urgent = j, true
		j.joinLine()
	}
	j.hasReturned.Store(true)
	s.claimed.returned.Add(1)
	// The next claim must see that the place is free, or it would pass over the job that waits for it.
	s.recorder.add(ctx, rec, rec.urgent && (s.Slots == 1 || j.Exclusive != ""))
	later(func(result attempt.Result) {
		j.hasReturned.Store(false)
		s.claimed.returned.Add(-1)
		j.end(ctx, result, false)
	})
}

const repeatedNote = "Its PHP process did not finish its deferred work, so this attempt is not counted: "

// repeat has a job run again at no cost, and alone, if its process died after it had returned. If it was alone for that already, it is to blame.
func (j *job) repeat(result *attempt.Result) {
	if result.Crashed = result.Crashed && j.Crashes == 0; result.Crashed {
		result.Verdict, result.Note = attempt.Snoozed, repeatedNote+result.Failure.Message
	}
}

// awaitDeferredWork has a job wait for the PHP processes of the jobs here that it must not overtake.
func (j *job) awaitDeferredWork(ctx context.Context) {
	// A shared process keeps the jobs of a group of one apart by itself.
	isOutsider := j.Exclusive != "" && (j.handler.isGo || (j.Handler.Isolate != nil && !*j.Handler.Isolate))
	if !isOutsider && j.WorkflowID == nil {
		return
	}
	for _, other := range j.source.claimed.snapshot() {
		if other.claimedAt.Before(j.claimedAt) && ((isOutsider && other.Exclusive == j.Exclusive) || j.followsStep(ctx, other)) {
			if next := other.handler.supply; next != nil {
				next.unclaimed.Store(false) // or its process would wait for the slot that this job holds
			}
			select {
			case <-other.ended:
				j.Since = time.Now()
			case <-ctx.Done():
			}
		}
	}
}

// followsStep reports an earlier step of the job's workflow which the plugin has settled, as it does ahead of the deferred work.
// One that still runs is a branch that the workflow has chosen not to wait for.
func (j *job) followsStep(ctx context.Context, other *job) bool {
	return j.WorkflowID != nil && other.WorkflowID != nil && *other.WorkflowID == *j.WorkflowID &&
		j.StepIndex != nil && other.StepIndex != nil && *other.StepIndex != *j.StepIndex &&
		(other.hasReturned.Load() || j.source.Store.EngineHasSettled(ctx, &other.Job))
}
