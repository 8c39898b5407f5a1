package wpdb

import (
	"context"
	"crypto/rand"
)

// TryGate takes the lock under which limited jobs are counted and admitted, for the rest of the claim.
// It does not wait for another worker to leave, so jobs that need no admission are never held up.
//
// The whole fleet shares one row. That leaves no order of locks to get wrong and no table to grow,
// and each passage admits a batch.
func (c *Claim) TryGate(ctx context.Context) (bool, error) {
	return c.tryLock(ctx, "gate")
}

// tryLock locks the row of that name in our table, or in the plugin's locks table for a worker without tables of its own.
// Each kind of worker also locks the other kind's row, if there is one, so that the two exclude each other.
func (c *Claim) tryLock(ctx context.Context, name string) (bool, error) {
	free, err := c.tryLockRow(ctx, c.db.table("worker_state"), "name", "value", name, true)
	if number := errorNumber(err); free || (!c.ownTables && (number == errNoTable || number == errTableDenied)) {
		free, err = c.tryLockRow(ctx, c.db.table("locks"), "lock_key", "owner", "queuety_worker:"+name, !c.ownTables)
	}
	return free, wrap(err, "take the lock %s", name)
}

// tryLockRow reports whether nobody else holds the row.
func (c *Claim) tryLockRow(ctx context.Context, table, key, other, name string, create bool) (bool, error) {
	find := `SELECT 1 FROM ` + table + ` WHERE ` + key + ` = ?`
	var found []int
	if err := c.tx.SelectContext(ctx, &found, find, name); err != nil || (len(found) == 0 && !create) {
		return err == nil, err
	}
	if len(found) == 0 {
		// The row is made outside the transaction, which may be undone.
		if _, err := c.db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+table+` (`+key+`, `+other+`) VALUES (?, '0')`, name); err != nil {
			return false, err
		}
	}
	if err := c.tx.SelectContext(ctx, &found, find+` FOR UPDATE SKIP LOCKED`, name); err != nil || len(found) == 0 {
		return false, err
	}
	// On Galera a lock is local to its node. But of two nodes that change one row at once, only one commits.
	_, err := c.tx.ExecContext(ctx, `UPDATE `+table+` SET `+other+` = ? WHERE `+key+` = ?`, rand.Text(), name)
	if errorNumber(err) == errTableDenied {
		err = nil // one server needs no write
	}
	return err == nil, err
}
