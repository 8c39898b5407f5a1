package wpdb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Installation is what the worker has stored for one site, in any format. It is of no use outside this module.
type Installation struct {
	db *DB
	// Tables are those that exist, by their full names.
	Tables []string
	// Alive counts the live workers, and Owed the callbacks and burials that have yet to reach the site.
	Alive, Limits, Quotas, Claims, Owed int
	// HasCronMarker reports the option and the event with which --cron numbers the events that it takes.
	HasCronMarker bool
}

// Installation is of no use outside this module.
func (db *DB) Installation(ctx context.Context) (*Installation, error) {
	found := &Installation{db: db}
	alive := fmt.Sprintf(`beat_at > UTC_TIMESTAMP(3) - INTERVAL %.0f SECOND`, rows.Grace.Seconds())
	counted := map[string]struct {
		sum   *int
		where string
	}{
		"worker_workers": {&found.Alive, alive}, "worker_network": {&found.Alive, alive},
		"worker_limits": {&found.Limits, `TRUE`}, "worker_quotas": {&found.Quotas, `TRUE`}, "worker_claims": {&found.Claims, `worker_id <> 0`},
		"worker_callbacks": {&found.Owed, `TRUE`}, "worker_burials": {&found.Owed, `TRUE`},
	}
	for _, table := range append([]ownTable{{name: "worker_network"}}, ownTables...) {
		exists, err := db.hasTable(ctx, db.pool, table.name)
		if exists {
			found.Tables = append(found.Tables, db.tableName(table.name))
		}
		if count, ok := counted[table.name]; ok && exists {
			var n int
			err = db.pool.GetContext(ctx, &n, `SELECT COUNT(*) FROM `+db.table(table.name)+` WHERE `+count.where)
			*count.sum += n
		}
		if err != nil {
			return nil, fmt.Errorf("look at the table %s: %w", db.tableName(table.name), err)
		}
	}
	err := db.pool.GetContext(ctx, &found.HasCronMarker,
		`SELECT COUNT(*) FROM `+quoteName(db.prefix+"options")+` WHERE option_name = 'queuety_worker_cron_taken'`)
	if isTableFault(err) {
		err = nil
	}
	return found, wrap(err, "look at the site's options")
}

// DropTables is one statement, so that a missing privilege leaves them all.
func (i *Installation) DropTables(ctx context.Context) error {
	if len(i.Tables) == 0 {
		return nil
	}
	var quoted []string
	for _, name := range i.Tables {
		quoted = append(quoted, quoteName(name))
	}
	err := i.db.changeSchema(ctx, func(conn *sqlx.Conn) error {
		_, err := conn.ExecContext(ctx, `DROP TABLE IF EXISTS `+strings.Join(quoted, ", "))
		return err
	})
	if errorNumber(err) == errTableDenied {
		err = fmt.Errorf("%w; run this again with the --dsn of a user who has DROP", err)
	}
	return wrap(err, "drop the worker's tables")
}

// EverySite returns the tables of each site by its URL, also of those that are archived or marked as spam or deleted.
// It also reports whether another network shares the installation of WordPress.
func (n *Network) EverySite(ctx context.Context) (sites map[string]*DB, hasOthers bool, err error) {
	sites = map[string]*DB{}
	err = n.Roll.each(ctx, `SELECT blog_id, site_id, CONCAT(domain, path) FROM `+quoteName(n.names.Sites), nil, func(row *sql.Rows) error {
		var which rows.NetworkSite
		var network int64
		err := row.Scan(&which.ID, &network, &which.Address)
		if hasOthers = hasOthers || network != n.names.ID; network == n.names.ID {
			sites[which.Address] = n.Roll.db.ForSite(n.prefixOf(which.ID), nil)
		}
		return err
	})
	return sites, hasOthers, wrap(err, "list the network's sites")
}
