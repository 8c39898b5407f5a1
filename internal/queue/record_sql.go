package queue

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Record writes a batch of events, with their log rows, in one transaction. An event that ends a claim
// is written only while the row still shows that claim. After an error, call it again with the same write.
func (s *Store) Record(ctx context.Context, write *rows.Write) error {
	err := s.record(ctx, write, "")
	if database.IsUnfitValue(err) {
		// No later try would fare better, and all results behind these wait. IGNORE stores the nearest value that fits.
		err = s.record(ctx, write, " IGNORE")
	}
	return database.Wrap(err, "write results")
}

func (s *Store) record(ctx context.Context, write *rows.Write, modifier string) error {
	tx, err := s.DB.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.End()

	if write.Unconfirmed {
		if done, err := wasCommitted(ctx, tx, write); done || err != nil {
			return err
		}
		write.Unconfirmed = false
	}
	if write.DeadWorker != 0 {
		if dead, err := fleet.IsStillDead(ctx, tx, write.DeadWorker); !dead || err != nil {
			return err
		}
	}
	claimed, err := verifyClaims(ctx, tx, write)
	if err != nil {
		return err
	}
	applied := slices.DeleteFunc(slices.Clone(write.Entries), func(entry *rows.Entry) bool { return !entry.Applied })
	if err := markReturned(ctx, tx, applied); err != nil {
		return err
	}
	if err := updateJobs(ctx, tx, applied, modifier); err != nil {
		return err
	}
	if err := storeBurials(ctx, tx, write); err != nil {
		return err
	}
	if err := disown(ctx, tx, write); err != nil {
		return err
	}
	if err := freeLocks(ctx, tx, write.Entries); err != nil {
		return err
	}
	if write.FirstLogID, err = insertLogs(ctx, tx, applied, modifier); err != nil {
		return err
	}
	if err := keepFinishTimes(ctx, tx, applied); err != nil {
		return err
	}
	if err := countInBatches(ctx, tx, applied, claimed); err != nil {
		return err
	}
	if err := insertCallbacks(ctx, tx, applied, write.CallbacksFor); err != nil {
		return err
	}
	if write.Webhooks, err = webhooks(ctx, tx); err != nil {
		return err
	}
	// Last, since other workers' results wait for the rows of the keys.
	if err := admission.EndCharges(ctx, tx, chargedOf(write.Entries)); err != nil {
		return err
	}
	err = tx.Commit(ctx)
	write.Unconfirmed = !database.IsConflict(err)
	return err
}

func chargedOf(entries []*rows.Entry) (charged []admission.Charged) {
	for _, entry := range entries {
		if len(entry.Charges) > 0 {
			charged = append(charged, admission.Charged{Token: entry.Job.Token, JobID: entry.Job.ID, Charges: entry.Charges, Began: entry.Began})
		}
	}
	return charged
}

// wasCommitted finds out whether a commit whose reply was lost took effect.
// The read locks, so that it waits for a commit that is still under way.
func wasCommitted(ctx context.Context, tx *database.Tx, write *rows.Write) (bool, error) {
	if write.FirstLogID == 0 {
		// Hand-backs leave no log row. A claim's token makes it safe to write them again.
		return false, nil
	}
	// After a crash the server may give the id to another row, so the row must also be about our first job.
	var ours []int64
	for _, entry := range write.Entries {
		if entry.Applied && entry.Event != rows.HandedBack && entry.Event != rows.Returned {
			ours = append(ours, entry.Job.ID)
			break
		}
	}
	var found []int
	err := tx.SelectContext(ctx, &found, `SELECT 1 FROM `+tx.Table("logs")+` FORCE INDEX (PRIMARY)
		WHERE id = ? AND job_id IN `+database.IDList(ours)+` FOR UPDATE`, write.FirstLogID)
	return len(found) > 0, err
}

// verifyClaims locks the jobs whose claims end here, and marks the entries that may be written.
func verifyClaims(ctx context.Context, tx *database.Tx, write *rows.Write) (map[int64]runningJob, error) {
	var ids []int64
	for _, entry := range write.Entries {
		if entry.Event.ChangesJob() {
			ids = append(ids, entry.Job.ID)
		}
	}
	locking := `FOR UPDATE`
	if write.StaleAfter != nil {
		locking = fmt.Sprintf(`AND job.reserved_at < NOW() - INTERVAL %d SECOND FOR UPDATE SKIP LOCKED`, policy.WholeSeconds(*write.StaleAfter))
	}
	claimed, err := runningJobs(ctx, tx, ids, locking)
	for _, entry := range write.Entries {
		job, running := claimed[entry.Job.ID]
		// A restore can take a claim away and leave its job running. Nobody else can have that, unless we were silent.
		lostClaim := job.token == 0 && entry.Unchallenged && job.createdNumber == entry.Job.Created
		entry.Applied = !entry.Event.EndsClaim() || (running && job.shows(entry.Job, !lostClaim))
		entry.Callbacks = nil
		if entry.Applied && entry.OwesBurial {
			entry.Callbacks = []attempt.Callback{{
				Kind: attempt.BurialCallback, JobID: entry.Job.ID, Created: job.created.Format(time.DateTime), Stale: entry.Event == rows.StaleBuried,
				Failure: &attempt.Failure{Message: database.FitText(entry.Failure.Message, database.TextBytes), Class: database.FitText(entry.Failure.Class, database.ClassBytes)},
			}}
		}
	}
	return claimed, err
}

