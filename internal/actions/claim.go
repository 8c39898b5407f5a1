package actions

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
)

// A claim's note is the id of its row in Action Scheduler's table of claims, and then retryMark if it is for a retry.
// It is a stored format. With a custom store it is empty, and PHP claims each action as it runs it.
const retryMark = " retry"

func claimID(note string) int64 {
	id, _ := strconv.ParseInt(strings.TrimSuffix(note, retryMark), 10, 64) // or else it is zero
	return id
}

// claimer knows the claims of the transaction at hand, whose notes are not stored yet.
type claimer struct {
	tx   *database.Tx
	made []int64
}

func (s *scheduler) Claim(ctx context.Context, tx *database.Tx, claim *hooks.Claim) error {
	site := s.setup.Load()
	if site.Absent {
		return hooks.ErrOtherRunner // a retry waits for Action Scheduler to come back
	} else if site.Table == "" {
		return nil
	}
	if s.claimer.tx != tx {
		s.claimer = claimer{tx: tx}
	}
	if claim.FreePlaces > 0 {
		if others, err := s.countOtherRunners(ctx, tx, site, claim.Group); err != nil {
			return database.Wrap(err, "look for Action Scheduler's own runners")
		} else if others >= claim.FreePlaces {
			return hooks.ErrOtherRunner
		}
	}
	return database.Wrap(s.stake(ctx, tx, site, claim), "claim actions")
}

// countOtherRunners counts those that hold an action of the group, and that its cleaner would not take for dead.
func (s *scheduler) countOtherRunners(ctx context.Context, tx *database.Tx, site *setup, group string) (int, error) {
	var notes []string
	if err := tx.SelectContext(ctx, &notes, `SELECT note FROM `+tx.Table("worker_hook_claims")+` WHERE kind = ?`, string(history.Action)); err != nil {
		return 0, err
	}
	ours := append([]int64{-1}, s.claimer.made...)
	for _, note := range notes {
		if id := claimID(note); id != 0 {
			ours = append(ours, id)
		}
	}
	// The sum keeps the server off the index of that column, where it would read the whole history.
	held := func(condition string, seconds int64) string {
		return `SELECT claim_id, group_id FROM ` + site.actions() + ` WHERE ` + condition + ` AND claim_id NOT IN ` + database.IDList(ours) +
			` AND last_attempt_gmt + INTERVAL 0 SECOND > ` + sqlTime(time.Now().Add(-min(period(seconds), 24*time.Hour)))
	}
	query := held(`status = 'pending' AND claim_id > 0 AND hook <> '`+FenceHook+`'`, site.TimeoutPeriod) +
		` UNION ` + held(`status = 'in-progress'`, site.FailurePeriod)
	var holds [][2]int64
	slugs := map[int64]string{}
	err := tx.Each(ctx, query, nil, func(row *sql.Rows) error {
		var id, groupID int64
		err := row.Scan(&id, &groupID)
		holds, slugs[groupID] = append(holds, [2]int64{id, groupID}), ""
		return err
	})
	if err == nil {
		err = nameGroups(ctx, tx, site, slugs)
	}
	runners := map[int64]bool{}
	for _, hold := range holds {
		if slugs[hold[1]] == group {
			runners[hold[0]] = true
		}
	}
	return len(runners), err
}

// stake makes a claim as Action Scheduler's runners do, so that they keep off its actions.
func (s *scheduler) stake(ctx context.Context, tx *database.Tx, site *setup, claim *hooks.Claim) (err error) {
	isRetry := claim.Unstarted[0].IsRetry()
	var ids []int64
	if !isRetry {
		if ids, err = lockFree(ctx, tx, site, claim.Unstarted); err != nil {
			return err
		}
		claim.Unstarted = slices.DeleteFunc(claim.Unstarted, func(run *hooks.Run) bool { return !slices.Contains(ids, run.Entry.ID) })
		if len(ids) == 0 {
			s.finder.isStale.Store(true)
			return nil
		}
	}
	id, err := insertClaim(ctx, tx, site)
	if err != nil {
		return err
	}
	if claim.Note, s.claimer.made = fmt.Sprint(id), append(s.claimer.made, id); isRetry {
		claim.Note += retryMark
		return nil
	}
	_, err = tx.ExecContext(ctx, `UPDATE `+site.actions()+` FORCE INDEX (PRIMARY) SET claim_id = ?, `+site.touched()+` WHERE action_id IN `+database.IDList(ids), id)
	return err
}

// lockFree returns the ids of those that are still due and unclaimed. It waits for no lock, since the whole fleet would.
func lockFree(ctx context.Context, tx *database.Tx, site *setup, runs []*hooks.Run) (locked []int64, err error) {
	ids := make([]int64, len(runs))
	for i, run := range runs {
		ids[i] = run.Entry.ID
	}
	query := `SELECT action_id FROM ` + site.actions() + ` FORCE INDEX (PRIMARY) WHERE action_id IN ` + database.IDList(ids) + `
		AND status = 'pending' AND claim_id = 0 AND scheduled_date_gmt <= ` + sqlTime(time.Now())
	if err := tx.SelectContext(ctx, &locked, query+` FOR UPDATE SKIP LOCKED`); err != nil || len(locked) == len(ids) {
		return locked, err
	}
	var free []int64
	if err := tx.SelectContext(ctx, &free, query); err != nil {
		return nil, err
	} else if len(free) > len(locked) {
		return nil, hooks.ErrOtherRunner
	}
	return locked, nil
}

func insertClaim(ctx context.Context, tx *database.Tx, site *setup) (int64, error) {
	result, err := tx.ExecContext(ctx, `INSERT INTO `+site.claims()+` (date_created_gmt) VALUES (`+sqlTime(time.Now())+`)`)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// unfinished returns the actions of a claim that are pending, and those that are running.
func unfinished(ctx context.Context, db *database.DB, site *setup, claimID int64) (pending, running []int64, err error) {
	query := `SELECT action_id, status FROM ` + site.actions() + ` WHERE claim_id = ? AND status IN ('pending', 'in-progress')`
	err = db.Each(ctx, query, []any{claimID}, func(row *sql.Rows) error {
		var id int64
		var status string
		err := row.Scan(&id, &status)
		if status == "pending" {
			pending = append(pending, id)
		} else {
			running = append(running, id)
		}
		return err
	})
	return pending, running, err
}

// renew keeps Action Scheduler's cleaner from taking a claim's actions for those of a dead runner.
func renew(ctx context.Context, db *database.DB, site *setup, claimID int64) error {
	pending, running, err := unfinished(ctx, db, site, claimID)
	if err == nil {
		_, err = db.Pool().ExecContext(ctx, `UPDATE `+site.actions()+` FORCE INDEX (PRIMARY) SET `+site.touched()+`
			WHERE claim_id = ? AND action_id IN `+database.IDList(append(pending, running...)), claimID)
	}
	return database.Wrap(err, "renew a claim on actions")
}
