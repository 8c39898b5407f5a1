package admin

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Pause keeps all workers, the plugin's too, from claiming the jobs of a queue.
func Pause(ctx context.Context, db *database.DB, queue string) error {
	// A name that no job could have would be cut short by a server that is not strict.
	err := jobs.Request{Handler: "any", Queue: queue}.Validate()
	if err == nil {
		_, err = db.Pool().ExecContext(ctx, `INSERT INTO `+db.Table("queue_states")+` (queue, paused, paused_at)
			VALUES (?, 1, NOW()) ON DUPLICATE KEY UPDATE paused = 1, paused_at = NOW()`, queue)
	}
	return database.Wrap(err, "pause the queue")
}

// Resume ends a queue's pause, and reports whether it had one.
func Resume(ctx context.Context, db *database.DB, queue string) (bool, error) {
	changed, err := database.Affected(db.Pool().ExecContext(ctx, `DELETE FROM `+db.Table("queue_states")+` WHERE queue = ?`, queue))
	return changed > 0, database.Wrap(err, "resume the queue")
}
