package actions

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admission"
	"github.com/queuety-worker/queuety-worker/internal/database"
)

const (
	// asyncLock is the option by which a page of wp-admin knows that it need not start a runner. It lapses after asyncLockLife.
	asyncLock     = "action_scheduler_lock_async-request-runner"
	asyncLockLife = time.Minute

	// FenceHook is that of actions which are never due and always claimed, one for each batch that the site allows.
	// None of its own runners starts while they stand. Its cleaner frees them when no worker renews them.
	FenceHook  = "queuety_worker_holds_other_runners"
	mostFences = 100
)

// holdOtherRunners keeps work from Action Scheduler's own runners, which know nothing of lines, rules or the history.
func (s *scheduler) holdOtherRunners(ctx context.Context, site *setup) error {
	if site.Table == "" {
		return nil
	}
	return database.Wrap(cmp.Or(s.holdAsyncLock(ctx, site), s.keepFence(ctx, site)), "keep Action Scheduler's own runners off")
}

// holdAsyncLock is not for a flush, which is about to end.
func (s *scheduler) holdAsyncLock(ctx context.Context, site *setup) error {
	if s.Flush || !s.keeper.tried.Allows("lock", asyncLockLife/3) {
		return nil
	}
	_, err := s.DB.Pool().ExecContext(ctx, `INSERT INTO `+database.QuoteName(site.OptionsTable)+` (option_name, option_value, autoload)
		VALUES (?, ?, 'no') ON DUPLICATE KEY UPDATE option_value = VALUES(option_value)`, asyncLock, fmt.Sprint(time.Now().Add(asyncLockLife).Unix()))
	return err
}

// keepFence has it stand only while a hook has a rule or a quota, since it also turns away a runner that an operator starts.
func (s *scheduler) keepFence(ctx context.Context, site *setup) error {
	var isWanted bool
	var all, sound int
	err := s.DB.Pool().QueryRowContext(ctx, `SELECT `+admission.AnyHookIsRuled(s.DB)+`,
		COUNT(*), IFNULL(SUM(status = 'pending' AND claim_id > 0 AND last_attempt_gmt > `+sqlTime(time.Now().Add(-2*site.renewInterval()))+`), 0)
		FROM `+site.actions()+` WHERE hook = '`+FenceHook+`'`).Scan(&isWanted, &all, &sound)
	wanted := 0
	if isWanted && site.Batches <= mostFences {
		wanted = max(site.Batches, 0)
	}
	if err != nil || (all == wanted && sound == wanted) {
		return err
	}
	return s.DB.Transact(ctx, func(tx *database.Tx) error {
		if isFree, err := tx.TryLock(ctx, "fence"); !isFree {
			return err
		}
		return replaceFence(ctx, tx, site, wanted)
	})
}

// usualTables are where Action Scheduler keeps its rows, for those who do not ask PHP.
func usualTables(db *database.DB) *setup {
	return &setup{Table: db.Prefix() + "actionscheduler_actions", ClaimsTable: db.Prefix() + "actionscheduler_claims"}
}

// HasFence reports whether workers have left actions of [FenceHook] on a site.
func HasFence(ctx context.Context, db *database.DB) (stands bool, err error) {
	err = db.Pool().GetContext(ctx, &stands, `SELECT EXISTS (SELECT 1 FROM `+usualTables(db).actions()+` WHERE hook = ?)`, FenceHook)
	if database.IsTableFault(err) {
		return false, nil
	}
	return stands, database.Wrap(err, "look at Action Scheduler's actions")
}

// RemoveFence lets its own runners start at once.
func RemoveFence(ctx context.Context, db *database.DB) error {
	err := db.Transact(ctx, func(tx *database.Tx) error { return replaceFence(ctx, tx, usualTables(db), 0) })
	return database.Wrap(err, "remove the actions %s", FenceHook)
}

func replaceFence(ctx context.Context, tx *database.Tx, site *setup, size int) error {
	_, err := tx.ExecContext(ctx, `DELETE a, c FROM `+site.actions()+` a LEFT JOIN `+site.claims()+` c USING (claim_id) WHERE hook = '`+FenceHook+`'`)
	for ; err == nil && size > 0; size-- {
		var id int64
		if id, err = insertClaim(ctx, tx, site); err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO `+site.actions()+` SET hook = ?, status = 'pending', args = '[]', schedule = ?, claim_id = ?,
				scheduled_date_gmt = '2100-01-01', scheduled_date_local = '2100-01-01', `+site.touched(),
				FenceHook, `O:28:"ActionScheduler_NullSchedule":0:{}`, id)
		}
	}
	return err
}
