package queue

import (
	"context"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// freeLocks deletes the locks of UniqueJob and WithoutOverlapping that the entries' attempts still hold.
// bridge/php/Locks.php begins such a lock's owner with the job's id and the claim's token, in 16 hex digits each.
func freeLocks(ctx context.Context, tx *database.Tx, entries []*rows.Entry) error {
	var owners []any
	for _, entry := range entries {
		switch job := entry.Job; {
		case !entry.Event.EndsClaim(), entry.Event == rows.LeftToEngine, entry.Event == rows.Completed && entry.Note == "":
			// The middleware has yet to run, or has run to its end.
		case job.Token != 0:
			owners = append(owners, fmt.Sprintf("%016x%016x%%", job.ID, job.Token))
		case entry.Applied:
			// A stale job has no claim on record, but a restore may have taken away one of ours.
			owners = append(owners, fmt.Sprintf("%016x%%", job.ID))
		}
	}
	if len(owners) == 0 {
		return nil
	}
	// The owner has no index, and a DELETE that scanned the table would wait for every row that someone has locked.
	var claimed []struct{ Name, Owner string }
	err := tx.SelectContext(ctx, &claimed, `SELECT lock_key name, owner FROM `+tx.Table("locks")+`
		WHERE CHAR_LENGTH(owner) = 64 AND (FALSE`+strings.Repeat(` OR owner LIKE ?`, len(owners))+`)`, owners...)
	for i := 0; i < len(claimed) && err == nil; i++ {
		_, err = tx.ExecContext(ctx, `DELETE FROM `+tx.Table("locks")+` WHERE lock_key = ? AND owner = ?`, claimed[i].Name, claimed[i].Owner)
	}
	if database.ErrorNumber(err) == database.CodeTableDenied {
		return nil // the results matter more, and the next job that wants the lock frees it
	}
	return err
}
