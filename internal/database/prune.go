package database

import (
	"context"
)

// Prune deletes the rows of a table that meet a condition, in the order of key.
func (db *DB) Prune(ctx context.Context, short, key, condition string) error {
	return Wrap(db.DeleteInSteps(ctx, `DELETE FROM `+db.Table(short)+` WHERE `+condition+` ORDER BY `+key), "prune %s", db.TableName(short))
}

// DeleteInSteps keeps each transaction short, so that nobody waits long for its locks.
func (db *DB) DeleteInSteps(ctx context.Context, query string) error {
	const step = 1000
	for deleted := int64(step); deleted == step; {
		result, err := db.pool.ExecContext(ctx, query+` LIMIT ?`, step)
		if err != nil {
			return err
		}
		if deleted, err = result.RowsAffected(); err != nil {
			return err
		}
	}
	return nil
}
