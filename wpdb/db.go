// Package wpdb talks to Queuety's tables in a site's MySQL or MariaDB database.
package wpdb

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

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/internal/site"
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
	// Site is the connection that a booted site reported. It applies where DSN is empty.
	Site *site.Database
}

// DB is a pool of connections to one site's tables. It is safe for concurrent use.
type DB struct {
	pool *sqlx.DB
	// reserved is the pool of [Store.Reserved].
	reserved *sqlx.DB
	// lifeline carries only the heartbeat, which a pool full of waiting queries must not silence.
	lifeline *sqlx.DB
	// handlers is [Site.DB].
	handlers *sqlx.DB
	prefix   string
	tables   map[string]string
	// tasks has a lock for each task of [Store.Alone].
	tasks *sync.Map
	// borrowed reports that the connections are another DB's.
	borrowed bool
}

// mostConnections are those beside the lifeline.
const mostConnections = rows.UsualConnections - 1

// Open connects, and explains what to change if it cannot.
func Open(ctx context.Context, config Config) (*DB, error) {
	if err := checkShortNames(config.Tables); err != nil {
		return nil, err
	}
	driverConfig, err := config.driverConfig()
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(driverConfig)
	if err != nil {
		return nil, fmt.Errorf("configure the database connection: %w", err)
	}
	db := &DB{
		pool: newPool(connector, mostConnections), reserved: newPool(connector, mostConnections/2), lifeline: newPool(connector, 1),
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

func (db *DB) tableName(short string) string {
	return cmp.Or(db.tables[short], db.prefix+"queuety_"+short)
}

// table is the quoted name of a table.
func (db *DB) table(short string) string {
	return quoteName(db.tableName(short))
}

func quoteName(table string) string {
	return "`" + strings.ReplaceAll(table, "`", "``") + "`"
}
