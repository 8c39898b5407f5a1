// Package wpdb opens a site's MySQL or MariaDB database, dispatches jobs, and gives a handler its site for queries of its own.
package wpdb

import (
	"context"
	"database/sql"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Config says where the tables are.
type Config struct {
	// DSN is user:password@tcp(host:3306)/name as go-sql-driver/mysql reads it, or a mysql:// URL.
	DSN string
	// TablePrefix is WordPress's $table_prefix. It defaults to "wp_".
	TablePrefix string
	// Tables gives the full names of renamed tables by their short names, such as "jobs".
	Tables map[string]string
	// CAFile, if set, turns on TLS and names the PEM file of the authority that the server must have its certificate from.
	CAFile string
}

// DB is a pool of connections to one site's tables. It is safe for concurrent use.
type DB database.DB

// Open connects, and explains what to change if it cannot.
func Open(ctx context.Context, config Config) (*DB, error) {
	if err := schema.CheckShortNames(config.Tables); err != nil {
		return nil, err
	}
	db, err := database.Open(ctx, database.Config{DSN: config.DSN, TablePrefix: config.TablePrefix, Tables: config.Tables, CAFile: config.CAFile})
	return (*DB)(db), err
}

// Close closes the connections.
func (db *DB) Close() error {
	return (*database.DB)(db).Close()
}

// Site is the WordPress site of a running job, for a handler's own queries.
type Site struct {
	// DB has connections that only handlers use, so no query or transaction can hold up the worker, or jobs.Dispatch.
	// The worker sizes and closes it. The server ends a transaction that is silent for 10 seconds.
	//
	// WordPress does not hear of writes: they fire no hook, and leave its object cache stale.
	DB *sql.DB
	// Prefix is $wpdb->prefix. On a network it is that of the job's own site, such as "wp_2_".
	Prefix string
}

type siteKey struct{}

// NewContext returns a context that carries site. The worker does this for each job; a test may do it too.
func NewContext(ctx context.Context, site *Site) context.Context {
	return context.WithValue(ctx, siteKey{}, site)
}

// FromContext returns the site of a handler's context, or nil for a context that has none.
func FromContext(ctx context.Context) *Site {
	site, _ := ctx.Value(siteKey{}).(*Site)
	return site
}
