package hooks

import (
	"context"
	"database/sql"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/history"
)

// dueRetries returns only what an agenda needs of each.
func dueRetries(ctx context.Context, db *database.DB, kind history.Kind) (runs []*history.Run, err error) {
	query := `SELECT id, hook, group_name, due_at FROM ` + db.Table("worker_runs") + ` FORCE INDEX (idx_outcome)
		WHERE outcome = 'waiting' AND due_at <= UTC_TIMESTAMP(3) AND claim = 0 AND kind = ?`
	err = db.Each(ctx, query, []any{string(kind)}, func(row *sql.Rows) error {
		run := &history.Run{}
		runs = append(runs, run)
		return row.Scan(&run.ID, &run.Hook, &run.Group, &run.DueAt)
	})
	return runs, database.Wrap(err, "look for retries")
}

// readRetry completes a retry from its row, and reports whether that still waits.
func readRetry(ctx context.Context, tx *database.Tx, run *Run) (isDue bool, err error) {
	found, err := history.Read(ctx, tx, `WHERE id = ? AND outcome = 'waiting' AND claim = 0 FOR UPDATE`, run.ID)
	if len(found) > 0 {
		found[0].Claim, found[0].WorkerID = run.Claim, run.WorkerID
		run.Run = *found[0]
	}
	return len(found) > 0, err
}

func storeClaims(ctx context.Context, tx *database.Tx, workerID int64, kind history.Kind, claims []*Claim) error {
	insert := database.Insert{Into: tx.Table("worker_hook_claims") + ` (token, worker_id, kind, line, note)`}
	var charged []admission.Charged
	for _, c := range claims {
		insert.Add(`(?,?,?,?,?)`, c.Token, workerID, string(kind), []byte(c.need.Group), c.Note)
		if charged = append(charged, admission.Charged{Token: c.Token, Charges: c.charges}); c.hasRetry {
			if _, err := tx.ExecContext(ctx, `UPDATE `+tx.Table("worker_runs")+` SET claim = ? WHERE id = ?`, c.Token, c.Unstarted[0].ID); err != nil {
				return database.Wrap(err, "claim a retry")
			}
		}
	}
	if _, err := insert.Exec(ctx, tx); err != nil {
		return database.Wrap(err, "claim %ss", kind)
	}
	return admission.StoreCharges(ctx, tx, workerID, charged)
}

// endClaims frees their places, and the retries of theirs that have not started.
func endClaims(ctx context.Context, tx *database.Tx, claims []*Claim) error {
	var tokens []int64
	for _, c := range claims {
		tokens = append(tokens, c.Token)
		if !c.IsInherited && !c.hasRetry {
			continue
		}
		var ids []int64
		err := tx.SelectContext(ctx, &ids, `SELECT id FROM `+tx.Table("worker_runs")+` WHERE outcome = 'waiting' AND claim = ?`, c.Token)
		if len(ids) > 0 {
			_, err = tx.ExecContext(ctx, `UPDATE `+tx.Table("worker_runs")+` SET claim = 0 WHERE id IN `+database.IDList(ids))
		}
		if err != nil {
			return database.Wrap(err, "hand back a retry")
		}
	}
	if len(tokens) == 0 {
		return nil
	}
	table := tx.Table("worker_hook_claims")
	_, err := tx.ExecContext(ctx, `DELETE `+table+` FROM `+table+` FORCE INDEX (PRIMARY) WHERE token IN `+database.IDList(tokens))
	return database.Wrap(err, "end a claim")
}

// strayClaims returns those of workers that are silent, and those in this worker's name: a restore can bring back one that it has released.
func strayClaims(ctx context.Context, db *database.DB, kind history.Kind, workerID int64) (claims []*Claim, owners []int64, err error) {
	query := `SELECT token, note, worker_id FROM ` + db.Table("worker_hook_claims") + ` claim
		WHERE kind = ? AND (worker_id = ? OR NOT ` + fleet.IsAlive(db, "claim.worker_id") + `)`
	err = db.Each(ctx, query, []any{string(kind), workerID}, func(row *sql.Rows) error {
		c, owner := &Claim{IsInherited: true}, int64(0)
		err := row.Scan(&c.Token, &c.Note, &owner)
		claims, owners = append(claims, c), append(owners, owner)
		return err
	})
	return claims, owners, database.Wrap(err, "look for the claims of dead workers")
}

// inherit makes a claim this worker's, with the runs that were under way, and reports whether it was still its owner's, and the owner still dead.
func inherit(ctx context.Context, db *database.DB, c *Claim, owner, workerID int64) (isOurs bool, err error) {
	err = db.Transact(ctx, func(tx *database.Tx) error {
		if owner != workerID {
			if isDead, err := fleet.IsStillDead(ctx, tx, owner); !isDead || err != nil {
				return err
			}
		}
		table := tx.Table("worker_hook_claims")
		var found []int64
		err := tx.SelectContext(ctx, &found, `SELECT token FROM `+table+` WHERE token = ? AND worker_id = ? FOR UPDATE`, c.Token, owner)
		if isOurs = len(found) > 0; !isOurs {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE `+table+` SET worker_id = ? WHERE token = ?`, workerID, c.Token); err != nil {
			return err
		}
		running, err := history.Read(ctx, tx, `WHERE outcome = 'running' AND claim = ?`, c.Token)
		for _, run := range running {
			run.Outcome, run.Failure = history.Lost, LostFailure
			c.Ended = append(c.Ended, &Run{Run: *run})
		}
		return err
	})
	return isOurs && err == nil, database.Wrap(err, "take over the claim of a dead worker")
}
