// Package database has a site's connections, table names and transactions, and helpers for writing SQL.
// The statements themselves are with the features that own them.
package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/site"
)

// Config is that of package wpdb, and what a booted site adds.
type Config struct {
	DSN, TablePrefix, CAFile string
	Tables                   map[string]string
	// Site is the connection that a booted site reported. It applies where DSN is empty.
	Site *site.Database
	// ManySites reports that the sites of a network share the connections. The worker's own
	// statements then soon give up on a locked table, so that one site cannot hold them all.
	ManySites bool
}

// DB is a pool of connections to one site's tables. It is safe for concurrent use.
type DB struct {
	pool *sqlx.DB
	// reserved is the pool of [DB.Reserve].
	reserved *sqlx.DB
	// lifeline carries only the heartbeat, which a pool full of waiting queries must not silence.
	lifeline *sqlx.DB
	// handlers is [DB.HandlerPool].
	handlers *sqlx.DB
	prefix   string
	tables   map[string]string
	// tasks has a lock for each task of [DB.Alone].
	tasks *sync.Map
	// borrowed reports that the connections are another DB's.
	borrowed bool
}

// mostConnections are those beside the lifeline.
const mostConnections = UsualConnections - 1

// Open connects, and explains what to change if it cannot.
func Open(ctx context.Context, config Config) (*DB, error) {
	driverConfig, err := config.driverConfig()
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(driverConfig)
	if err != nil {
		return nil, fmt.Errorf("configure the database connection: %w", err)
	}
	own := connector
	if config.ManySites {
		impatient := driverConfig.Clone()
		impatient.Params["lock_wait_timeout"] = "1" // the least that MySQL takes
		if own, err = mysql.NewConnector(impatient); err != nil {
			return nil, fmt.Errorf("configure the database connection: %w", err)
		}
	}
	db := &DB{
		pool: newPool(connector, mostConnections), reserved: newPool(own, mostConnections/2), lifeline: newPool(own, 1),
		handlers: newPool(connector, 1),
		prefix:   cmp.Or(config.TablePrefix, "wp_"), tables: config.Tables, tasks: &sync.Map{},
	}
	// Not the lifeline, which a server that is out of connections would not give back.
	db.pool.SetConnMaxLifetime(10 * time.Minute)
	db.reserved.SetConnMaxLifetime(10 * time.Minute)
	db.handlers.SetConnMaxLifetime(10 * time.Minute)
	// The driver's timeout covers only the dial, and a server may accept and then say nothing.
	ctx, cancel := context.WithTimeout(ctx, driverConfig.Timeout)
	defer cancel()
	if err := db.pool.PingContext(ctx); err != nil {
		_ = db.Close()
		return nil, explainConnect(err, driverConfig)
	}
	return db, nil
}

func newPool(connector driver.Connector, size int) *sqlx.DB {
	pool := sqlx.NewDb(sql.OpenDB(primaryConnector{connector}), "mysql")
	resize(pool, size)
	pool.SetConnMaxIdleTime(silenceLimit / 2)
	return pool
}

// Close closes the connections.
func (db *DB) Close() error {
	if db.borrowed {
		return nil
	}
	return errors.Join(db.pool.Close(), db.reserved.Close(), db.lifeline.Close(), db.handlers.Close())
}

// Prefix is WordPress's $table_prefix.
func (db *DB) Prefix() string {
	return db.prefix
}

// TableName is the full name of a table of the plugin's or the worker's, given a short one such as "jobs".
func (db *DB) TableName(short string) string {
	return cmp.Or(db.tables[short], db.prefix+"queuety_"+short)
}

// Table is the quoted name of a table.
func (db *DB) Table(short string) string {
	return QuoteName(db.TableName(short))
}

// QuoteName makes any table's name safe in a statement.
func QuoteName(table string) string {
	return "`" + strings.ReplaceAll(table, "`", "``") + "`"
}

// ForSite returns the tables of another site in the same database. It shares the connections, so closing it does nothing.
func (db *DB) ForSite(prefix string, tables map[string]string) *DB {
	other := *db
	other.prefix, other.tables, other.borrowed = prefix, tables, true
	return &other
}
