package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/engine"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// round is one claim. Each of its steps leaves in jobs those that go on to the next.
type round struct {
	*Source
	ctx         context.Context
	measureRoom func() engine.Room
	// quiet reports that nothing is running or unwritten.
	quiet bool

	jobs []*job
	// room and bytes are what is left and what is used after jobs.
	room  engine.Room
	bytes int64
	// phpRoom is what the jobs that find has picked leave of the room for PHP.
	phpRoom int64
	// mayDescribe reports an idle slot, and so a PHP process that can be had for a question.
	mayDescribe bool
	err         error
	// page is what the backlog is about to offer, and edition that of the quotas when the payloads were read.
	page    []rows.Stored
	edition int

	// waiting are the handlers all of whose jobs have to wait.
	waiting map[string]bool

	batch engine.Batch
	// exhausted reports that no further job can run now.
	exhausted bool
}

// run finds jobs, reads their payloads, and then admits and claims them in one short transaction.
func (r *round) run() (err error) {
	r.waiting = map[string]bool{}
	for _, step := range []func() error{r.find, r.load, r.claim} {
		if err = step(); err != nil || len(r.jobs) == 0 {
			break
		}
	}
	if err != nil {
		r.putBack(r.jobs...)
		return err
	}
	if err := r.noteSupply(); err != nil && len(r.batch.Tasks) == 0 {
		return err
	}
	return nil
}

// load reads and decodes the payloads, with no lock held, as far as there is room for them.
func (r *round) load() error {
	found := r.jobs
	r.edition = r.admission.QuotaEdition()
	ids := make([]int64, len(found))
	for i, j := range found {
		ids[i] = j.row.ID
	}
	loaded, err := r.Store.Load(r.ctx, ids, "pending", slices.ContainsFunc(found, func(j *job) bool { return !j.handler.isGo }))
	if err != nil {
		return err
	}
	r.backlog.NoteLost(len(found) - len(loaded))
	for id, row := range loaded {
		if row.PayloadSize > largePayload {
			r.largeSizes[id] = row.PayloadSize
		}
	}

	// The jobs were picked before their sizes were known.
	r.jobs, r.room, r.bytes = nil, r.measureRoom().Soon(), 0
	for i, j := range found {
		row := loaded[j.row.ID]
		if row == nil || row.Need.Handler != j.row.Need.Handler {
			continue
		}
		row.Lane, j.row, j.weight.Bytes = j.row.Lane, row, row.PayloadSize
		if r.outOfMemoryFor(row.ID) || !r.take(j) {
			r.putBack(found[i:]...)
			break
		}
		if err = j.prepare(r.ctx, row.Attempts+1); err == nil {
			err = j.measure(r.ctx)
		}
		if err != nil {
			r.jobs = found
			return err
		}
		j.Since = r.backlog.Arrivals.Since(row.ID)
		if !j.handler.isGo {
			r.place(j)
		}
		if _, isKnown := r.known.byID[row.ID]; isKnown {
			r.known.byID[row.ID] = knownCharge{row.DueAt, j.charges}
		}
	}
	return nil
}

// claim locks the jobs that no other worker has taken, and marks those that are admitted as running here.
func (r *round) claim() error {
	tx, err := r.Store.DB.Begin(r.ctx)
	if err != nil {
		return fmt.Errorf("begin a claim: %w", err)
	}
	defer tx.End()
	if err := r.lock(tx); err != nil || len(r.jobs) == 0 {
		return err
	}
	if err := r.admit(tx); err != nil || len(r.jobs) == 0 {
		return err
	}

	token, now := database.RandomID(), time.Now()
	amended := map[rows.Need][]int64{}
	var charges []admission.Charged
	for _, j := range r.jobs {
		j.Token, j.claimedAt = token, now
		if need := j.need(); need != j.row.Need {
			amended[need] = append(amended[need], j.ID)
		}
		if own := j.decision.Charges(); len(own) > 0 {
			charges = append(charges, admission.Charged{Token: token, JobID: j.ID, Charges: own})
		}
	}
	if err = amendJobs(r.ctx, tx, amended); err == nil {
		err = takeJobs(r.ctx, tx, r.Fleet.ID, attempts(r.jobs))
	}
	if err == nil {
		err = admission.StoreCharges(r.ctx, tx, r.Fleet.ID, charges)
	}
	if database.IsRefusal(err) {
		r.singleOut(err)
		return nil
	} else if err != nil {
		return err
	}
	r.suspects = max(r.suspects-1, 0)

	// They are noted before the commit, or their claims would for a moment look like those that a restore leaves.
	r.claimed.add(r.jobs)
	err = database.Wrap(tx.Commit(r.ctx), "commit a claim")
	for _, j := range r.jobs {
		delete(r.largeSizes, j.ID)
		delete(r.known.byID, j.ID)
		delete(r.redescribed, j.ID)
		r.admission.Start(j.ID, j.decision)
		r.addSupply(j)
		if err == nil {
			r.batch.Tasks = append(r.batch.Tasks, j)
		} else {
			// The commit may have happened. By its token, a hand-back applies only if it did.
			j.Finish(r.ctx, attempt.Result{Verdict: attempt.NotStarted})
		}
	}
	return err
}

