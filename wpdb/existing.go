package wpdb

import (
	"context"
	"fmt"
)

// ExistingStore is [NewStore] for an operator's command: it uses the worker's own tables if they are there, and creates none.
func ExistingStore(ctx context.Context, db *DB) (*Store, error) {
	if err := db.CheckSchema(ctx); err != nil {
		return nil, err
	}
	store := &Store{Reader: Reader{db: db, q: db.pool}}
	for _, table := range ownTables {
		_, err := db.pool.ExecContext(ctx, `SELECT 1 FROM `+db.table(table.name)+` LIMIT 0`)
		if number := errorNumber(err); number == errNoTable || number == errTableDenied {
			store.Lacking = err
			return store, nil
		} else if err != nil {
			return nil, fmt.Errorf("look for the worker's own tables: %w", err)
		}
	}
	var format int
	err := db.pool.GetContext(ctx, &format, `SELECT IFNULL(MAX(value), 0) FROM `+db.table("worker_state")+` WHERE name = 'format'`)
	if err != nil {
		return nil, fmt.Errorf("read the format of the worker's own tables: %w", err)
	}
	if format > ownFormat {
		return nil, fmt.Errorf("the worker's own tables have format %d, and this release knows only %d; upgrade queuety-worker", format, ownFormat)
	}
	store.ownTables = true
	return store, nil
}
