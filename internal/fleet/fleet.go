// Package fleet knows which workers serve a site, whether they are alive and what they can run. It serves any source of work.
package fleet

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Grace is how long a worker may be silent before the others take it for dead.
const Grace = 12 * time.Second

// Worker is a member of the fleet.
type Worker struct {
	ID     int64
	Host   string
	PID    int
	Slots  int
	Queues []string
}

// ThisWorker returns this process, under a new id.
func ThisWorker(slots int, queues []string) Worker {
	host, _ := os.Hostname() // it is only shown to people
	return Worker{ID: database.RandomID(), Host: host, PID: os.Getpid(), Slots: slots, Queues: queues}
}

// IsAlive is the condition that the worker with the given id has reported within the grace period.
func IsAlive(db database.Reader, workerID string) string {
	return fmt.Sprintf(`IFNULL((SELECT beat_at > UTC_TIMESTAMP(3) - INTERVAL %d SECOND FROM %s alive WHERE alive.id = %s), FALSE)`,
		policy.WholeSeconds(Grace), db.Table("worker_workers"), workerID)
}

// Beat reports that a worker is alive. It also returns whether the worker's row showed its last beats:
// after a restore it does not, and nor do those of the others.
func Beat(ctx context.Context, db *database.DB, worker Worker) (unbroken bool, err error) {
	table := db.Table("worker_workers")
	updated, err := database.Affected(db.Lifeline().ExecContext(ctx, `UPDATE `+table+` SET beat_at = UTC_TIMESTAMP(3)
		WHERE id = ? AND beat_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND`, worker.ID, policy.WholeSeconds(Grace/2)))
	if err == nil && updated == 0 {
		_, err = db.Lifeline().ExecContext(ctx, `INSERT INTO `+table+` (id, host, pid, queues, slots, started_at, beat_at)
		VALUES (?, ?, ?, ?, ?, UTC_TIMESTAMP(), UTC_TIMESTAMP(3)) ON DUPLICATE KEY UPDATE beat_at = UTC_TIMESTAMP(3)`,
			worker.ID, database.FitText(worker.Host, database.ClassBytes), worker.PID, database.FitText(strings.Join(worker.Queues, ","), database.TextBytes), worker.Slots)
	}
	return updated > 0, database.Wrap(err, "report this worker alive")
}

// DeadWorkers returns the workers that have been silent for the grace period. Only one that [Membership.MayJudge] may believe it.
func DeadWorkers(ctx context.Context, db *database.DB) ([]int64, error) {
	var ids []int64
	err := db.Pool().SelectContext(ctx, &ids, `SELECT id FROM `+db.Table("worker_workers")+` known WHERE NOT `+IsAlive(db, "known.id"))
	return ids, database.Wrap(err, "look for dead workers")
}

// IsStillDead locks a worker's row, so that it cannot report back while its jobs are being taken.
func IsStillDead(ctx context.Context, tx *database.Tx, workerID int64) (bool, error) {
	var alive []bool
	err := tx.SelectContext(ctx, &alive, `SELECT beat_at > UTC_TIMESTAMP(3) - INTERVAL ? SECOND
		FROM `+tx.Table("worker_workers")+` WHERE id = ? FOR UPDATE`, policy.WholeSeconds(Grace), workerID)
	return len(alive) == 0 || !alive[0], err
}

// Leave removes a worker from the fleet, which frees the callbacks that it had reserved.
func Leave(ctx context.Context, db *database.DB, workerID int64) error {
	return remove(ctx, db, workerID, `TRUE`)
}

// Dismiss is Leave for a dead worker. It does nothing to one that has reported back.
func Dismiss(ctx context.Context, db *database.DB, workerID int64) error {
	return remove(ctx, db, workerID, fmt.Sprintf(`beat_at <= UTC_TIMESTAMP(3) - INTERVAL %d SECOND`, policy.WholeSeconds(Grace)))
}

func remove(ctx context.Context, db *database.DB, workerID int64, condition string) error {
	_, err := db.Pool().ExecContext(ctx, `DELETE FROM `+db.Table("worker_workers")+` WHERE id = ? AND `+condition, workerID)
	return database.Wrap(err, "remove a worker from the fleet")
}
