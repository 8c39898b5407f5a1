package network

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/fleet"
	"github.com/queuety-worker/queuety-worker/internal/schema"
	"github.com/queuety-worker/queuety-worker/internal/site"
)

// ListedSite is a site of a network that is neither archived, spam nor deleted.
type ListedSite struct {
	ID int64
	// Address is its domain and path, as --url takes them. Secure reports that its home is reached by HTTPS.
	Address string
	Secure  bool
	// Plugins changes with the lists of its active plugins.
	Plugins int64
	// isLocked reports that its options are, so that Secure and Plugins are not known.
	isLocked bool
}

// URL is where the site is to be booted.
func (s ListedSite) URL() string {
	if s.Secure {
		return "https://" + s.Address
	}
	return s.Address
}

// Tables is the SQL that concerns all sites of a network at once.
type Tables struct {
	// Base is under the base prefix. Its table of workers is that in which those of the whole network report, since an idle site hears nothing of them.
	Base   *database.DB
	queues []string
	names  site.Network
	// locked has the error of each SELECT that is known to meet a locked table.
	locked sync.Map
}

// NewTables takes the queues that this worker reports as its own.
func NewTables(db *database.DB, names site.Network, queues []string) *Tables {
	db = db.ForSite(names.Prefix, map[string]string{"worker_workers": names.Prefix + "queuety_worker_network"})
	return &Tables{names: names, Base: db, queues: queues}
}

// PrepareFleet sets up the table of the network's workers, and forgets those that have died.
func (n *Tables) PrepareFleet(ctx context.Context) error {
	db := n.Base
	if err := schema.Migrate(ctx, db, schema.OfNetwork); err != nil {
		return err
	}
	_, err := db.Pool().ExecContext(ctx, `DELETE FROM `+db.Table("worker_workers")+` WHERE beat_at < UTC_TIMESTAMP() - INTERVAL ? SECOND`, fleet.Grace.Seconds())
	return database.Wrap(err, "open the table of the network's workers")
}

// Workers returns those that serve the whole network.
func (n *Tables) Workers(ctx context.Context) ([]fleet.Member, error) {
	members, err := fleet.MembersWithoutAbilities(ctx, n.Base)
	if database.IsTableFault(err) {
		return nil, nil
	}
	return members, database.Wrap(err, "list the network's workers")
}

// Sites returns the network's sites by id. One whose options cannot be read is among them, since its boot will say why.
func (n *Tables) Sites(ctx context.Context) (sites []ListedSite, err error) {
	err = n.Base.Each(ctx, `SELECT blog_id, domain, path, (SELECT IFNULL(SUM(CRC32(meta_value)), 0) FROM `+database.QuoteName(n.names.Meta)+`
			WHERE site_id = ? AND meta_key = 'active_sitewide_plugins')
		FROM `+database.QuoteName(n.names.Sites)+` WHERE site_id = ? AND archived <> '1' AND spam = 0 AND deleted = 0 ORDER BY blog_id`,
		[]any{n.names.ID, n.names.ID}, func(row *sql.Rows) error {
			var s ListedSite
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
			FROM ` + database.QuoteName(n.prefixOf(s.ID)+"options") + ` WHERE option_name IN ('active_plugins', 'home')`
	}
	var digest int64
	var secure bool
	err = n.selectEach(ctx, selects, []any{&digest, &secure}, func(i int, fault error) {
		if sites[i].isLocked = database.IsLocked(fault); fault == nil {
			sites[i].Plugins, sites[i].Secure = sites[i].Plugins+digest, secure
		}
	})
	return sites, database.Wrap(err, "read the sites' options")
}

// prefixOf follows WordPress's rule. Were a drop-in to have another, a change of plugins would only be noticed later.
func (n *Tables) prefixOf(siteID int64) string {
	if siteID == 1 {
		return n.names.Prefix
	}
	return fmt.Sprint(n.names.Prefix, siteID, "_")
}

// EverySite returns the tables of each site by its URL, also of those that are archived or marked as spam or deleted.
// It also reports whether another network shares the installation of WordPress.
func (n *Tables) EverySite(ctx context.Context) (sites map[string]*database.DB, hasOthers bool, err error) {
	sites = map[string]*database.DB{}
	err = n.Base.Each(ctx, `SELECT blog_id, site_id, CONCAT(domain, path) FROM `+database.QuoteName(n.names.Sites), nil, func(row *sql.Rows) error {
		var which ListedSite
		var network int64
		err := row.Scan(&which.ID, &network, &which.Address)
		if hasOthers = hasOthers || network != n.names.ID; network == n.names.ID {
			sites[which.Address] = n.Base.ForSite(n.prefixOf(which.ID), nil)
		}
		return err
	})
	return sites, hasOthers, database.Wrap(err, "list the network's sites")
}
