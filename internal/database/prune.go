package database

import (
	"context"
)

// Prune deletes the rows of a table that meet a condition, in the order of key. It goes in steps, so that nobody waits long for its locks.
func (db *DB) Prune(ctx context.Context, short, key, condition string) (err error) {
	const step = 1000
	for deleted := int64(step); deleted == step && err == nil; {
		deleted, err = Affected(db.pool.ExecContext(ctx, `DELETE FROM `+db.Table(short)+` WHERE `+condition+` ORDER BY `+key+` LIMIT ?`, step))
	}
	return Wrap(err, "prune %s", db.TableName(short))
}
