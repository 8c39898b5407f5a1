// Package wpdb opens a site's MySQL or MariaDB database, dispatches jobs, and gives a handler its site for queries of its own.
package wpdb

import (
	"context"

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
