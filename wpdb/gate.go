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

// tryLock locks the row of that name, in the plugin's locks table if we have no tables of our own.
func (c *Claim) tryLock(ctx context.Context, name string) (bool, error) {
	table, key, other := c.db.table("worker_state"), "name", "value"
	if !c.ownTables {
		table, key, other, name = c.db.table("locks"), "lock_key", "owner", "queuety_worker:"+name
	}
	find := `SELECT 1 FROM ` + table + ` WHERE ` + key + ` = ?`

	var exists, locked []int
	err := c.tx.SelectContext(ctx, &exists, find, name)
	if err == nil && len(exists) == 0 {
		// The row is made outside the transaction, which may be undone.
		_, err = c.db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+table+` (`+key+`, `+other+`) VALUES (?, 0)`, name)
	}
	if err == nil {
		err = c.tx.SelectContext(ctx, &locked, find+` FOR UPDATE SKIP LOCKED`, name)
	}
	if err != nil {
		return false, fmt.Errorf("take the lock %s: %w", name, err)
	}
	return len(locked) > 0, nil
}
