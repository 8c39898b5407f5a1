package wpdb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// ForSite returns the tables of another site in the same database. It shares the connections, so closing it does nothing.
// It is of no use outside this module.
func (db *DB) ForSite(prefix string, tables map[string]string) *DB {
	other := *db
	other.prefix, other.tables, other.borrowed = prefix, tables, true
	return &other
}

// Network is the SQL that concerns all sites of a network at once. It is of no use outside this module.
type Network struct {
	// Roll has only one table, in which the workers of the whole network report, since an idle site hears nothing of them.
	Roll  *Store
	names site.Network
}

// NewNetwork is of no use outside this module.
func NewNetwork(db *DB, names site.Network, queues []string) *Network {
	db = db.ForSite(names.Prefix, map[string]string{"worker_workers": names.Prefix + "queuety_worker_network"})
	return &Network{names: names, Roll: &Store{Reader: Reader{db: db, q: db.pool}, queues: queues}}
}

// OpenRoll sets up the table of the network's workers, and forgets those that have died.
func (n *Network) OpenRoll(ctx context.Context) error {
	db := n.Roll.db
	if err := db.migrate(ctx, networkSchema); err != nil {
		return err
	}
	_, err := db.pool.ExecContext(ctx, `DELETE FROM `+db.table("worker_workers")+` WHERE beat_at < UTC_TIMESTAMP() - INTERVAL ? SECOND`, rows.Grace.Seconds())
	return wrap(err, "open the table of the network's workers")
}

// Workers returns those that serve the whole network.
func (n *Network) Workers(ctx context.Context) ([]rows.Member, error) {
	members, err := n.Roll.membersFrom(ctx, `NULL`, ``)
	if isTableFault(err) {
		return nil, nil
	}
	return members, wrap(err, "list the network's workers")
}

// Sites returns the network's sites by id. One whose options cannot be read is among them, since its boot will say why.
func (n *Network) Sites(ctx context.Context) (sites []rows.NetworkSite, err error) {
	err = n.Roll.each(ctx, `SELECT blog_id, domain, path, (SELECT IFNULL(SUM(CRC32(meta_value)), 0) FROM `+quoteName(n.names.Meta)+`
			WHERE site_id = ? AND meta_key = 'active_sitewide_plugins')
		FROM `+quoteName(n.names.Sites)+` WHERE site_id = ? AND archived <> '1' AND spam = 0 AND deleted = 0 ORDER BY blog_id`,
		[]any{n.names.ID, n.names.ID}, func(row *sql.Rows) error {
			var s rows.NetworkSite
			var path string
			err := row.Scan(&s.ID, &s.Address, &path, &s.Plugins)
			s.Address += strings.TrimRight(path, "/")
			sites = append(sites, s)
			return err
		})
	if err != nil {
		return nil, fmt.Errorf("list the network's sites: %w", err)
	}
	selects := make([]string, len(sites))
	for i, s := range sites {
		selects[i] = `IFNULL(SUM(CRC32(option_value)), 0), IFNULL(MAX(option_value LIKE 'https:%'), 0)
			FROM ` + quoteName(n.prefixOf(s.ID)+"options") + ` WHERE option_name IN ('active_plugins', 'home')`
	}
	var digest int64
	var secure bool
	err = n.selectEach(ctx, selects, []any{&digest, &secure}, func(i int, fault error) {
		if fault == nil {
			sites[i].Plugins, sites[i].Secure = sites[i].Plugins+digest, secure
		}
	})
	return sites, wrap(err, "read the sites' options")
}

// prefixOf follows WordPress's rule. Were a drop-in to have another, a change of plugins would only be noticed later.
func (n *Network) prefixOf(siteID int64) string {
	if siteID == 1 {
		return n.names.Prefix
	}
	return fmt.Sprint(n.names.Prefix, siteID, "_")
}

// sitesPerQuery keeps a query short, and the tables that it holds open few.
const sitesPerQuery = 25

// selectEach runs many SELECTs of one row each, which come without that word, in few queries.
// It calls got for each: with its columns in fields, or with the fault of its tables.
func (n *Network) selectEach(ctx context.Context, selects []string, fields []any, got func(i int, fault error)) error {
	var ask func(from, to int) error
	ask = func(from, to int) error {
		var branches []string
		for i := from; i < to; i++ {
			branches = append(branches, fmt.Sprintf(`(SELECT %d, %s)`, i, selects[i]))
		}
		var i int
		err := n.Roll.each(ctx, strings.Join(branches, ` UNION ALL `), nil, func(row *sql.Rows) error {
			err := row.Scan(append([]any{&i}, fields...)...)
			if err == nil {
				got(i, nil)
			}
			return err
		})
		switch {
		case !isTableFault(err):
			return err
		case to-from == 1:
			got(from, err)
			return nil
		}
		if err := ask(from, (from+to)/2); err != nil {
			return err
		}
		return ask((from+to)/2, to)
	}
	for from := 0; from < len(selects); from += sitesPerQuery {
		if err := ask(from, min(from+sitesPerQuery, len(selects))); err != nil {
			return err
		}
	}
	return nil
}
