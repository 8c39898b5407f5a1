package queue

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/schema"
)

// Store has the SQL on a site's jobs, for the queues that a worker works. Its methods are in the files *_sql.go.
type Store struct {
	DB     *database.DB
	queues []string
}

// NewStore checks the plugin's tables, and creates or migrates the worker's own.
func NewStore(ctx context.Context, db *database.DB, queues []string) (*Store, error) {
	if err := schema.Prepare(ctx, db); err != nil {
		return nil, err
	}
	return &Store{DB: db, queues: queues}, nil
}

// Queues returns those that the store was opened for, in the order in which they are worked.
func (s *Store) Queues() []string {
	return s.queues
}
