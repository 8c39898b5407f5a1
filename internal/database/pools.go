package database

import (
	"database/sql"

	"github.com/jmoiron/sqlx"
)

// A worker opens at most these many connections, PHP's aside: with room to spare, and under a tight cap.
// Either is enough for any number of slots, because claims and results are batched.
const (
	UsualConnections  = 9
	FewestConnections = 6
)

// Pool runs statements outside a transaction.
func (db *DB) Pool() *sqlx.DB { return db.pool }

// Lifeline is for the heartbeat alone.
func (db *DB) Lifeline() *sqlx.DB { return db.lifeline }

// HandlerPool is for the queries of Go handlers.
func (db *DB) HandlerPool() *sql.DB { return db.handlers.DB }

// Reserve sets half of the connections aside for a worker's own work, so that no handler, page or purge
// can keep it from claiming and recording. It returns [DB.Reserved].
func (db *DB) Reserve() *DB {
	resize(db.pool, min(db.pool.Stats().MaxOpenConnections, mostConnections/2))
	return db.Reserved()
}

// Reserved returns the same tables on the connections that are set aside.
func (db *DB) Reserved() *DB {
	reserved := *db
	reserved.pool = db.reserved
	return &reserved
}

// OpenConnections counts those of all pools.
func (db *DB) OpenConnections() int {
	return db.pool.Stats().OpenConnections + db.reserved.Stats().OpenConnections + db.lifeline.Stats().OpenConnections +
		db.handlers.Stats().OpenConnections
}

// LimitConnections divides so many among the pools: one for the heartbeat, and the larger half of the rest for
// [DB.Reserve]. With [FewestConnections] each pool still has one more than its calls of [DB.Alone] can hold.
func (db *DB) LimitConnections(most int) {
	resize(db.pool, (most-1)/2)
	resize(db.reserved, most/2)
}

func resize(pool *sqlx.DB, size int) {
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
}

// HandlersHaveConnected reports whether a Go handler has ever made a query of its own.
func (db *DB) HandlersHaveConnected() bool {
	stats := db.handlers.Stats()
	return stats.OpenConnections > 0 || stats.MaxIdleTimeClosed > 0
}

// LimitHandlers bounds the connections of [DB.HandlerPool].
func (db *DB) LimitHandlers(most int) {
	resize(db.handlers, most)
}
