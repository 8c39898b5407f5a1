package wpdb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/policy"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Dispatch queues a job exactly as the plugin would, and returns its id.
func (db *DB) Dispatch(ctx context.Context, request jobs.Request) (int64, error) {
	id, err := dispatch(ctx, (*database.DB)(db), request)
	return id, database.Wrap(err, "dispatch")
}

func dispatch(ctx context.Context, db *database.DB, request jobs.Request) (int64, error) {
	if err := request.Validate(); err != nil {
		return 0, err
	}
	payload, err := jobs.EncodePayload(request.Payload)
	if err != nil {
		return 0, err
	}

	var hash string
	if request.Unique {
		hash = fmt.Sprintf("%x", sha256.Sum256(payload))
		var twin int64
		err := db.Pool().GetContext(ctx, &twin, `SELECT id FROM `+db.Table("jobs")+`
			WHERE handler = ? AND payload_hash = ? AND status IN ('pending', 'processing') LIMIT 1`, request.Handler, hash)
		if !errors.Is(err, sql.ErrNoRows) {
			return twin, err
		}
	}

	inserted, err := db.Pool().ExecContext(ctx, `INSERT INTO `+db.Table("jobs")+`
		(queue, handler, payload, payload_hash, priority, max_attempts, available_at,
			depends_on, concurrency_group, concurrency_limit, cost_units)
		VALUES (?, ?, ?, ?, ?, ?, UTC_TIMESTAMP() + INTERVAL ? SECOND, ?, ?, ?, ?)`,
		cmp.Or(request.Queue, "default"), request.Handler, string(payload), database.OrNull(hash), int(request.Priority),
		cmp.Or(request.MaxAttempts, 3), policy.WholeSeconds(request.Delay),
		database.OrNull(request.DependsOn), database.OrNull(request.Group), database.OrNull(request.GroupLimit), cmp.Or(request.Cost, 1))
	if err != nil {
		return 0, err
	}
	return inserted.LastInsertId()
}
