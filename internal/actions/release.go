package actions

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/attempt"
	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/history"
	"github.com/queuety-worker/queuety-worker/internal/hooks"
)

// diedEarly is the cause for an action that was marked as running, but whose hook was never reached.
const diedEarly = "Its PHP process ended before its hook was fired."

func (s *scheduler) Release(ctx context.Context, claim *hooks.Claim) (err error) {
	site := s.setup.Load()
	if site == nil {
		if site, err = s.askSetup(ctx); err != nil {
			return err
		}
	}
	if !site.Absent { // or else its cleaner will, if it comes back
		err = s.release(ctx, site, claim)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.endings, claim)
	}
	return err
}

func (s *scheduler) release(ctx context.Context, site *setup, claim *hooks.Claim) (err error) {
	s.mu.Lock()
	endings := slices.Clone(s.endings[claim])
	s.mu.Unlock()
	id := claimID(claim.Note)
	hasRows := id != 0 && site.Table != ""

	var pending, running []int64
	if hasRows {
		if pending, running, err = unfinished(ctx, s.DB, site, id); err == nil && claim.IsInherited {
			err = s.reconstruct(ctx, site, claim)
		}
		if err != nil {
			return database.Wrap(err, "read a claim's actions")
		}
	}
	add := func(actionID int64, cause string) {
		if !slices.ContainsFunc(endings, func(end ending) bool { return end.ID == actionID }) {
			endings = append(endings, ending{ID: actionID, Cause: &cause, IsWorkersFault: true})
		}
	}
	if claim.IsInherited {
		// One that is complete may yet be owed its next instance.
		for _, run := range claim.Ended {
			add(run.ActionID, hooks.LostFailure.Message)
		}
	}
	for _, actionID := range running {
		add(actionID, diedEarly)
	}
	if len(endings) > 0 {
		if err := hooks.Ask(ctx, s.PHP, call("settle", map[string]any{"claim": id, "endings": endings}), new(any)); err != nil {
			s.isInDoubt.Store(true)
			return err
		}
	}
	if !hasRows {
		return nil
	}
	return database.Wrap(s.handBack(ctx, site, claim, pending), "release a claim on actions")
}

// handBack deletes the action that was made for a retry, since that retry is still in the history.
func (s *scheduler) handBack(ctx context.Context, site *setup, claim *hooks.Claim, pending []int64) (err error) {
	statement := `UPDATE ` + site.actions() + ` FORCE INDEX (PRIMARY) SET claim_id = 0`
	if strings.HasSuffix(claim.Note, retryMark) {
		statement = `DELETE FROM ` + site.actions()
	}
	id := claimID(claim.Note)
	if len(pending) > 0 {
		_, err = s.DB.Pool().ExecContext(ctx, statement+` WHERE action_id IN `+database.IDList(pending)+` AND claim_id = ? AND status = 'pending'`, id)
	}
	if err == nil {
		_, err = s.DB.Pool().ExecContext(ctx, `DELETE FROM `+site.claims()+` WHERE claim_id = ?`, id)
	}
	return err
}

// reconstruct brings a dead worker's runs in line with Action Scheduler's rows, which are ahead of the history.
func (s *scheduler) reconstruct(ctx context.Context, site *setup, claim *hooks.Claim) error {
	// The date keeps out the old actions of a claim that had this id before its table was emptied.
	query := `SELECT action_id, hook, IFNULL(slug, ''), status, IFNULL(extended_args, args), scheduled_date_gmt, last_attempt_gmt
		FROM ` + site.actions() + ` a LEFT JOIN ` + database.QuoteName(site.GroupsTable) + ` USING (group_id)
		WHERE claim_id = ? AND status IN ('in-progress', 'complete', 'failed')
		AND last_attempt_gmt >= (SELECT date_created_gmt FROM ` + site.claims() + ` c WHERE c.claim_id = a.claim_id) ORDER BY last_attempt_gmt, action_id`
	var started []history.Run
	err := s.DB.Each(ctx, query, []any{claimID(claim.Note)}, func(row *sql.Rows) error {
		run := history.Run{Outcome: history.Lost, Failure: hooks.LostFailure, Report: attempt.Report{Began: true}}
		var status string
		err := row.Scan(&run.ActionID, &run.Hook, &run.Group, &status, &run.Arguments, &run.DueAt, &run.StartedAt)
		if run.DueAt.IsZero() {
			run.DueAt = time.Unix(0, 0)
		}
		if status == "complete" {
			run.Outcome, run.Failure = history.Succeeded, attempt.Failure{}
		}
		started = append(started, run)
		return err
	})
	if err != nil || len(started) == 0 {
		return err
	}
	args := []any{claim.Token}
	for _, run := range started {
		args = append(args, run.Hook)
	}
	var recorded []int64
	if err := s.DB.Pool().SelectContext(ctx, &recorded, `SELECT action_id FROM `+s.DB.Table("worker_runs")+`
		WHERE claim = ? AND hook IN (?`+strings.Repeat(`,?`, len(started)-1)+`)`, args...); err != nil {
		return err
	}
	for _, run := range started {
		if i := slices.IndexFunc(claim.Ended, func(known *hooks.Run) bool { return known.ActionID == run.ActionID }); i >= 0 {
			claim.Ended[i].Outcome, claim.Ended[i].Failure = run.Outcome, run.Failure
		} else if !slices.Contains(recorded, run.ActionID) {
			claim.Ended = append(claim.Ended, &hooks.Run{Run: run})
		}
	}
	return nil
}
