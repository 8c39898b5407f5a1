package database

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"
)

// Reader is a [DB] or a [Tx], for the queries that run both inside and outside a transaction.
type Reader interface {
	Table(short string) string
	TableName(short string) string
	Querier() sqlx.QueryerContext
	Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error
}

// Table is [DB.Table].
func (tx *Tx) Table(short string) string { return tx.db.Table(short) }

// TableName is [DB.TableName].
func (tx *Tx) TableName(short string) string { return tx.db.TableName(short) }

// Querier implements [Reader].
func (tx *Tx) Querier() sqlx.QueryerContext { return tx.Conn }

// Querier implements [Reader].
func (db *DB) Querier() sqlx.QueryerContext { return db.pool }

// Each is [DB.Each] within the transaction.
func (tx *Tx) Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	return each(ctx, tx.Conn, query, args, scan)
}

// Each runs a query and calls scan for every row. Unlike sqlx's Select it needs no reflection,
// which matters in the queries that every job passes through.
func (db *DB) Each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	return each(ctx, db.pool, query, args, scan)
}

func each(ctx context.Context, q sqlx.QueryerContext, query string, args []any, scan func(*sql.Rows) error) error {
	result, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		if err := scan(result); err != nil {
			return err
		}
	}
	return result.Err()
}
