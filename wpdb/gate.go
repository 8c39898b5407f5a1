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

// tryLock locks the row of that name in worker_state, and reports whether nobody else holds it.
func (c *Claim) tryLock(ctx context.Context, name string) (free bool, err error) {
	defer func() { err = wrap(err, "take the lock %s", name) }()
	table := c.db.table("worker_state")
	find := `SELECT 1 FROM ` + table + ` WHERE name = ?`
	var found []int
	if err := c.tx.SelectContext(ctx, &found, find, name); err != nil {
		return false, err
	}
	if len(found) == 0 {
		// The row is made outside the transaction, which may be undone.
		if _, err := c.db.pool.ExecContext(ctx, `INSERT IGNORE INTO `+table+` (name, value) VALUES (?, '0')`, name); err != nil {
			return false, err
		}
	}
	if err := c.tx.SelectContext(ctx, &found, find+` FOR UPDATE SKIP LOCKED`, name); err != nil || len(found) == 0 {
		return false, err
	}
	// On Galera a lock is local to its node. But of two nodes that change one row at once, only one commits.
	_, err = c.tx.ExecContext(ctx, `UPDATE `+table+` SET value = ? WHERE name = ?`, rand.Text(), name)
	return err == nil, err
}
