package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// roundResult is how a look for jobs ended.
type roundResult struct {
	claimed int
	// exhausted reports that no further job can run now.
	exhausted bool
	// needsSlot reports that the next job has to wait for a free slot.
	needsSlot bool
	// undecided reports that jobs were left for a moment: another worker was admitting its own, or PHP has yet to describe their handler.
	undecided bool
}

// round finds jobs for the given room, claims them in one transaction and gives them to the slots.
func (w *worker) round(ctx context.Context, space room) (roundResult, error) {
	anyPending, err := w.backlog.look(ctx)
	if err != nil || !anyPending {
		return roundResult{exhausted: err == nil}, err
	}
	if err := w.admission.BeginRound(ctx); err != nil {
		return roundResult{}, err
	}
	if err := w.catalog.beginRound(ctx); err != nil {
		return roundResult{}, err
	}

	p := &picker{
		ctx: ctx, catalog: w.catalog, admission: w.admission,
		room: space, hadIdleSlot: space.idle > 0, lastAhead: w.lastAhead, lacking: map[lack]bool{},
	}
	exhausted, err := w.backlog.walk(ctx, p)
	if err == nil {
		err = p.err
	}
	result := roundResult{exhausted: exhausted, needsSlot: p.needsSlot}
	if err == nil && len(p.picks) > 0 {
		err = w.claim(ctx, p.picks, space, &result)
	}
	result.undecided = w.admission.Yielding() || w.catalog.unanswered
	if err != nil {
		for _, picked := range p.picks {
			w.backlog.expect(picked.lane, picked.id, 0)
		}
	}
	return result, err
}

func (w *worker) claim(ctx context.Context, picks []pick, space room, result *roundResult) error {
	claim, err := w.store.BeginClaim(ctx)
	if err != nil {
		return err
	}
	defer claim.Close()

	candidates, err := w.lock(ctx, claim, picks, space, result)
	if err != nil {
		return err
	}
	if err := w.refuseCancelled(ctx, claim, candidates); err != nil {
		return err
	}
	admitted, ahead := w.admit(ctx, claim, candidates, space, result)
	if len(admitted) == 0 {
		return nil
	}
	if err := w.take(ctx, claim, admitted); err != nil {
		return err
	}
	result.claimed, w.lastAhead = len(admitted), ahead
	w.slots.add(admitted...)
	return nil
}

// take commits the claim.
func (w *worker) take(ctx context.Context, claim *wpdb.Claim, admitted []*task) error {
	token, now := randomID(), time.Now()
	taken := make([]*attempt.Job, len(admitted))
	amended := map[rows.Need][]int64{}
	for i, t := range admitted {
		t.job.Token, t.claimedAt, taken[i] = token, now, t.job
		if t.need != t.rowNeed {
			amended[t.need] = append(amended[t.need], t.job.ID)
		}
	}
	if err := claim.Amend(ctx, amended); err != nil {
		return err
	}
	if err := claim.Take(ctx, w.self.ID, taken); err != nil {
		return err
	}

	err := claim.Commit(ctx)
	if err != nil && w.store.Lacking != nil {
		return err
	}
	w.unsettled += len(admitted)
	for _, t := range admitted {
		w.admission.Start(t.job.ID, t.ticket)
		if err != nil {
			// The commit may have happened. By its token, a hand-back applies only if it did.
			w.end(t, attempt.Result{Verdict: attempt.NotStarted}, 0)
		}
	}
	return err
}

