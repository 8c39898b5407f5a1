package admin

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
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

// IsHookAndNoQueue reports a name that a hook has, but no job, pause or worker as its queue. Whoever goes on will meet any error again.
func IsHookAndNoQueue(ctx context.Context, db *database.DB, name string) bool {
	var isQueue bool
	err := db.Pool().GetContext(ctx, &isQueue, `SELECT EXISTS (SELECT 1 FROM `+db.Table("jobs")+` WHERE queue = ?)
		OR EXISTS (SELECT 1 FROM `+db.Table("queue_states")+` WHERE queue = ?)`, name, name)
	if isQueue || (err != nil && database.ErrorNumber(err) != database.CodeNoTable) {
		return false
	}
	isHook, _ := KnowsHook(ctx, db, name)
	live, _ := fleet.Live(ctx, db)
	return isHook && !slices.ContainsFunc(live, func(m fleet.Member) bool { return m.Serves(name) })
}
