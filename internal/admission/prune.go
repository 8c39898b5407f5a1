package admission

import (
	"context"
	"fmt"

	"github.com/queuety-worker/queuety-worker/internal/database"
)

// Prune removes the counts and rules that have served their purpose. The exact time of a run is dropped
// after five minutes, when rounding to a second costs its limit no more than a third of a percent.
func Prune(ctx context.Context, db *database.DB) error {
	if err := SpendAbandoned(ctx, db, 0, nil); err != nil {
		return err
	}
	for _, obsolete := range []struct{ table, key, condition string }{
		{"worker_finishes", "job_id", `logged_at < NOW() - INTERVAL 5 MINUTE`},
		{"worker_limits", "handler, source", `expires_at < UTC_TIMESTAMP()`},
		{"worker_quota_spends", "expires_at", `expires_at < UTC_TIMESTAMP()`},
		{"worker_quota_keys", "meter", fmt.Sprintf(`(%s > UTC_TIMESTAMP() OR held_until > UTC_TIMESTAMP() - INTERVAL %.0f SECOND) IS NOT TRUE`,
			keyExpiry, longestBackoff.Seconds())},
	} {
		if err := db.Prune(ctx, obsolete.table, obsolete.key, obsolete.condition); err != nil {
			return err
		}
	}
	return nil
}
