package queue

import (
	"time"

	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// find has the backlog offer its jobs, and picks those that look runnable by the counts as last read.
func (r *round) find() (err error) {
	r.waitsForPHP = false
	if err := r.backlog.Survey(r.ctx); err != nil {
		return err
	}
	if r.exhausted = r.backlog.Empty(); r.exhausted {
		return nil
	}
	if err := r.admission.BeginRound(r.ctx); err != nil {
		return err
	}
	if err := r.catalog.beginRound(r.ctx); err != nil {
		return err
	}
	if r.refreshCharges() {
		if err := r.backlog.Survey(r.ctx); err != nil {
			return err
		}
	}
	room := r.measureRoom()
	r.room, r.phpRoom, r.mayDescribe = room.Soon(), room.PHP, room.Idle > 0
	if r.exhausted, err = r.backlog.Find(r.ctx, r); err != nil {
		return err
	}
	if r.exhausted && r.claimed.largeBytes.Load() == 0 {
		clear(r.largeSizes) // those that other workers took
	}
	return r.err
}

// Wants implements backlog.Picker. It expects more jobs like the last, and at least one to say that it is not.
func (r *round) Wants() int {
	switch {
	case r.err != nil || r.bytes >= claimBytes:
		return 0
	case r.Slots == 1 || r.suspects > 0:
		return 1 - len(r.jobs)
	}
	var like engine.Weight
	if n := len(r.jobs); n > 0 && r.jobs[n-1].mayPrefetch {
		like = r.jobs[n-1].weight
	}
	return min(r.room.Fits(like)+1, batchJobs-len(r.jobs))
}

// Offer implements backlog.Picker.
func (r *round) Offer(row *rows.Stored) (unmet *rows.Need, full bool) {
	if r.Wants() == 0 {
		return nil, true
	}
	if r.claimed.has(row.ID) {
		return nil, false // someone made it pending while it runs here, and its end will say so
	}
	h, known := r.lookUp(row.Need.Handler)
	switch {
	case !known:
		r.batch.NeedsSlot = true
		return nil, true
	case h == nil || r.outOfSlotsFor(h):
		return &rows.Need{Handler: row.Need.Handler}, false
	case r.outOfMemoryFor(row.ID):
		return &rows.Need{LargePayload: true}, false
	}
	need := row.Need.With(h.goDefaults).Of(row.ID)
	decision := r.admission.Decide(need)
	if applies, _ := r.admission.QuotasOf(row.Need.Handler); applies && len(decision.Waits) == 0 {
		if decision = r.admission.Decide(need, r.chargesOf(row)...); r.err != nil {
			return nil, true
		}
	}
	if len(decision.Waits) > 0 {
		r.noteWait(h, decision.Waits[0].Need)
		return &decision.Waits[0].Need, false
	}

	isLast := row.Attempts+1 >= h.Settings.Or(rowSettings(row)).MaxAttempts
	j := &job{source: r.Source, row: row, handler: h, weight: h.pace.Weight(), holdsBefore: r.holds.Load()}
	j.mayPrefetch = mayWaitInLine(decision, j.weight) && !isLast
	j.weight.Bytes = r.largeSizes[row.ID]
	if !r.take(j) {
		return nil, true
	}
	r.admission.Reserve(decision)
	if !h.isGo {
		if j.weight.PHP = engine.WholeSlot; j.mayPrefetch {
			j.weight.PHP = j.weight.Load()
		}
		r.phpRoom -= j.weight.PHP
	}
	return nil, false
}

// Meets implements backlog.Picker.
func (r *round) Meets(need rows.Need) (met bool, notFor time.Duration) {
	if need.LargePayload {
		return r.claimed.largeBytes.Load() < largePayloads, 0
	}
	if need.Handler == "" {
		return len(r.admission.Decide(need).Waits) == 0, 0
	}
	h, known := r.lookUp(need.Handler)
	if h == nil {
		return !known, 0 // and Offer ends the walk
	} else if r.outOfSlotsFor(h) {
		return false, 0
	}
	decision := r.admission.Decide(need)
	if len(decision.Waits) == 0 {
		return true, 0
	}
	if r.noteWait(h, need); !need.HidesInPayload() {
		return false, 0 // there are few of these, and each round must note them
	}
	// It is asked about a little early, so that NextChance can time the round in which it is met.
	return false, decision.WaitsAtLeast() - 2*pollInterval
}

// noteWait takes what a job of the handler waits for.
func (r *round) noteWait(h *handler, need rows.Need) {
	if need.Handler == "" {
		return
	}
	if r.catalog.refresh(h); !need.HidesInPayload() {
		r.waiting[h.Name] = true
	}
}

func (r *round) lookUp(name string) (h *handler, known bool) {
	if r.err == nil {
		h, known, r.err = r.catalog.lookUp(r.ctx, name, r.mayDescribe)
	}
	return h, known && r.err == nil
}

// outOfSlotsFor reports that PHP may take only some of the slots, and has.
func (r *round) outOfSlotsFor(h *handler) bool {
	isOut := !h.isGo && r.phpRoom <= 0
	r.waitsForPHP = r.waitsForPHP || isOut
	return isOut
}

func (r *round) outOfMemoryFor(id int64) bool {
	return r.largeSizes[id] > 0 && r.claimed.largeBytes.Load() >= largePayloads
}

// take adds a job to the claim, if there will likely be room for it.
func (r *round) take(j *job) bool {
	if r.bytes >= claimBytes || !r.room.Take(j.weight, j.mayPrefetch) {
		r.batch.NeedsSlot = r.batch.NeedsSlot || r.room.NeedsSlot
		return false
	}
	r.jobs, r.bytes = append(r.jobs, j), r.bytes+j.weight.Bytes
	return true
}
