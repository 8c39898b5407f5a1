package schema

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// companionDeclined is an option of the site, or of its network, so that it reaches every host and outlasts our tables.
// Only SQL reads it, so no object cache has it.
const companionDeclined = "queuety_worker_no_companion"

// declinedRows is the end of a statement, from its FROM on.
func declinedRows(info site.Info) string {
	if info.Network != nil {
		return `FROM ` + database.QuoteName(info.Network.Meta) + ` WHERE meta_key = ?`
	}
	return `FROM ` + database.QuoteName(info.TablePrefix+"options") + ` WHERE option_name = ?`
}

// IsCompanionDeclined reports that an operator has removed the companion, and has not installed it since.
func IsCompanionDeclined(ctx context.Context, db *database.DB, info site.Info) (declined bool, err error) {
	err = db.Pool().GetContext(ctx, &declined, `SELECT COUNT(*) > 0 `+declinedRows(info), companionDeclined)
	return declined, database.Wrap(err, "read whether the companion is wanted")
}

// DeclineCompanion stores the operator's choice.
func DeclineCompanion(ctx context.Context, db *database.DB, info site.Info, declined bool) error {
	was, err := IsCompanionDeclined(ctx, db, info)
	switch {
	case err != nil || was == declined:
		return err
	case was:
		_, err = db.Pool().ExecContext(ctx, `DELETE `+declinedRows(info), companionDeclined)
	case info.Network != nil:
		_, err = db.Pool().ExecContext(ctx, `INSERT INTO `+database.QuoteName(info.Network.Meta)+` (site_id, meta_key, meta_value) VALUES (?, ?, '1')`,
			info.Network.ID, companionDeclined)
	default:
		_, err = db.Pool().ExecContext(ctx, `REPLACE INTO `+database.QuoteName(info.TablePrefix+"options")+` (option_name, option_value, autoload)
			VALUES (?, '1', 'no')`, companionDeclined)
	}
	return database.Wrap(err, "store whether the companion is wanted")
}