// lock locks the picks that no other worker has taken, and reads their payloads as far as there is room.
func (w *worker) lock(ctx context.Context, claim *wpdb.Claim, picks []pick, space room, result *roundResult) ([]*task, error) {
	ids := make([]int64, len(picks))
	for i, picked := range picks {
		ids[i] = picked.id
	}
	locked, err := claim.Lock(ctx, ids)
	if err != nil {
		return nil, err
	}
	w.backlog.noteLost(len(picks) - len(locked))

	if err := w.admission.ReadRules(ctx, claim); err != nil {
		return nil, err
	}

	candidates := make([]*task, 0, len(locked))
	carried := map[string]policy.Limit{}
	for _, picked := range picks {
		row := locked[picked.id]
		if row == nil || row.Need.Handler != picked.handler.Name {
			continue
		}
		if row.Held {
			// Someone made it pending while it runs. Its worker will stop it in a moment.
			w.backlog.expect(picked.lane, picked.id, time.Second)
			continue
		}
		picked.forecast.bytes = row.PayloadSize
		if len(candidates) >= space.idle {
			if space.aheadBytes -= row.PayloadSize; space.aheadBytes < 0 {
				w.putBack(picked, result)
				result.needsSlot = true
				continue
			}
		}
		ready, err := prepare(ctx, claim, row, row.Attempts+1, picked.handler.Handler, w.opts.Constants)
		if err != nil {
			return nil, err
		}
		if picked.handler.native && ready.job.BelongsToEngine() {
			ready.refusal = refusal("NotAStep", "Not run: a Go handler cannot be a workflow step.")
		}
		if ready.refusal == nil && !ready.carried.IsZero() {
			// A claim is checked against one limit for each handler, so a job with another waits for the next claim.
			name := rows.Fold(row.Need.Handler)
			if carried[name] = cmp.Or(carried[name], ready.carried); carried[name] != ready.carried {
				w.putBack(picked, result)
				continue
			}
			if err := w.admission.Carry(ctx, row.Need.Handler, rows.FromPayload, ready.carried); err != nil {
				return nil, err
			}
		}
		candidates = append(candidates, &task{pick: picked, prepared: ready, need: picked.handler.complete(row.Need), rowNeed: row.Need})
	}
	return candidates, nil
}

func (w *worker) refuseCancelled(ctx context.Context, claim *wpdb.Claim, candidates []*task) error {
	var batches []int64
	for _, t := range candidates {
		if t.job.BatchID != nil {
			batches = append(batches, *t.job.BatchID)
		}
	}
	if len(batches) == 0 {
		return nil
	}
	cancelled, err := claim.CancelledBatches(ctx, batches)
	for _, t := range candidates {
		if t.job.BatchID != nil && cancelled[*t.job.BatchID] {
			t.refusal = refusal("BatchCancelled", fmt.Sprintf("Not run: batch #%d was cancelled.", *t.job.BatchID))
		}
	}
	return err
}

// admit makes the exact checks, now that the rows are locked and their payloads known.
// It also returns how many of the admitted jobs will wait for a slot.
func (w *worker) admit(ctx context.Context, claim *wpdb.Claim, candidates []*task, space room, result *roundResult) (admitted []*task, ahead int) {
	needs := make([]rows.Need, len(candidates))
	for i, t := range candidates {
		needs[i] = t.need
	}
	w.admission.Verify(ctx, claim, needs)

	if space.freeing > 0 {
		space.idle = w.slots.countIdle()
	}
	admitted = candidates[:0]
	overtaken := false
	for _, t := range candidates {
		ticket, unmet := w.admission.Check(t.need)
		if unmet != nil {
			w.putBack(t.pick, result)
			continue
		}
		alone := needsIsolation(t.job)
		if alone && !overtaken && (len(admitted) > 0 || !w.quiet()) {
			if overtaken = w.isolation.request(); !overtaken {
				w.backlog.expect(t.lane, t.id, isolationRest)
				continue
			}
			w.log.Warn("holding other jobs back, so that one which was in two workers as they died can run alone", "job", t.id, "handler", t.handler.Name)
		}
		if len(admitted) >= space.idle && !overtaken && (ticket.Constrained() || t.job.IsLast()) {
			if !t.hopeful {
				t.handler.pace.doubt() // only the payload could tell, so pick fewer next time
			}
			// The jobs after it go back too, to keep the order.
			overtaken, result.needsSlot = true, true
		}
		if overtaken {
			w.putBack(t.pick, result)
			continue
		}
		t.ticket = ticket
		t.rule, _ = w.admission.Rule(t.need.Handler)
		w.admission.Reserve(ticket)
		admitted = append(admitted, t)
		overtaken, w.isolation.running = alone, alone
	}
	return admitted, max(len(admitted)-space.idle, 0)
}

// putBack leaves a picked job pending, to be looked at again in the next round.
func (w *worker) putBack(picked pick, result *roundResult) {
	w.backlog.expect(picked.lane, picked.id, 0)
	result.exhausted = false
}
