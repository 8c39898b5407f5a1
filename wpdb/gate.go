package wpdb

import (
	"context"
	"fmt"
)

// TryGate takes the lock under which limited jobs are counted and admitted, for the rest of the claim.
// It does not wait for another worker to leave, so jobs that need no admission are never held up.
//
// The whole fleet shares one row. That leaves no order of locks to get wrong and no table to grow,
// and each passage admits a batch.
func (c *Claim) TryGate(ctx context.Context) (bool, error) {
	return c.tryLock(ctx, "gate")
}

// tryLock locks the row of that name. A worker without tables of its own uses the plugin's locks table,
// and ours as well should someone else have created it since.
func (c *Claim) tryLock(ctx context.Context, name string) (bool, error) {
	locked, err := c.tryLockRow(ctx, c.db.table("worker_state"), "name", "value", name)
	if number := errorNumber(err); !c.ownTables && (locked || number == errNoTable || number == errTableDenied) {
		locked, err = c.tryLockRow(ctx, c.db.table("locks"), "lock_key", "owner", "queuety_worker:"+name)
	}
	if err != nil {
		return false, fmt.Errorf("take the lock %s: %w", name, err)
	}
	return locked, nil
}

func (c *Claim) tryLockRow(ctx context.Context, table, key, other, name string) (bool, error) {
	find := `SELECT 1 FROM ` + table + ` WHERE ` + key + ` = ?`
	var exists, locked []int
	err := c.tx.SelectContext(ctx, &exists, find, name)
	if err == nil && len(exists) == 0 {
		// The row is made outside the transaction, which may be undone.
		_, err = c.db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+table+` (`+key+`, `+other+`) VALUES (?, '0')`, name)
	}
	if err == nil {
		err = c.tx.SelectContext(ctx, &locked, find+` FOR UPDATE SKIP LOCKED`, name)
	}
	return len(locked) > 0, err
}