// singleOut has the jobs of a refused claim claimed one by one, and steps over one that is refused by itself.
func (r *round) singleOut(refusal error) {
	r.isolation.running = false
	if len(r.jobs) > 1 {
		r.suspects = len(r.jobs)
		r.putBack(r.jobs...)
		return
	}
	r.suspects, r.exhausted = 0, false
	r.health.report("a trigger or a constraint refuses to let a job be claimed", fmt.Errorf("job %d: %w", r.jobs[0].ID, refusal))
	r.backlog.Expect(r.jobs[0].row.Lane, r.jobs[0].ID, patience)
}

func (r *round) lock(tx *database.Tx) error {
	locks, err := lockJobs(r.ctx, tx, attempts(r.jobs))
	if err != nil {
		return err
	}
	r.backlog.NoteLost(len(r.jobs) - len(locks))
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool {
		lock, locked := locks[j.ID]
		// The worker of a claimed job will stop it in a moment. One that has locked a job may yet not admit it, and the job must keep its turn in its key.
		if lock.IsClaimed || (!locked && len(j.charges) > 0) {
			r.backlog.Expect(j.row.Lane, j.ID, time.Second)
		}
		j.Crashes = lock.Crashes
		return !locked || lock.IsClaimed
	})
	return nil
}

// admit keeps the jobs that the limiter lets start on exact counts, that may run beside the others, and that there is room for now.
func (r *round) admit(tx *database.Tx) error {
	locked := r.jobs
	needs := make([]rows.Need, len(locked))
	// A claim is checked against one limit for each handler, so a job that carries another waits for the next claim.
	carried := map[string]rows.Rule{}
	var charges []rows.Charge
	for i, j := range locked {
		needs[i], charges = j.need().Of(j.ID), append(charges, j.charges...)
		if !j.carried.IsZero() {
			name := rows.Fold(j.Handler.Name)
			carried[name] = cmp.Or(carried[name], rows.Rule{Handler: j.Handler.Name, Limit: j.carried})
		}
	}
	if err := r.admission.Verify(r.ctx, tx, needs, carried, charges...); err != nil {
		return err
	}
	if r.admission.QuotaEdition() != r.edition {
		r.putBack(locked...)
		r.jobs = nil
		return nil
	}

	r.jobs, r.room = nil, r.measureRoom()
	for i, j := range locked {
		j.decision = r.admission.Decide(needs[i], j.charges...)
		if len(j.decision.Waits) > 0 || (!j.carried.IsZero() && j.carried != carried[rows.Fold(j.Handler.Name)].Limit) {
			r.putBack(j)
			continue
		}
		alone := needsIsolation(&j.Job)
		if alone && (len(r.jobs) > 0 || !r.quiet) {
			if !r.isolation.request() {
				r.backlog.Expect(j.row.Lane, j.ID, isolationBackoff)
				continue
			}
			r.Log.Warn("holding other jobs back, so that one which was in two workers as they died can run alone", "job", j.ID, "handler", j.Handler.Name)
			r.putBack(locked[i:]...)
			break
		}
		j.prefetched = r.room.Idle == 0
		if mayPrefetch := mayWaitInLine(j.decision, j.weight) && !j.IsLast(); !r.room.Take(j.weight, mayPrefetch) {
			if j.mayPrefetch && !mayPrefetch {
				j.handler.pace.Reset() // only the payload could tell, so find fewer next time
			}
			r.batch.NeedsSlot = r.room.NeedsSlot
			r.putBack(locked[i:]...) // all, to keep the order
			break
		}
		r.admission.Reserve(j.decision)
		r.jobs, r.isolation.running = append(r.jobs, j), alone
		if alone {
			r.putBack(locked[i+1:]...)
			break
		}
	}
	return nil
}

// putBack leaves jobs pending, to be found again in the next round.
func (r *round) putBack(jobs ...*job) {
	for _, j := range jobs {
		r.backlog.Expect(j.row.Lane, j.row.ID, 0)
		r.exhausted = false
	}
}

func attempts(jobs []*job) []*attempt.Job {
	running := make([]*attempt.Job, len(jobs))
	for i, j := range jobs {
		running[i] = &j.Job
	}
	return running
}
