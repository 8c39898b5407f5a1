package wpdb

import (
	"context"
	"database/sql"

	"github.com/jmoiron/sqlx"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/jobs"
)

// Store is the SQL behind the worker and its limiter. It is of no use outside this module.
type Store struct {
	Reader
	queues []string
}

// Reader has the queries that run both inside and outside a claim's transaction.
type Reader struct {
	db *DB
	q  sqlx.QueryerContext
}

// NewStore checks the plugin's tables, and creates or migrates the worker's own.
func NewStore(ctx context.Context, db *DB, scope rows.Scope) (*Store, error) {
	store, err := ExistingStore(ctx, db)
	if err != nil {
		return nil, err
	}
	store.queues = scope.Queues
	return store, db.migrate(ctx, siteSchema)
}

// ExistingStore is for a command that uses only the plugin's tables. The worker's own may be missing, or of any format.
func ExistingStore(ctx context.Context, db *DB) (*Store, error) {
	if err := db.CheckSchema(ctx); err != nil {
		return nil, err
	}
	return &Store{Reader: Reader{db: db, q: db.pool}}, nil
}

// Queues returns those that the store was opened for, in the order in which they are worked.
func (s *Store) Queues() []string {
	return s.queues
}

// Reserved returns a store for a worker's own work. It has half of the connections to itself,
// so that no handler, page or purge can keep it from claiming and recording.
func (s *Store) Reserved() *Store {
	resize(s.db.pool, min(s.db.pool.Stats().MaxOpenConnections, mostConnections/2))
	db, reserved := *s.db, *s
	db.pool = db.reserved
	reserved.db, reserved.q = &db, db.pool
	return &reserved
}

func (s *Store) within(tx *transaction) Reader {
	reader := s.Reader
	reader.q = tx
	return reader
}

// Dispatch is [DB.Dispatch].
func (s *Store) Dispatch(ctx context.Context, request jobs.Request) (int64, error) {
	return s.db.Dispatch(ctx, request)
}

// each runs a query and calls scan for every row. Unlike sqlx's Select it needs no reflection,
// which matters in the queries that every job passes through.
func (r Reader) each(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	result, err := r.q.QueryContext(ctx, query, args...)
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