// webhooks returns the URLs of each event.
func webhooks(ctx context.Context, db database.Reader) (map[string][]string, error) {
	urls := map[string][]string{}
	return urls, db.Each(ctx, `SELECT LOWER(RTRIM(event)), url FROM `+db.Table("webhooks")+` ORDER BY id`, nil, func(row *sql.Rows) error {
		var event, url string
		err := row.Scan(&event, &url)
		urls[event] = append(urls[event], url)
		return err
	})
}

// change is an update that several jobs may share.
type change struct {
	assignments string
	argument    any
}

func changeFor(entry *rows.Entry) change {
	const (
		requeue = `status = 'pending', reserved_at = NULL`
		delay   = `, available_at = UTC_TIMESTAMP() + INTERVAL ? SECOND`
		refund  = `, attempts = GREATEST(attempts, 1) - 1`
	)
	switch entry.Event {
	case rows.Completed:
		return change{assignments: `status = 'completed', completed_at = NOW()`}
	case rows.Retried, rows.StaleRetried:
		return change{requeue + delay + `, error_message = NULL`, policy.WholeSeconds(entry.Delay)}
	case rows.Buried, rows.StaleBuried:
		return change{`status = 'buried', failed_at = NOW(), error_message = ?`, database.FitText(entry.Failure.Message, database.TextBytes)}
	case rows.Snoozed:
		return change{requeue + delay + refund, policy.WholeSeconds(entry.Delay)}
	case rows.HandedBack:
		return change{assignments: requeue + refund}
	default:
		return change{}
	}
}

func updateJobs(ctx context.Context, tx *database.Tx, entries []*rows.Entry, modifier string) error {
	changes := map[change][]int64{}
	for _, entry := range entries {
		if c := changeFor(entry); c.assignments != "" {
			if entry.Unique || entry.Event != rows.Completed { // a recovery does not know
				c.assignments = RestoreHash + c.assignments
			}
			changes[c] = append(changes[c], entry.Job.ID)
		}
	}
	for c, ids := range changes {
		var args []any
		if c.argument != nil {
			args = append(args, c.argument)
		}
		query := `UPDATE` + modifier + ` ` + tx.Table("jobs") + ` FORCE INDEX (PRIMARY) SET ` + c.assignments + ` WHERE id IN ` + database.IDList(ids)
		if _, err := tx.ExecContext(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// keepFinishTimes notes when limited jobs were logged, finer than the logs table's whole seconds.
func keepFinishTimes(ctx context.Context, tx *database.Tx, entries []*rows.Entry) error {
	finishes := database.Insert{Into: tx.Table("worker_finishes") + ` (job_id, logged_at)`, OnConflict: `logged_at = NOW(6)`}
	for _, entry := range entries {
		if entry.Limited && entry.Event == rows.Completed {
			finishes.Add(`(?, NOW(6))`, entry.Job.ID)
		}
	}
	_, err := finishes.Exec(ctx, tx)
	return err
}

// These are the steps that burying or deleting a job by hand shares with a worker's write. The caller has locked the job.

// IsClaimedByUs reports whether one of our workers is running a job.
func IsClaimedByUs(ctx context.Context, tx *database.Tx, id int64) (bool, error) {
	running, err := runningJobs(ctx, tx, []int64{id}, ``)
	return running[id].token != 0, err
}

// NoteBurialByHand stores a burial for the site's listeners. It finds nothing to store if the job was deleted.
func NoteBurialByHand(ctx context.Context, tx *database.Tx, id int64) error {
	burial := &rows.Entry{Event: rows.Buried, Applied: true, Job: &attempt.Job{ID: id}}
	burial.Failure.Class = `QueuetyWorker\BuriedByHand`
	return storeBurials(ctx, tx, &rows.Write{Entries: []*rows.Entry{burial}})
}

// CountAsFailed counts a job in its batch, if it has one, and stores the callbacks that this makes due.
func CountAsFailed(ctx context.Context, tx *database.Tx, job *attempt.Job, completedBefore bool) error {
	entries := []*rows.Entry{{Event: rows.Buried, Job: job}}
	if err := countInBatches(ctx, tx, entries, map[int64]runningJob{job.ID: {completedBefore: completedBefore}}); err != nil {
		return err
	}
	return insertCallbacks(ctx, tx, entries, 0)
}
