package schema

import (
	"context"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
)

// Installation is what the worker has stored for one site, in any format.
type Installation struct {
	db *database.DB
	// Tables are those that exist, by their full names.
	Tables []string
	// Alive counts the live workers, and Owed the callbacks and burials that have yet to reach the site.
	Alive, Limits, Quotas, Claims, Owed, Runs, HookRules int
	// HasCronMarker reports the options and the event with which workers number their writes to WP-Cron's schedule.
	HasCronMarker bool
}

// FindInstallation changes nothing.
func FindInstallation(ctx context.Context, db *database.DB) (*Installation, error) {
	found := &Installation{db: db}
	alive := fmt.Sprintf(`beat_at > UTC_TIMESTAMP(3) - INTERVAL %.0f SECOND`, fleet.Grace.Seconds())
	counted := map[string]struct {
		sum   *int
		where string
	}{
		"worker_workers": {&found.Alive, alive}, "worker_network": {&found.Alive, alive},
		"worker_limits": {&found.Limits, `TRUE`}, "worker_quotas": {&found.Quotas, `TRUE`}, "worker_claims": {&found.Claims, `worker_id <> 0`},
		"worker_runs": {&found.Runs, `TRUE`}, "worker_hook_rules": {&found.HookRules, `TRUE`},
		"worker_callbacks": {&found.Owed, `TRUE`}, "worker_burials": {&found.Owed, `TRUE`},
	}
	for _, table := range append([]Table{{Name: "worker_network"}}, OwnTables...) {
		exists, err := hasTable(ctx, db, db.Pool(), table.Name)
		if exists {
			found.Tables = append(found.Tables, db.TableName(table.Name))
		}
		if count, ok := counted[table.Name]; ok && exists {
			var n int
			err = db.Pool().GetContext(ctx, &n, `SELECT COUNT(*) FROM `+db.Table(table.Name)+` WHERE `+count.where)
			*count.sum += n
		}
		if err != nil {
			return nil, fmt.Errorf("look at the table %s: %w", db.TableName(table.Name), err)
		}
	}
	err := db.Pool().GetContext(ctx, &found.HasCronMarker,
		`SELECT EXISTS (SELECT 1 FROM `+database.QuoteName(db.Prefix()+"options")+` WHERE option_name LIKE 'queuety_worker_cron_%' LIMIT 1)`)
	if database.IsTableFault(err) {
		err = nil
	}
	return found, database.Wrap(err, "look at the site's options")
}

// DropTables is one statement, so that a missing privilege leaves them all.
func (i *Installation) DropTables(ctx context.Context) error {
	if len(i.Tables) == 0 {
		return nil
	}
	var quoted []string
	for _, name := range i.Tables {
		quoted = append(quoted, database.QuoteName(name))
	}
	err := changeSchema(ctx, i.db, func(conn *sqlx.Conn) error {
		_, err := conn.ExecContext(ctx, `DROP TABLE IF EXISTS `+strings.Join(quoted, ", "))
		return err
	})
	if database.ErrorNumber(err) == database.CodeTableDenied {
		err = fmt.Errorf("%w; run this again with the --dsn of a user who has DROP", err)
	}
	return database.Wrap(err, "drop the worker's tables")
}
